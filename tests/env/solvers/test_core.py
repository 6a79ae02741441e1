"""The least core and the nucleolus against HiGHS and published games."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import rscg_env as rs
from rscg_env.solvers.core import compute_structure_epsilon
from tests import reference
from tests.degenerate_games import KINDS, sample_degenerate_game

PUBLISHED = json.loads((Path(__file__).parents[2] / "published_games.json").read_text(encoding="utf-8"))
SOLVERS = {"nucleolus": rs.nucleolus, "least_core_epsilon": lambda game: rs.least_core(game).epsilon}
CASES = [(game, key) for game in PUBLISHED for key in SOLVERS if key in game["expected"]]


@pytest.mark.parametrize(("entry", "key"), CASES, ids=[f"{game['name']} {key}" for game, key in CASES])
def test_solver_matches_published_value(entry, key):
    game = entry["values"] if "values" in entry else rs.VotingGame(entry["weights"], entry["quota"])
    assert SOLVERS[key](game) == pytest.approx(entry["expected"][key], abs=entry["tolerance"])


@pytest.mark.parametrize("kind", KINDS)
def test_least_core_matches_highs(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    for n in (2, 2, 3, 3, 4, 5, 6, 8):
        values = sample_degenerate_game(kind, n, rng)
        expected = reference.compute_least_core_epsilon(values)
        for scale in (1.0, 1e-9, 1e9):
            epsilon, payoffs = rs.least_core(values * scale)
            excesses = values - reference.build_membership(n) @ payoffs / scale
            assert epsilon / scale == pytest.approx(expected, abs=1e-9)
            assert (excesses[1:-1].max(), excesses[-1]) == pytest.approx((expected, 0), abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_nucleolus_matches_maschler_scheme(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    for n in (1, 2, 3, 4, 4):
        values = sample_degenerate_game(kind, n, rng)
        singleton_values = values[1 << np.arange(n)]
        values[-1] = max(values[-1], singleton_values.sum() + rng.integers(2) * (n > 1))
        expected = reference.compute_nucleolus(values, [len(values) - 1], singleton_values)
        for scale in (1.0, 1e-9, 1e9):
            assert rs.nucleolus(values * scale) / scale == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_structure_nucleolus_matches_reference(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    for n in (2, 3, 4, 5):
        values, index = sample_degenerate_game(kind, n, rng), int(rng.integers(rs.count_structures(n)))
        structure = rs.structure_from_index(index, n)
        floors = reference.build_stability_constraints(values, structure, "least", np.zeros(1 << n))[2]
        expected = reference.compute_nucleolus(values, structure, floors)
        assert rs.nucleolus(values, structure[::-1], "zero") == pytest.approx(expected, abs=1e-7)
        assert rs.nucleolus(values * 1e9, index, "zero") / 1e9 == pytest.approx(expected, abs=1e-7)
        epsilon = reference.compute_structure_epsilon(values, structure, "least", np.zeros(1 << n))
        assert compute_structure_epsilon(values, (*structure, 0), floor="zero") == pytest.approx(
            epsilon, abs=1e-8
        )
        # The floor "alone" is the floor "zero" of the game less what each earns alone.
        singleton_values = values[1 << np.arange(n)]
        shifted = rs.nucleolus(values - reference.build_membership(n) @ singleton_values, index, "zero")
        assert rs.nucleolus(values, index) == pytest.approx(shifted + singleton_values, abs=1e-12)


def test_nucleolus_splits_block_shortfall_equally():
    assert rs.nucleolus([0, 1, 9, 6], (3,)) == pytest.approx([-1, 7])


def test_nucleolus_is_efficient_when_rounded_floors_exceed_budget():
    rng = np.random.default_rng(0)
    for _ in range(3000):  # about one game in a thousand has a floor that is out of reach by a single bit
        values, index = rng.random(64) * (np.arange(64) > 0), int(rng.integers(203))
        blocks = list(rs.structure_from_index(index, 6))
        assert (
            abs(reference.build_membership(6)[blocks] @ rs.nucleolus(values, index) - values[blocks]).max()
            < 1e-14
        )


def test_nucleolus_ignores_forbidden_coalitions():
    values = [0, 0, 0, 4, 0, 100, 0, 6]
    assert rs.nucleolus(values, (3, 4)) == pytest.approx([4, 0, 0])
    assert rs.nucleolus(values, 0, rules={"apart": [(0, 2)], "together": [(0, 1)]}) == pytest.approx(
        [2, 2, 0]
    )


@pytest.mark.parametrize("seed", range(6))
def test_nucleolus_is_accurate_beside_large_value(seed):
    """From some size on, the nucleolus is linear in the large value, with simple fractions as slopes."""
    rng = np.random.default_rng(seed)
    values, structure, large = sample_degenerate_game("uniform", 4, rng), (3, 12), [3, 5, 7, 1, 12, 15][seed]
    reference_payoffs = []
    for values[large] in (100.0, 200.0):
        reference_payoffs.append(reference.compute_nucleolus(values, structure, np.zeros(4)))
    slopes = np.array(
        [
            float(Fraction(slope).limit_denominator(100))
            for slope in (reference_payoffs[1] - reference_payoffs[0]) / 100
        ]
    )
    values[large] = 1e12
    expected = reference_payoffs[0] + slopes * (1e12 - 100)
    assert rs.nucleolus(values, structure, "zero") == pytest.approx(expected, rel=1e-15, abs=1e-9)


def test_nucleolus_matches_talmud_rule():
    """Aumann and Maschler: the nucleolus of a bankruptcy game is the Talmud's rule."""
    claims, estate = np.arange(1.0, 17), 40.0
    values = np.maximum(0, estate - claims.sum() + reference.build_membership(16) @ claims)
    assert rs.nucleolus(values) == pytest.approx(np.minimum(claims / 2, 32.5 / 11), abs=1e-12)


def test_nucleolus_is_symmetric_and_permutation_equivariant():
    weights = np.array([5, 5, 3, 3, 3, 2, 2, 1, 1, 1, 1, 1])
    payoffs = rs.nucleolus(rs.VotingGame(weights, 17))
    assert all(np.ptp(payoffs[weights == weight]) < 1e-10 for weight in weights)
    assert rs.nucleolus(rs.VotingGame(weights[::-1], 17))[::-1] == pytest.approx(payoffs, abs=1e-10)


@pytest.mark.parametrize("coalition", [1, 8, 6, 14])
def test_solvers_ignore_irrelevant_large_penalty(coalition):
    values = sample_degenerate_game("uniform", 4, np.random.default_rng(coalition))
    values[-1], values[coalition] = 4.0, -1e3
    epsilon = reference.compute_least_core_epsilon(values)
    payoffs = reference.compute_nucleolus(values, [15], values[[1, 2, 4, 8]])
    values[coalition] = -1e15
    assert rs.least_core(values).epsilon == pytest.approx(epsilon, abs=1e-9)
    assert rs.nucleolus(values) == pytest.approx(payoffs, abs=1e-7)


def test_payoffs_reflect_relevant_large_penalty():
    assert rs.least_core([0, -1e6, 1, 2]).payoffs == pytest.approx([-499_999.5, 500_001.5])
    assert rs.nucleolus([0, -1e6, 1, 2]) == pytest.approx([-499_999.5, 500_001.5])


def test_nucleolus_is_exact_with_penalized_singletons():
    assert rs.nucleolus([0, -1e15, -1e15, 1], 0) == pytest.approx([0.5, 0.5], abs=1e-12)
    assert rs.nucleolus([0, -1e15, -2e15, 1], 0, "zero") == pytest.approx([1, 0], abs=1e-12)


def test_nucleolus_handles_near_zero_budget():
    assert rs.nucleolus([0, 0, 0, 2e-15, 0, 1, 1, 0], (3, 4)) == pytest.approx([0, 0, 0], abs=1e-12)


def test_core_solvers_reject_invalid_input():
    with pytest.raises(ValueError, match="no imputation"):
        rs.nucleolus([0, 2, 2, 3])
    with pytest.raises(ValueError, match="at least 2 players"):
        rs.least_core([0, 1])
    with pytest.raises(ValueError, match="3 players, not 2"):
        rs.nucleolus([0, 1, 1, 3], (1, 6))
    with pytest.raises(ValueError, match="from 0 to 1"):
        rs.nucleolus([0, 1, 1, 3], 2)
