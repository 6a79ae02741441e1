"""`ScaledObservation` on RSCG-v0."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecNormalize

import rscg_env as rs
from rscg_agents import make_sb3_env
from tests import reference
from tests.env.envs.cases import RSCG


def test_scaled_observation_rejects_normalized_input():
    env = rs.ScaledObservation(VecNormalize(make_sb3_env(RSCG, 2, seed=0)))
    env.reset()
    with pytest.raises(ValueError, match="VecNormalize outside"):
        env.step(np.array([0, 1]))


def record_scaled_episode(means, stds):
    env = rs.ScaledObservation(gym.make(RSCG, game=rs.StochasticGame(means, stds), horizon=30))
    return np.array([env.reset(seed=0)[0], *(env.step(action % 15)[0] for action in range(30))])


def test_scaled_observation_is_invariant_to_payoff_unit():
    game, sizes = (
        rs.random_game("ndcs", 4, np.random.default_rng(0)),
        reference.build_membership(4).sum(axis=1),
    )
    baseline = record_scaled_episode(game.means, game.stds)
    for unit, per_member in ((1e-12, 0), (1e20, 0), (1, -1000)):
        other = record_scaled_episode(unit * game.means + per_member * sizes, unit * game.stds)
        np.testing.assert_allclose(other, baseline, atol=0.03)
    # When all structures have equal welfare, rounding error must not be scaled up to a gain.
    np.testing.assert_allclose(
        record_scaled_episode(0.1 * sizes, 0 * sizes), record_scaled_episode(0 * sizes, 0 * sizes), atol=0.05
    )


@pytest.mark.parametrize("rules", [None, {"sizes": [1, 2]}])
def test_greedy_policy_on_scaled_bounds_converges(rules):
    env = rs.CoalitionScores(rs.ScaledObservation(gym.make_vec(RSCG, 50, n_players=5, rules=rules)))
    observations, regrets = env.reset(seed=0)[0], []
    for _ in range(100):
        observations, rewards, *_ = env.step(observations[:, : env.single_action_space.shape[0]])
        regrets.append(-rewards.mean())
    assert np.mean(regrets[-20:]) < 0.1 * np.mean(regrets[:2])


def test_scaled_observation_passes_features_through():
    env = rs.ScaledObservation(gym.make(RSCG, game="microgrid", observe_features=True))
    plain_env = rs.ScaledObservation(gym.make(RSCG, game="microgrid"))
    env.reset(seed=0), plain_env.reset(seed=0)
    observation = env.step(3)[0]
    np.testing.assert_array_equal(observation["statistics"], plain_env.step(3)[0])
    np.testing.assert_array_equal(observation["features"], np.float32(env.unwrapped.game.features))
