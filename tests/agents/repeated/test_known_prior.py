import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize, stats

import rscg_env as rs
from rscg_agents import make_agent
from rscg_agents.repeated.known_prior import PRIORS, _compute_gittins_indices
from rscg_env.envs.repeated.observation import join_observation
from rscg_env.games.coalitions import get_coalition_sizes


@pytest.mark.parametrize("name", PRIORS)
def test_priors_match_env_distributions(name):
    means = rs.random_game(name, 11, np.random.default_rng(0)).means
    assert stats.kstest(PRIORS[name](get_coalition_sizes(11)[1:]).cdf(means[1:]), "uniform").pvalue > 0.001


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize(("noise", "payoffs"), [(1, [1.4]), (1, [1.2, 1.9]), (2, [0.1, 1.5, 2.2, 1.0, 0.7])])
def test_estimate_matches_importance_sampling(name, noise, payoffs):
    rng = np.random.default_rng(0)
    means = PRIORS[name](2).rvs(200_000, random_state=rng)
    stds = noise * rng.random(len(means)) * np.abs(means) / 2
    weights = stats.norm(means[:, None], stds[:, None]).pdf(payoffs).prod(axis=1)
    std = np.std(payoffs, ddof=1) if len(payoffs) > 1 else 0
    tables = np.outer([len(payoffs), np.mean(payoffs), std], [0, 0, 0, 1])
    agent = make_agent("known-prior", gym.make("rscg_env:RSCG-v0", n_players=2, game=name, noise=noise))
    estimate = agent.estimate(join_observation(*tables, 0.5))
    assert estimate[3] == pytest.approx(np.average(means, weights=weights), abs=0.02)
    assert estimate[1] == pytest.approx(PRIORS[name](1).mean(), rel=0.02)


def test_gittins_index_solves_indifference_equation():
    values, probabilities = np.array([[0.0, 1.0, 5.0]]), np.array([[0.5, 0.4, 0.1]])
    root = optimize.brentq(
        lambda payoff: 0.9 - payoff + 30 * probabilities[0] @ np.maximum(values[0] - payoff, 0), 0, 5
    )
    assert _compute_gittins_indices(values, probabilities, np.array([30.0]), 0.0) == pytest.approx([root])


def test_cache_preserves_estimate(play_episodes):
    env = gym.make("rscg_env:RSCG-v0", n_players=4)
    cached_agent = make_agent("known-prior", env)
    for horizon in (9, 10, 3):
        observations = play_episodes("bayes", 3, n_players=4, horizon=horizon)[2]
        new_agent = make_agent("known-prior", env)
        np.testing.assert_allclose(cached_agent.estimate(observations), new_agent.estimate(observations))


def test_known_prior_beats_bayes(play_episodes):
    options = {"n_players": 6, "game": "uniform", "horizon": 50}
    assert (
        play_episodes("known-prior", 100, **options)[1].mean()
        < play_episodes("bayes", 100, **options)[1].mean()
    )


@pytest.mark.parametrize("game", ["synergy", ["normal", "ndcs"], [0, 1, 1, 3]])
def test_known_prior_rejects_other_games_without_distribution(game):
    env = gym.make("rscg_env:RSCG-v0", n_players=2, game=game)
    with pytest.raises(ValueError, match="known-prior needs one of the distributions normal, uniform"):
        make_agent("known-prior", env)
    agent = make_agent("known-prior", env, distribution="uniform")
    assert agent.estimate(env.reset(seed=0)[0]) == pytest.approx([0, 0.5, 0.5, 1], abs=1e-3)
