"""`MarkovGame`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rscg_env as rs

TWO_STAGES = [[0, 1, 1, 3], [0, 0, 2, 2]]


@pytest.mark.parametrize("row", [[0.333] * 3, [0.33] * 3, [33.3] * 3, [7] * 3])
def test_markov_game_normalizes_transition_rows(row):
    assert_allclose(rs.MarkovGame([TWO_STAGES[0]] * 3, [row] * 3).transitions, 1 / 3)


def test_markov_from_log_uses_transition_frequencies():
    game = rs.MarkovGame.from_log(
        {"a": TWO_STAGES[0], "b": TWO_STAGES[1], "c": TWO_STAGES[1]}, "aabcabca", start="b"
    )
    assert_allclose(game.transitions, [[1 / 3, 2 / 3, 0], [0, 0, 1], [1, 0, 0]])
    assert (game.state_names, game.start) == (("a", "b", "c"), 1)


def test_markov_game_copies_input_arrays():
    values, transitions = np.array(TWO_STAGES, float), np.array([[0.3, 0.7 + 1e-8], [1, 0]])
    original_transitions = transitions.copy()
    game = rs.MarkovGame(values, transitions)
    exact = rs.shapley(game)
    rs.shapley_intervals(game, 50, "pooled")
    assert_array_equal(values, TWO_STAGES)
    assert_array_equal(transitions, original_transitions)
    values[:, 3], transitions[:] = 99, 0.5
    assert_array_equal(rs.shapley(game), exact)
