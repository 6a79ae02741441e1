import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from rscg_agents import make_agent

RSCG = "rscg_env:RSCG-v0"


def make_distance_sampler(transform_features=lambda features: features):
    """Players lie on a line, and a pair earns more the closer they are."""

    def sample_game(rng, n_players):
        positions, means = rng.random(n_players), np.zeros(1 << n_players)
        for first in range(n_players):
            for second in range(first):
                means[1 << first | 1 << second] = 1 - abs(positions[first] - positions[second])
        return rs.StochasticGame(means, 0.02 * (means != 0), features=transform_features(positions[:, None]))

    return sample_game


def test_gp_ucb_reduces_regret_with_features(play_episodes):
    options = {"game": make_distance_sampler(), "n_players": 12, "rules": {"sizes": 2}, "horizon": 12}
    with_features, without_features = (
        play_episodes("gp-ucb", 12, observe_features=flag, **options)[1].mean() for flag in (True, False)
    )
    assert with_features < 0.6 * without_features


def test_gp_ucb_ignores_feature_units_and_constant_columns(play_episodes):
    options = {"n_players": 6, "rules": {"sizes": 2}, "horizon": 8, "observe_features": True}
    rescaled = make_distance_sampler(lambda features: np.c_[-(2.0**20) * features, np.full(6, 0.1)])
    expected = play_episodes("gp-ucb", 3, game=make_distance_sampler(), **options)[0]
    assert play_episodes("gp-ucb", 3, game=rescaled, **options)[0] == expected


@pytest.mark.parametrize("noise", [0, 1])
def test_gp_ucb_learns_without_features_under_rules(noise, play_episodes, compute_random_regret):
    options = {"n_players": 6, "rules": {"sizes": (2, 3), "apart": [(0, 1)]}, "noise": noise, "horizon": 80}
    assert play_episodes("gp-ucb", 4, **options)[1].mean() < compute_random_regret(4, **options) / 3


@pytest.mark.parametrize("values", [[0, 0], [0, 0, 0, 0], [0, 0, 0, 1], [0, 1, 1, 2, 1, 2, 2, 4]])
def test_gp_ucb_solves_degenerate_games(values, play_episodes):
    assert play_episodes("gp-ucb", 2, game=values, horizon=40)[1].max() < 10


def test_gp_ucb_rejects_too_many_coalitions():
    with pytest.raises(ValueError, match="allowed coalitions, for gp-ucb"):
        make_agent("gp-ucb", gym.make(RSCG, n_players=13))
    env = gym.make(RSCG, n_players=16, rules={"sizes": (1, 3)})
    assert make_agent("gp-ucb", env).predict(env.reset(seed=0)[0])[0] in env.action_space
