import numpy as np
import pytest
from numpy.testing import assert_allclose

import rscg_env as rs


def assert_values_equal_sizes(known, expected_count):
    assert len(known) == expected_count
    assert all(value == key.partition(":")[2].count("1") for key, value in known.items())


@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, None])
def test_known_retains_finite_values_of_invalid_batch(invalid_value):
    def evaluate_batch(members):
        values = members.sum(axis=1).tolist()
        if len(values) == 64:
            values[10] = invalid_value
        return values

    with pytest.raises(ValueError, match="needs a finite value") as caught:
        rs.estimate_shapley(rs.FunctionGame(evaluate_batch, 20), batch_size=64, seed=0)
    assert_values_equal_sizes(caught.value.known, 2 + 63)


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("failing_row", [0, 40])
def test_known_retains_values_yielded_before_exception(error, failing_row):
    def iter_values(members):
        for row, coalition in enumerate(members):
            if len(members) == 64 and row == failing_row:
                raise error
            yield coalition.sum()

    with pytest.raises(error) as caught:
        rs.estimate_shapley(rs.FunctionGame(iter_values, 20), batch_size=64, seed=0)
    assert_values_equal_sizes(caught.value.known, 2 + failing_row)


def test_function_may_return_scalar_for_batch_of_one():
    game = rs.FunctionGame(lambda members: (members @ np.array([[1.0], [2.0], [4.0]])).squeeze(), 3)
    assert_allclose(rs.estimate_shapley(game, batch_size=1).estimate, [1, 2, 4])
    with pytest.raises(ValueError, match=r"shape \(8,\), got float64 of shape \(\)"):
        rs.estimate_shapley(rs.FunctionGame(lambda members: 1.0, 3), batch_size=8)
