"""`check_payoffs`."""

import numpy as np
import pandas as pd
import pytest

import rscg_env as rs
from tests import reference
from tests.degenerate_games import KINDS, sample_degenerate_game

GAME = rs.TableGame([0, 1, 2, 6, 0, 2, 3, 9], ["Ana", "Bo", "Cy"])


@pytest.mark.parametrize("kind", KINDS)
def test_least_core_payoffs_attain_epsilon(kind):
    values = sample_degenerate_game(kind, 5, np.random.default_rng(KINDS.index(kind)))
    payoffs, epsilon = rs.least_core(values).payoffs, reference.compute_least_core_epsilon(values)
    check = rs.check_payoffs(values, payoffs)
    assert check.efficient and check.in_core == (epsilon < 1e-9)
    assert check.excess == pytest.approx(epsilon, abs=1e-9)
    assert values[check.coalition] - reference.build_membership(5)[
        check.coalition
    ] @ payoffs == pytest.approx(epsilon)


def test_check_payoffs_accepts_names_and_reports_max_excess():
    by_name = {"Cy": 4, "Ana": 2, "Bo": 3}
    for payoffs in ([2, 3, 4], by_name, pd.Series(by_name), pd.Series([2, 3, 4])):
        assert rs.check_payoffs(GAME, payoffs) == (True, 1, 0b011, False)
    assert rs.check_payoffs(GAME, [3, 4, 2]) == (True, -1, 0b011, True)
    assert rs.check_payoffs(GAME, [3, 4, 3]) == (False, -1, 0b011, False)
    assert rs.check_payoffs([0, 5], [5]) == (True, 0, 0, True)


def test_check_payoffs_respects_structure_and_rules():
    assert rs.check_payoffs(GAME, [3, 3, 0], (3, 4)) == (True, 3, 0b111, False)
    assert rs.check_payoffs(GAME, [3, 3, 0], (3, 4), {"sizes": (1, 2)}) == (True, 0, 0b110, True)
    assert not rs.check_payoffs(GAME, [3, 2, 1], (3, 4)).efficient


def test_check_payoffs_accepts_costs_of_either_sign():
    costs = rs.load_game({"A": 8, "B": 11, "A+B": 11}, costs=True)
    assert rs.check_payoffs(costs, rs.nucleolus(costs)).in_core
    assert rs.check_payoffs(costs, [9, 2]) == rs.check_payoffs(costs, [-9, -2]) == (True, 1, 0b01, False)


def test_check_payoffs_detects_cent_but_ignores_rounding():
    values = reference.build_membership(3) @ [1e8 / 3, 1e8 / 7, 0.1]
    assert rs.check_payoffs(values, rs.shapley(values)).in_core
    moved = rs.shapley(values) + np.array([0.01, -0.01, 0])
    assert rs.check_payoffs(values, moved)[2:] == (0b010, False)
    assert rs.check_payoffs(values, moved, tolerance=0.01).in_core


@pytest.mark.parametrize(
    ("payoffs", "message"),
    [
        ([1, 2], "3 numbers"),
        ([1, 2, np.nan], "finite"),
        ({"Ana": 1, "Bo": 2}, "no amount for Cy"),
        ({"Anna": 1, "Bo": 2, "Cy": 6}, "Did you mean 'Ana'"),
    ],
)
def test_check_payoffs_rejects_invalid_payoffs(payoffs, message):
    with pytest.raises(ValueError, match=message):
        rs.check_payoffs(GAME, payoffs)
