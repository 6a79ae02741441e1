import itertools

import numpy as np
import pytest

import rscg_env as rs
from tests import reference


@pytest.fixture
def game():
    rng = np.random.default_rng(0)
    return rs.PairGame(rng.normal(size=6), np.triu(rng.normal(size=(6, 6)), 1))


def test_pair_game_sums_skills_and_each_pair_once(game):
    membership = reference.build_membership(6).astype(bool)
    teams = [np.flatnonzero(row) for row in membership]
    values = [
        game.skills[team].sum() + sum(game.synergies[pair] for pair in itertools.combinations(team, 2))
        for team in teams
    ]
    np.testing.assert_allclose(game.table(), values, atol=1e-12)
    np.testing.assert_allclose(game.evaluate(membership), values, atol=1e-12)
    assert game.welfare([7, 0, 7, 0, 0, 3]) == pytest.approx(
        values[0b101] + values[0b11010] + values[0b100000]
    )


def test_pair_game_formulas_match_table(game):
    table, rng = rs.TableGame(game.table()), np.random.default_rng(1)
    orders, coalitions = rng.random((9, 6)).argsort(axis=1), rng.random((9, 6)) < 0.5
    players = np.array([4, 1])
    np.testing.assert_allclose(game.shapley_value(), rs.shapley(table))
    np.testing.assert_allclose(game.shapley_value(), rs.banzhaf(table))
    np.testing.assert_allclose(
        game.compute_arrival_marginals(orders), table.compute_arrival_marginals(orders)
    )
    np.testing.assert_allclose(
        game.compute_marginals(coalitions, players), table.compute_marginals(coalitions, players)
    )
    np.testing.assert_allclose(game.compute_marginal_ranges(), table.compute_marginal_ranges())


def test_pair_game_accepts_either_triangle_or_both(game):
    for synergies in (game.synergies, np.tril(game.synergies), game.synergies + 1e-12 * np.tri(6, k=-1)):
        np.testing.assert_allclose(rs.PairGame(game.skills, synergies).synergies, game.synergies)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (([1, 2], [[0, 1], [2, 0]]), r"symmetric, but entry \[0, 1\] is 1"),
        (([0] * 3, [[0, -1e9, 1], [-1e9, 0, 1], [1, 2, 0]]), r"entry \[1, 2\] is 1"),
        (([1, 2], [[3, 1], [1, 0]]), "belongs in skills"),
        (([1, 2], np.zeros((3, 3))), r"shape \(2, 2\)"),
        (([1, np.nan], np.zeros((2, 2))), "skills must be finite"),
        (([[1, 2]], np.zeros((2, 2))), "one number per player"),
        (([1, 2], np.zeros((2, 2)), -1), "noise"),
    ],
)
def test_pair_game_rejects_invalid_arguments(arguments, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        rs.PairGame(*arguments)
