import numpy as np
import pytest

from rscg_agents import NeuralEstimator
from tests import reference

SIZES = reference.build_membership(4).sum(axis=1)
TRUE_VALUES = reference.build_membership(4) @ [1.0, 2.0, 0.5, 1.5] + (SIZES == 2)


def make_statistics(rounds, values=TRUE_VALUES):
    values = np.atleast_2d(values)
    return np.tile(rounds * (SIZES > 0), (len(values), 1)).astype(float), values * (rounds > 0), 0 * values


@pytest.mark.parametrize("scale", [1e-6, 1, 3e6])
@pytest.mark.parametrize("replay", [True, False])
def test_estimator_learns_game_at_any_scale(scale, replay):
    estimator = NeuralEstimator(4, seed=0, replay=replay)
    for rounds in range(30):
        values = estimator(*make_statistics(rounds, TRUE_VALUES * scale))
    np.testing.assert_allclose(values[0] / scale, TRUE_VALUES, atol=0.15)


def test_estimator_keeps_rows_independent_and_resets_them():
    estimators = [NeuralEstimator(4, seed=0) for _ in range(2)]
    for rounds in range(6):
        first = estimators[0](*make_statistics(rounds, [TRUE_VALUES, TRUE_VALUES]))
        second = estimators[1](*make_statistics(rounds, [TRUE_VALUES, -TRUE_VALUES]))
    np.testing.assert_allclose(first[0], second[0], atol=1e-4)
    assert not np.allclose(first[0], first[1])
    counts, means, stds = make_statistics(5, [TRUE_VALUES, TRUE_VALUES])
    counts[1] = means[1] = 0
    after = estimators[0](counts, means, stds)
    np.testing.assert_allclose(after[0], first[0], atol=1e-4)
    assert np.abs(after[1] - TRUE_VALUES).mean() > 1


def test_estimator_starts_at_prior_and_converges_to_data():
    estimator = NeuralEstimator(4, seed=0, prior=5 * SIZES)
    np.testing.assert_array_equal(estimator(*make_statistics(0))[0], 5 * SIZES)
    np.testing.assert_allclose(estimator(*make_statistics(50))[0], TRUE_VALUES, atol=0.2)


@pytest.mark.parametrize(("replay", "expected"), [(True, 2), (False, 3)])
def test_replay_selects_training_data(replay, expected):
    estimator = NeuralEstimator(1, seed=0, replay=replay, steps=300)
    for count, mean in (1, 1.0), (2, 2.0):  # payoffs of 1, then 3
        values = estimator(np.array([[0.0, count]]), np.array([[0.0, mean]]), np.zeros((1, 2)))
    assert values[0, 1] == pytest.approx(expected, abs=0.01)
