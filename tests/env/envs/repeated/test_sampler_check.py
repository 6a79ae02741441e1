"""The warning for a `sampler` that disagrees with the game's means. Other warnings are errors in tests."""

import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from tests.env.envs.cases import RSCG


def run_episodes(sampler, mean, std, episode_count=1, horizon=100):
    """Form the one coalition of a one-player game in every round."""
    env = gym.make_vec(
        RSCG, episode_count, game=rs.StochasticGame([0, mean], [0, std], sampler), horizon=horizon
    )
    env.reset(seed=0)
    return [env.step(np.zeros(episode_count, int))[4]["coalition_values"][0, 0] for _ in range(horizon)]


@pytest.mark.parametrize("scale", [1e-12, -1, 1e12])
@pytest.mark.parametrize(("actual_mean", "declared_std"), [(7, 1), (3, 1), (0, 1), (10, 0), (100, 0)])
def test_wrong_mean_warns_once(scale, actual_mean, declared_std):
    with pytest.warns(UserWarning, match=r"sampler disagrees .* of coalition 1 average") as records:
        run_episodes(lambda rng, _: scale * rng.normal(actual_mean), scale * 5, abs(scale) * declared_std)
    assert len(records) == 1


@pytest.mark.parametrize("is_std_declared", [True, False])
@pytest.mark.parametrize(
    ("sampler", "mean", "std"),
    [
        (lambda rng, _: rng.poisson(0.02), 0.02, 0.02**0.5),
        (lambda rng, _: 1000.0 * (rng.random() < 0.001), 1, 999**0.5),
        (lambda rng, _: -rng.lognormal(0, 3), -np.exp(4.5), np.exp(9)),
        (lambda rng, _: rng.standard_t(2.1), 0, 21**0.5),
        (lambda rng, _: np.float32(0.1), 0.1, 0),
    ],
)
def test_correct_sampler_does_not_warn(sampler, mean, std, is_std_declared):
    assert len(run_episodes(sampler, mean, std * is_std_declared, episode_count=30, horizon=300)) == 300


def test_rare_loss_with_declared_std_does_not_warn():
    payoffs = run_episodes(lambda rng, _: 2.0 - 100 * (rng.random() < 0.01), 1, 99**0.5, episode_count=30)
    assert max(payoffs) == 2


def test_check_does_not_call_sampler():
    payoffs = iter(range(100))
    assert run_episodes(lambda rng, _: next(payoffs), 49.5, 29) == list(range(100))
