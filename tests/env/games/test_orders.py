"""Conversion to and from other libraries' coalition orders."""

import itertools

import numpy as np
import pytest

import rscg_env as rs
from tests.degenerate_games import sample_degenerate_game


@pytest.mark.parametrize("n", range(1, 7))
def test_order_conversions_match_itertools(n):
    values = sample_degenerate_game("ndcs", n, np.random.default_rng(n))
    groups = [group for size in range(n + 1) for group in itertools.combinations(range(n), size)]
    by_size = [values[sum(1 << player for player in group)] for group in groups]
    assert rs.to_size_order(rs.TableGame(values)).tolist() == by_size[1:]
    assert rs.to_size_order(values, empty=True).tolist() == by_size
    assert rs.to_binary_order(values).tolist() == values[1:].tolist()
    for table in (
        rs.from_size_order(by_size),
        rs.from_size_order(by_size[1:]),
        rs.from_binary_order(values[1:]),
    ):
        assert table.tolist() == values.tolist()


@pytest.mark.parametrize("values", [[], [1, 2, 3, 4, 5], [1, 2], [[1], [2], [3]], 3.0, [1, np.nan, 2]])
def test_order_conversion_rejects_invalid_vector(values):
    with pytest.raises(ValueError, match="values"):
        rs.from_size_order(values)
