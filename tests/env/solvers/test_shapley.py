"""The exact Shapley value and Banzhaf index."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rscg_env as rs
from rscg_env.limits import TooLarge
from tests import reference

PUBLISHED = json.loads((Path(__file__).parents[2] / "published_games.json").read_text())
SOLVERS = {
    "shapley": rs.shapley,
    "banzhaf_raw": rs.banzhaf,
    "banzhaf_normalized": lambda game: rs.banzhaf(game, normalized=True),
}
CASES = [(entry, key) for entry in PUBLISHED for key in entry["expected"] if key in SOLVERS]


def sample_table(rng, n):
    return np.append(0.0, rng.normal(size=2**n - 1))


def compute_power_by_counting(weights, quota, player):
    """The Shapley value and Banzhaf index, by counting coalitions in Python's exact integers."""
    n = len(weights)
    counts = np.zeros((n, quota), object)  # [members, weight]
    counts[0, 0] = 1
    for weight in np.delete(weights, player):
        if weight < quota:
            counts[1:, weight:] = counts[1:, weight:] + counts[:-1, : quota - weight]
    swings = counts[:, max(quota - weights[player], 0) :].sum(axis=1)
    shapley = sum(Fraction(count, n * math.comb(n - 1, size)) for size, count in enumerate(swings))
    return float(shapley), float(Fraction(swings.sum(), 2 ** (n - 1)))


@pytest.mark.parametrize(("entry", "key"), CASES, ids=[f"{entry['name']}-{key}" for entry, key in CASES])
def test_index_matches_published_value(entry, key):
    game = entry["values"] if "values" in entry else rs.VotingGame(entry["weights"], entry["quota"])
    assert_allclose(SOLVERS[key](game), entry["expected"][key], rtol=0, atol=entry["tolerance"])


@pytest.mark.parametrize("n", [1, 2, 3, 6])
def test_table_indices_match_reference(n):
    values = sample_table(np.random.default_rng(n), n)
    assert_allclose(rs.shapley(values), reference.compute_shapley(values), atol=1e-12)
    assert_allclose(rs.banzhaf(values), reference.compute_banzhaf(values), atol=1e-12)


def test_large_table_indices_match_dividends():
    n, rng = 14, np.random.default_rng(0)
    masks, values, shapley, banzhaf = np.arange(2**n), np.zeros(2**n), np.zeros(n), np.zeros(n)
    for carrier in rng.integers(1, 2**n, 30):
        dividend, membership = rng.normal(), carrier >> np.arange(n) & 1
        values += dividend * (masks & carrier == carrier)
        shapley += dividend * membership / membership.sum()
        banzhaf += dividend * membership / 2.0 ** (membership.sum() - 1)
    assert_allclose(rs.shapley(values), shapley, atol=1e-12)
    assert_allclose(rs.banzhaf(values), banzhaf, atol=1e-12)


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_shapley_satisfies_efficiency_symmetry_and_dummy(scale):
    values = sample_table(np.random.default_rng(1), 10)
    values[2::4] = values[1::4]  # players 0 and 1 are alike
    values = scale * np.append(values, values + 3)  # player 10 always adds 3
    payoffs = rs.shapley(values)
    assert_allclose([payoffs.sum(), payoffs[0], payoffs[10]], [values[-1], payoffs[1], 3 * scale], rtol=1e-10)


def test_voting_indices_match_table():
    rng = np.random.default_rng(2)
    for _ in range(300):
        weights = rng.integers(0, rng.choice([2, 6, 40]), rng.integers(1, 11)) * rng.integers(1, 4)
        weights[0] += rng.choice([1, 3, 100])
        game = rs.VotingGame(weights, int(rng.integers(1, weights.sum() + 1)))
        assert_allclose(rs.shapley(game), rs.shapley(game.table()), atol=1e-13)
        assert_allclose(rs.banzhaf(game), rs.banzhaf(game.table()), atol=1e-13)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_voting_indices_match_integer_counting(share):
    weights = np.random.default_rng(3).integers(1, 12, 90)
    game = rs.VotingGame(weights, quota := int(share * weights.sum()))
    for player in (weights.argmin(), weights.argmax()):
        actual = rs.shapley(game)[player], rs.banzhaf(game)[player]
        assert_allclose(actual, compute_power_by_counting(weights, quota, player), rtol=1e-11)


@pytest.mark.parametrize("quota", [1, 501, 900, 1000])
def test_voting_indices_handle_thousand_equal_voters(quota):
    game = rs.VotingGame([1] * 1000, quota)
    assert_allclose(rs.shapley(game), 1e-3, rtol=1e-9)
    assert_allclose(rs.banzhaf(game), float(Fraction(math.comb(999, quota - 1), 2**999)), rtol=1e-11)


def test_shapley_handles_one_large_voter_among_thousand():
    payoffs = rs.shapley(rs.VotingGame([300] + [1] * 999, 650))
    assert_allclose(payoffs, [0.3] + [0.7 / 999] * 999, rtol=1e-10)


def test_shapley_solves_or_rejects_large_weights():
    assert_allclose(rs.shapley(rs.VotingGame([3e15 + 1, 2e15, 1e15], 4e15)), [4 / 6, 1 / 6, 1 / 6])
    for game in (
        rs.VotingGame(10**12 + np.arange(45), "majority"),
        rs.VotingGame([1] * 1001, 501),
        rs.MultipleAccessGame(np.ones(26)),
    ):
        with pytest.raises(TooLarge):
            rs.shapley(game)


def test_banzhaf_rejects_normalizing_zero_sum():
    with pytest.raises(ValueError, match="sum to 0"):
        rs.banzhaf([0, 1, -1, 0], normalized=True)


@pytest.mark.parametrize("discount", [None, 0.8])
def test_markov_indices_match_long_run_table(discount):
    game = rs.random_markov_game("voting", 0, n_players=6, discount=discount)
    assert_allclose(rs.shapley(game), reference.compute_shapley(game.table()), atol=1e-12)
    assert_allclose(rs.banzhaf(game), reference.compute_banzhaf(game.table()), atol=1e-12)


def test_state_payments_are_time_consistent():
    game = rs.random_markov_game("multiple-access", 1, n_players=5, discount=0.7)
    continuation_values = np.array(
        [rs.shapley(rs.MarkovGame(game.stages, game.transitions, 0.7, s)) for s in range(4)]
    )
    assert_allclose(
        continuation_values, rs.state_payments(game) + 0.7 * game.transitions @ continuation_values
    )
