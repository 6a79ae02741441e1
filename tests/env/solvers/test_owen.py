"""The Owen value."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rscg_env as rs
from rscg_env.limits import TooLarge
from tests import reference
from tests.voting_games import sample_blocs, sample_voting_game


def test_owen_matches_reference_for_every_game_class():
    rng = np.random.default_rng(4)
    for _ in range(5):
        table, blocs = np.append(0, rng.normal(size=31)), sample_blocs(rng, 5)
        pairs = rs.PairGame(rng.random(5), np.triu(rng.random((5, 5)), 1))
        channel = rs.MultipleAccessGame(rng.random(5))
        markov = rs.MarkovGame([table, sample_voting_game(rng, 5)[0]], [[1, 2], [3, 1]], 0.5)
        for game in (rs.TableGame(table), pairs, channel, markov):
            assert_allclose(rs.owen(game, blocs), reference.compute_owen(game.table(), blocs), atol=1e-12)


def test_owen_matches_published_value():
    """From the manual of R's GameTheoryAllocation, under Owen_value."""
    game = rs.from_size_order([1, 1, 2, 1, 2, 2, 2])
    assert_allclose(rs.owen(game, [[0, 1]]), [0.25, 0.25, 1.5])


def test_owen_sums_to_bloc_power_in_large_game():
    weights = np.random.default_rng(5).integers(1, 20, 60)
    values = rs.owen(rs.VotingGame(weights, "majority"), np.arange(50).reshape(5, 10))
    between = rs.shapley(rs.VotingGame([*weights[:50].reshape(5, 10).sum(axis=1), *weights[50:]], "majority"))
    assert_allclose([*values[:50].reshape(5, 10).sum(axis=1), *values[50:]], between, atol=1e-13)


def test_owen_rejects_invalid_blocs():
    game = rs.VotingGame([1, 1, 1], 2, ["Ana", "Bo", "Cy"])
    for blocs, message in (
        ([["Ana", "Bo"], [1]], "'Bo' twice"),
        ([["Anna"]], "Did you mean 'Ana'"),
        ([0, 0, 1], "lists"),
    ):
        with pytest.raises(ValueError, match=message):
            rs.owen(game, blocs)
    with pytest.raises(TooLarge, match="at most 25"):
        rs.owen(rs.MultipleAccessGame(np.ones(40)), [[0, 1]])
