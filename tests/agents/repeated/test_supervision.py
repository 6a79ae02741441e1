"""The first stage of training, on the games of an env."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import rscg_env as rs
from rscg_agents import make_agent
from rscg_agents.repeated.agent import CoalitionAgent
from rscg_agents.repeated.networks import build_networks
from rscg_agents.repeated.supervision import Supervision
from rscg_env.games.coalitions import decode_membership

RSCG = "rscg_env:RSCG-v0"


def sample_skill_game(rng, n_players):
    """Each member's skill is its first feature, in thousands."""
    skills = rng.uniform(0.2, 2, n_players)
    scenarios = decode_membership(n_players) @ skills * rng.uniform(0.5, 1.5, (8, 2**n_players))
    return rs.ScenarioGame(scenarios, np.c_[1000 * skills, np.ones(n_players)])


def train_agent(options, step_count, seed=0, belief_version=3):
    torch.manual_seed(seed)
    env = gym.make(RSCG, **options)
    size = {"width": 16, "depth": 2}
    scorer, belief = build_networks(24, size, belief_version, env.unwrapped.feature_count)
    supervision, completed = Supervision(belief, RSCG, [options]), 0
    while completed < step_count:
        completed += supervision.update(completed, step_count, np.random.default_rng([seed, completed]))[0]
    return CoalitionAgent(env, seed, scorer, belief, "cpu")


def compute_error_ratio(agent, options, round_count):
    """The agent's mean absolute error over that of `bayes`, after `round_count` random rounds."""
    env = gym.make_vec(RSCG, 200, **options)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(round_count):
        observations = env.step(env.action_space.sample())[0]
    true_means = np.array([game.means for game in env.games])
    errors = [
        np.abs(estimator.estimate(observations) - true_means).mean()
        for estimator in (agent, make_agent("bayes", env))
    ]
    return errors[0] / errors[1]


@pytest.mark.parametrize("belief_version", [2, 3])
def test_supervision_beats_analytic_posterior(belief_version):
    options = {"n_players": 4, "game": "factions", "horizon": 8}
    assert compute_error_ratio(train_agent(options, 360, belief_version=belief_version), options, 4) < 0.85


def test_supervision_uses_features():
    options = {"n_players": 4, "game": sample_skill_game, "horizon": 6, "observe_features": True}
    agent, env = train_agent(options, 120), gym.make_vec(RSCG, 100, **options)
    estimates = agent.estimate(env.reset(seed=0)[0])  # before any payoff, only the features are informative
    true_means = np.array([game.means for game in env.games])
    assert np.mean((estimates[:, 1] > estimates[:, 2]) == (true_means[:, 1] > true_means[:, 2])) > 0.8
    with pytest.raises(ValueError, match="reads 2 features per player"):
        CoalitionAgent(gym.make(RSCG), 0, agent.scorer, agent.belief, "cpu")


def test_supervision_trains_on_allowed_coalitions_of_16_players():
    options = {"n_players": 16, "game": "roles", "horizon": 3, "rules": {"sizes": (1, 2)}}
    env, trained, untrained = gym.make(RSCG, **options), train_agent(options, 2), train_agent(options, 0)
    env.step(trained.predict(env.reset(seed=0)[0])[0])
    assert not torch.equal(trained.belief.head.weight, untrained.belief.head.weight)


def test_supervision_preserves_global_generators():
    supervision = Supervision(
        build_networks(24, {"width": 8, "depth": 1}, 3)[1], RSCG, [{"n_players": 3, "horizon": 4}]
    )
    state = torch.get_rng_state()
    supervision.update(0, 1, np.random.default_rng(0))
    assert torch.equal(torch.get_rng_state(), state)
