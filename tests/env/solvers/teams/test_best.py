import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, sparse

import rscg_env as rs
from tests import reference
from tests.env.solvers.teams.games import convert_to_bitmasks, sample_game


def compute_team_value(game, team):
    return sum(game.skills[list(team)]) + sum(
        game.synergies[pair] for pair in itertools.combinations(team, 2)
    )


def solve_with_highs(game, teams):
    incidence = sparse.lil_array((game.n_players, len(teams)))
    for column, team in enumerate(teams):
        incidence[list(team), column] = 1
    values = np.array([compute_team_value(game, team) for team in teams])
    constraint = optimize.LinearConstraint(incidence.tocsc(), 1, 1)
    return -optimize.milp(-values, constraints=constraint, integrality=1, options={"mip_rel_gap": 0}).fun


@pytest.mark.parametrize("kind", ["gaussian", "factions", "ties"])
def test_best_teams_matches_enumeration_or_reports_infeasibility(kind):
    rng = np.random.default_rng(0)
    solved_count = infeasible_count = 0
    for _ in range(70):
        n = int(rng.integers(2, 8))
        game, rules = sample_game(n, rng, kind), reference.sample_rules(n, rng)
        allowed = list(reference.list_allowed_partitions(n, rules))
        if not allowed:
            with pytest.raises(ValueError, match="the rules allow no structure"):
                rs.best_teams(game, rules)
            infeasible_count += 1
            continue
        table = game.table()
        best = max(table[list(blocks)].sum() for blocks in allowed)
        result = rs.best_teams(game, rules)
        assert result.exact
        assert result.bound == result.welfare == pytest.approx(best)
        assert table[convert_to_bitmasks(result.labels)].sum() == pytest.approx(best)
        assert all(reference.is_allowed(block, rules) for block in convert_to_bitmasks(result.labels))
        solved_count += 1
    assert solved_count > 30 and infeasible_count > 3


@pytest.mark.parametrize("kind", ["gaussian", "factions", "ties"])
@pytest.mark.parametrize("sizes", [None, 2, 3, 4, (2, 3), (3, 5), (5, None)])
def test_best_teams_proves_optimum_without_initial_annealing(kind, sizes, monkeypatch):
    monkeypatch.setattr("rscg_env.solvers.teams.search._STEPS", 1e-9)
    monkeypatch.setattr("rscg_env.solvers.teams.best._MEMETIC_STEPS", 1e-9)
    rng = np.random.default_rng(1)
    for links in ({}, {"apart": [(0, 1, 2)], "together": [(3, 4)]}):
        if sizes == (5, None) and links:
            continue
        game, rules = sample_game(12, rng, kind), {"sizes": sizes, **links}
        best = game.table()[list(rs.optimal_structure(game, rules=rules).structure)].sum()
        result = rs.best_teams(game, rules)
        assert result.exact and result.welfare == pytest.approx(best)


def build_grid_edges(rows, columns):
    indices = np.arange(rows * columns).reshape(rows, columns)
    across = zip(indices[:, :-1].flat, indices[:, 1:].flat, strict=True)
    down = zip(indices[:-1].flat, indices[1:].flat, strict=True)
    return [*across, *down]


@pytest.mark.parametrize(
    ("n", "rules"),
    [
        (16, {"sizes": 4}),
        (21, {"sizes": 3, "apart": [(0, 1, 2, 3)], "together": [(4, 5), (6, 7)]}),
        (40, {"sizes": 2}),
        (20, {"sizes": (2, 4), "graph": build_grid_edges(4, 5), "together": [(0, 2)]}),
    ],
)
def test_best_teams_matches_highs(n, rules):
    game = sample_game(n, np.random.default_rng(n))
    teams = [
        team
        for size in set(range(np.min(rules["sizes"]), np.max(rules["sizes"]) + 1))
        for team in itertools.combinations(range(n), size)
        if reference.is_allowed(sum(1 << player for player in team), rules)
    ]
    result = rs.best_teams(game, rules)
    assert result.exact and result.welfare == pytest.approx(solve_with_highs(game, teams))


@pytest.mark.parametrize("effort", [1e-7, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2])
def test_best_teams_brackets_optimum_at_low_effort(effort):
    rng = np.random.default_rng(2)
    for sizes in (4, (3, 5)):
        game = sample_game(24, rng)
        best, result = rs.best_teams(game, {"sizes": sizes}), rs.best_teams(game, {"sizes": sizes}, effort)
        assert best.exact
        assert result.welfare - 1e-9 <= best.welfare <= result.bound + 1e-9
        assert result.exact == (result.bound == result.welfare)
        assert effort > 1e-5 or not result.exact


def test_best_teams_is_near_bound_at_100_players():
    game = sample_game(100, np.random.default_rng(3))
    result = rs.best_teams(game, {"sizes": 5})
    assert sorted(map(len, result.teams)) == [5] * 20
    assert result.welfare == pytest.approx(sum(compute_team_value(game, team) for team in result.teams))
    assert not result.exact and result.welfare < result.bound < result.welfare + 8


def test_best_teams_proves_factions_at_100_players():
    faction = np.random.default_rng(4).permutation(np.repeat([0, 1, 2], [31, 32, 37]))
    game = rs.PairGame(np.ones(100), np.triu(np.where(faction[:, None] == faction, 0.5, -0.5), 1))
    result = rs.best_teams(game, {"sizes": 5})
    # Nineteen pure teams, and one of 1 + 2 + 2 with eight pairs across.
    assert result.exact and result.welfare == pytest.approx(100 + 20 * 5 - 8)


def test_best_teams_solves_path_graph():
    line = [(player, player + 1) for player in range(99)]
    result = rs.best_teams(sample_game(100, np.random.default_rng(5)), {"sizes": 5, "graph": line})
    assert result.exact and result.labels.tolist() == [player // 5 for player in range(100)]


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_best_teams_is_scale_invariant(factor):
    game = sample_game(24, np.random.default_rng(6))
    scaled = rs.best_teams(rs.PairGame(game.skills + 1e6, game.synergies * factor), {"sizes": 4})
    assert scaled.exact and scaled.teams == rs.best_teams(game, {"sizes": 4}).teams


def test_best_teams_resolves_player_names():
    game = rs.PairGame(
        [0] * 4, [[0, 9, 1, 0], [0, 0, 0, 1], [0] * 4, [0] * 4], names=["Ana", "Bo", "Cy", "Di"]
    )
    assert rs.best_teams(game, {"sizes": 2}).teams == [[0, 1], [2, 3]]
    assert rs.best_teams(game, {"sizes": 2, "apart": [("Ana", "Bo")]}).teams == [[0, 2], [1, 3]]


@pytest.mark.parametrize(
    ("n", "rules", "expected_message"),
    [
        (101, None, "from 1 to 100, got 101"),
        (25, {"sizes": 4}, "25 players cannot be split into groups of 4"),
        (8, {"apart": [("Zed", 1)]}, "unknown player 'Zed'"),
        (40, {"sizes": 2, "graph": [(p, p + 1) for p in range(38)]}, "player 39 fits in no group"),
        (
            40,
            {"sizes": 2, "graph": [(0, p) for p in range(1, 40)]},
            "cannot cover all players without overlap",
        ),
        (12, {"sizes": 3, "together": [(2 * p, 2 * p + 1) for p in range(5)]}, "sizes and together"),
    ],
)
def test_best_teams_rejects_invalid_arguments(n, rules, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        rs.best_teams(sample_game(n, np.random.default_rng(0)), rules)


def sample_scaled_synergies(n, rng, kind):
    """Return an upper triangle with magnitudes from 1e-9 to 1e12."""
    synergies, exponents = rng.normal(size=(n, n)), rng.integers(-9, 13, (n, n))
    if kind == "uniform":
        exponents[:] = exponents[0, 0]
    elif kind == "outliers":  # of one magnitude, so that they tie and cancel
        is_outlier = rng.random((n, n)) < rng.choice([0.1, 0.3, 0.6])
        synergies[is_outlier] = np.sign(synergies[is_outlier])
        exponents = np.where(is_outlier, exponents[0, :2].max(), exponents[0, :2].min())
    return np.triu(synergies * 10.0**exponents, 1)


def list_pair_synergies(synergies, blocks):
    """Return the synergies within the bitmasks `blocks`, as exact fractions."""
    pairs = itertools.combinations(range(len(synergies)), 2)
    return [
        Fraction(synergies[i, j]) for i, j in pairs if any(block >> i & block >> j & 1 for block in blocks)
    ]


@pytest.mark.parametrize("effort", [1, 1e-5])
@pytest.mark.parametrize(("kind", "min_exact_count"), [("uniform", 60), ("outliers", 30), ("mixed", 30)])
def test_best_teams_exact_and_bound_hold_at_any_scale(kind, min_exact_count, effort):
    rng, game_count, exact_count = np.random.default_rng(9), 0, 0
    while game_count < 60:
        n = int(rng.integers(3, 8))
        rules = reference.sample_rules(n, rng)
        if not (partitions := list(reference.list_allowed_partitions(n, rules))):
            continue
        synergies = sample_scaled_synergies(n, rng, kind)
        optimum = max(sum(list_pair_synergies(synergies, blocks)) for blocks in partitions)
        result = rs.best_teams(rs.PairGame(np.zeros(n), synergies), rules, effort)
        terms = list_pair_synergies(synergies, convert_to_bitmasks(result.labels))
        assert result.welfare == float(sum(terms))
        assert result.exact == (result.bound == result.welfare)
        if result.exact:
            assert optimum - sum(terms) <= 1e-9 * len(terms) * np.median(np.abs(terms or [0]))
        else:
            assert optimum <= result.bound
        if effort == 1:
            assert result.welfare == pytest.approx(float(optimum), rel=1e-12, abs=0)
        game_count, exact_count = game_count + 1, exact_count + result.exact
    assert effort < 1 or exact_count >= min_exact_count


@pytest.mark.parametrize("magnitude", [1e3, 1e7, 1e12, 1e300])
@pytest.mark.parametrize(("sign", "rule"), [(-1, "apart"), (1, "together")])
def test_best_teams_treats_large_synergy_as_rule(magnitude, sign, rule):
    for seed in range(3):
        synergies = np.triu(np.random.default_rng(seed).normal(0, 0.5, (24, 24)), 1)
        expected = rs.best_teams(rs.PairGame(np.zeros(24), synergies), {"sizes": 4, rule: [(0, 1), (2, 3)]})
        synergies[0, 1] = synergies[2, 3] = sign * magnitude
        result = rs.best_teams(rs.PairGame(np.zeros(24), synergies), {"sizes": 4})
        assert result.exact and result.teams == expected.teams


def test_best_teams_resolves_small_synergies_beside_unavoidable_large_ones():
    synergies = np.triu(np.random.default_rng(10).normal(0, 0.5, (24, 24)), 1)
    synergies[0] = 0
    expected = rs.best_teams(rs.PairGame(np.zeros(24), synergies), {"sizes": 4})
    synergies[0, 1:] = -1e12
    result = rs.best_teams(rs.PairGame(np.zeros(24), synergies), {"sizes": 4})
    assert result.teams == expected.teams and result.bound >= expected.welfare - 3e12


def test_best_teams_rejects_synergies_that_overflow():
    with pytest.raises(ValueError, match=r"at most 1e\+300 in magnitude, got 1e\+301"):
        rs.best_teams(rs.PairGame([0, 0], [[0, -1e301], [0, 0]]))
