"""`ScenarioGame` and the players' features."""

import pickle
import statistics

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import rscg_env as rs
from rscg_env.games.scenario import ScenarioGame
from tests.env.envs.cases import RSCG

VALUES = [[0, 1, 10, 0.1], [0, 2, 20, 0.1], [0, 9, 30, 0.1]]


def test_moments_are_those_of_columns():
    game, columns = ScenarioGame(VALUES), list(zip(*VALUES, strict=True))
    assert game.means.tolist() == [0, 4, 20, 0.1]
    assert game.stds.tolist() == pytest.approx([statistics.pstdev(column) for column in columns], abs=0)
    rng = np.random.default_rng(0)
    assert {game.sampler(rng, 0b10) for _ in range(50)} == {10, 20, 30}


@pytest.mark.parametrize(
    ("noise", "expected"), [(1, [(1, 10), (2, 20), (9, 30)]), (2, [(-2, 0), (0, 20), (14, 40)])]
)
def test_round_samples_one_uniform_scenario(noise, expected):
    env = gym.make(RSCG, game=ScenarioGame(VALUES), horizon=600, noise=noise)
    env.reset(seed=0)
    payoffs = [tuple(env.step(1)[4]["coalition_values"]) for _ in range(599)]
    assert set(payoffs) == set(expected)
    assert stats.chisquare([payoffs.count(pair) for pair in expected]).pvalue > 0.001
    assert env.step(0)[4]["cumulative_regret"] == 24 - 0.1


def test_zero_noise_pays_means():
    env = gym.make(RSCG, game=ScenarioGame(VALUES, [[1], [2]]), noise=0, observe_features=True)
    assert env.reset(seed=0)[0]["features"].tolist() == [[1], [2]]
    assert env.step(1)[4]["coalition_values"].tolist() == [4, 20]


def test_arrays_are_read_only_copies():
    values, features = np.array(VALUES), np.ones((2, 3))
    game = ScenarioGame(values, features)
    values[0, 1] = features[0, 0] = 7
    for copied_game in game, pickle.loads(pickle.dumps(game)):
        assert copied_game.scenarios[0, 1] == copied_game.features[0, 0] == 1
        assert not copied_game.scenarios.flags.writeable and not copied_game.features.flags.writeable


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([0, 1, 2, 3], r"shape \[scenarios, 2\*\*n\].*got \(4,\)"),
        ([[0, 1, 2]], r"got \(1, 3\)"),
        (np.zeros((0, 4)), r"got \(0, 4\)"),
        ([[0, 1], [2, 1]], r"values\[1, 0\] is the empty coalition"),
        ([[0, 1], [0, np.nan]], r"entry \[1, 1\] is NaN"),
        ([[0, 1e31], [0, -1e31]], "values must be within"),
    ],
)
def test_constructor_rejects_invalid_values(values, message):
    with pytest.raises(ValueError, match=message):
        ScenarioGame(values)


@pytest.mark.parametrize(
    "features",
    [[1, 2], [[1]], np.ones((2, 0)), [[1], [np.nan]], [[1], [1e40]], [["a"], ["b"]], [[1], [1, 2]]],
)
def test_constructors_reject_invalid_features(features):
    with pytest.raises(ValueError, match="features must"):
        ScenarioGame(VALUES, features)
    with pytest.raises(ValueError, match="features must"):
        rs.StochasticGame(VALUES[0], VALUES[0], features=features)
