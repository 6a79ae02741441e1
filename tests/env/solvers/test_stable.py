"""`stable_structures` against one linear program per structure."""

import math
import signal
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import chisquare

import rscg_env as rs
from rscg_env import progress
from rscg_env.games.coalitions import build_additive_table, get_coalition_sizes
from rscg_env.limits import MAX_STABILITY_PLAYERS
from rscg_env.solvers.core import compute_structure_epsilon
from rscg_env.solvers.programs import CONCEPTS, make_criterion
from rscg_env.solvers.ties import MAX_STORED_TIES, sample_stable_structures
from tests import reference
from tests.degenerate_games import KINDS, sample_counts, sample_degenerate_game


def sample_batch(values, counts, concept, rng, size, rules=None):
    structures = rs.Structures(len(values).bit_length() - 1, rules)
    tables = [np.tile(table, (size, 1)) for table in (values, counts)]
    return sample_stable_structures(
        *tables, make_criterion(concept, 1.0, "zero", structures), structures, rng.random(size)
    )


def subtract_singleton_values(values):
    """The game on which the floor "zero" is the floor "alone" of `values`."""
    n = len(values).bit_length() - 1
    return values - reference.build_membership(n) @ values[1 << np.arange(n)]


def solve_reference_under_rules(values, concept, counts, rules):
    """The least ε, and the allowed structures that attain it, with the forbidden coalitions' rows removed."""
    n = len(values).bit_length() - 1
    allowed, epsilons = (
        np.array([reference.is_allowed(coalition, rules) for coalition in range(1, 1 << n)]),
        {},
    )
    for structure in reference.list_allowed_partitions(n, rules):
        lhs, rhs, floors = reference.build_stability_constraints(values, structure, concept, counts)
        least_core_floors = reference.build_stability_constraints(values, structure, "least", counts)[2]
        floors = np.where(allowed[(1 << np.arange(n)) - 1], floors, least_core_floors)
        epsilons[structure] = linprog(
            [0] * n + [1],
            -np.c_[lhs, np.ones(len(lhs))][allowed],
            -rhs[allowed],
            np.c_[reference.build_membership(n)[list(structure)], np.zeros(len(structure))],
            values[list(structure)],
            [(floor, None) for floor in floors] + [(0, None)],
        ).fun
    min_epsilon = min(epsilon for epsilon in epsilons.values() if epsilon is not None)
    return min_epsilon, [
        structure
        for structure, epsilon in epsilons.items()
        if epsilon is not None and epsilon < min_epsilon + 1e-8
    ]


@pytest.mark.parametrize("concept", CONCEPTS)
@pytest.mark.parametrize("kind", KINDS)
def test_stable_structures_matches_reference(kind, concept):
    rng = np.random.default_rng([KINDS.index(kind), CONCEPTS.index(concept)])
    for n in (1, 2, 3, 4, 4, 5):
        values, counts = sample_degenerate_game(kind, n, rng), sample_counts(n, rng)
        epsilon, indices = reference.find_stable_structures(values, concept, counts)
        for scale in (1.0, 1e-9, 1e9):
            stable = rs.stable_structures(values * scale, concept, counts, scale, "zero")
            assert stable.epsilon / scale == pytest.approx(epsilon, abs=1e-8)
            assert stable.indices.tolist() == indices.tolist()
            assert stable.count == len(indices)
            index = stable.sample(rng)
            structure, payoffs = rs.structure_from_index(index, n), stable.payoffs(index) / scale
            lhs, rhs, floors = reference.build_stability_constraints(values, structure, concept, counts)
            assert (lhs @ payoffs + epsilon >= rhs - 1e-7).all()
            assert (payoffs >= floors - 1e-7).all()
            assert build_additive_table(payoffs)[list(structure)] == pytest.approx(
                values[list(structure)], abs=1e-7
            )
        assert set(sample_batch(values, counts, concept, rng, 20)) <= set(indices)


@pytest.mark.parametrize("concept", CONCEPTS)
def test_stable_structures_matches_reference_at_six_players(concept):
    rng = np.random.default_rng(6)
    values, counts = sample_degenerate_game("uniform", 6, rng), sample_counts(6, rng)
    epsilon, indices = reference.find_stable_structures(subtract_singleton_values(values), concept, counts)
    stable = rs.stable_structures(values, concept, counts)
    assert stable.epsilon == pytest.approx(epsilon, abs=1e-8)
    assert stable.indices.tolist() == indices.tolist()


@pytest.mark.parametrize("concept", CONCEPTS)
def test_stable_structures_ignores_large_penalty(concept):
    rng = np.random.default_rng(1)
    for coalition in (1, 3, 7, 14, 15):
        values, counts = sample_degenerate_game("ndcs", 4, rng), sample_counts(4, rng)
        values[coalition] = -1e3
        if coalition == 1 and concept == "delta":
            continue  # there a player's value alone enters every credit
        epsilon, indices = reference.find_stable_structures(
            subtract_singleton_values(values), concept, counts
        )
        values[coalition] = -1e15
        stable = rs.stable_structures(values, concept, counts)
        assert stable.epsilon == pytest.approx(epsilon, abs=1e-8)
        assert stable.indices.tolist() == indices.tolist()


@pytest.mark.parametrize(("kind", "concept", "n"), [("sparse", "least", 8), ("uniform", "delta", 9)])
def test_sample_is_uniform_over_many_ties(kind, concept, n):
    rng = np.random.default_rng(3)
    values = sample_degenerate_game(kind, n, rng) if kind == "uniform" else 1.0 * (np.arange(1 << n) == 3)
    counts = np.append(0.0, rng.poisson(1, (1 << n) - 1))
    stable = rs.stable_structures(values, concept, counts, floor="zero")
    assert stable.count > MAX_STORED_TIES
    frequencies = Counter(stable.sample(rng) for _ in range(12 * stable.count))
    assert set(frequencies) <= set(stable.indices)
    assert chisquare([frequencies[index] for index in stable.indices]).pvalue > 1e-3


def test_batched_sample_is_uniform_at_positive_epsilon():
    values, counts = 1.0 * (get_coalition_sizes(5) >= 2), np.zeros(32)
    stable = rs.stable_structures(values)
    assert stable.epsilon > 0 and stable.count > 1
    frequencies = Counter(sample_batch(values, counts, "least", np.random.default_rng(0), 100 * stable.count))
    assert sorted(frequencies) == stable.indices.tolist()
    assert chisquare(list(frequencies.values())).pvalue > 1e-3


def test_search_is_exact_when_cut_pool_overflows():
    # This game learns several hundred cuts. Renaming the players changes which ones are recycled.
    n, rng = 11, np.random.default_rng(0)
    values, counts = sample_degenerate_game("uniform", n, rng), np.append(0.0, rng.poisson(1, (1 << n) - 1))
    renamed = build_additive_table(1 << rng.permutation(n))
    stable = rs.stable_structures(values, "delta", counts, floor="zero")
    renamed_stable = rs.stable_structures(values[renamed], "delta", counts[renamed], floor="zero")
    mapped = [
        rs.structure_index(renamed[list(rs.structure_from_index(i, n))]) for i in renamed_stable.indices
    ]
    assert sorted(mapped) == stable.indices.tolist()
    for index in rng.choice(stable.indices, 3):
        assert (
            reference.compute_structure_epsilon(values, rs.structure_from_index(index, n), "delta", counts)
            < 1e-8
        )


@pytest.mark.parametrize("concept", ["least", "delta"])
def test_search_counts_twelve_players_all_tied(concept):
    stable = rs.stable_structures(np.zeros(1 << 12), concept)
    assert (stable.epsilon, stable.count) == (0, 4_213_597)
    samples = [stable.sample(seed) for seed in range(40)]
    assert min(samples) < stable.count / 4 and max(samples) > 3 * stable.count / 4
    assert not stable.payoffs(samples[0]).any()


def test_search_counts_twelve_players_tied_except_one_pair():
    stable = rs.stable_structures(1.0 * (np.arange(1 << 12) == 0b101))
    assert (stable.epsilon, stable.count) == (0, 115_975)  # the partitions of the other ten
    assert 0b101 in rs.structure_from_index(stable.sample(0), 12)


@pytest.mark.parametrize("concept", CONCEPTS)
@pytest.mark.parametrize("kind", ["ndcs", "integer", "negative", "symmetric", "voting"])
def test_additive_shift_changes_only_payoffs(kind, concept):
    rng = np.random.default_rng([KINDS.index(kind), CONCEPTS.index(concept), 1])
    for n in (3, 4):
        values, counts, shift = (
            sample_degenerate_game(kind, n, rng),
            sample_counts(n, rng),
            rng.normal(0, 30, n),
        )
        epsilon, indices = reference.find_stable_structures(
            subtract_singleton_values(values), concept, counts
        )
        unshifted = rs.stable_structures(values, concept, counts)
        shifted = rs.stable_structures(values + build_additive_table(shift), concept, counts)
        assert (unshifted.epsilon, shifted.epsilon) == pytest.approx((epsilon, epsilon), abs=1e-8)
        assert unshifted.indices.tolist() == shifted.indices.tolist() == indices.tolist()
        assert shifted.payoffs(indices[0]) == pytest.approx(unshifted.payoffs(indices[0]) + shift)


def test_search_prefers_stabler_structure_at_equal_welfare():
    # Any two of three earn 1. A pair and a single earn slightly more than all three, who can share it better.
    stable = rs.stable_structures([0, 0, 0, 1, 0, 1, 1, 1 - 1e-15])
    assert (stable.epsilon, stable.indices.tolist()) == (pytest.approx(1 / 3), [0])


def test_cost_game_with_nonempty_core_is_stable():
    stable = rs.stable_structures([0, -2, -20, -20, -30, -30, -30, -30])
    assert (stable.epsilon, stable.indices.tolist()) == (0, [0])
    assert stable.payoffs(0) == pytest.approx([-1, -9.5, -19.5])


@pytest.mark.parametrize("concept", CONCEPTS)
def test_stable_structures_matches_reference_under_rules(concept):
    rng, solved_count = np.random.default_rng(CONCEPTS.index(concept)), 0
    while solved_count < 18:
        n = int(rng.integers(3, 7))
        rules = reference.sample_rules(n, rng)
        if not 0 < len(reference.list_allowed_partitions(n, rules)) < 30:
            continue
        structures, values = (
            rs.Structures(n, rules),
            sample_degenerate_game(KINDS[solved_count % len(KINDS)], n, rng),
        )
        counts, solved_count = sample_counts(n, rng), solved_count + 1
        counts *= structures.allowed * (np.arange(1 << n) != np.argmax(structures.allowed))
        floor = ("zero", "alone")[solved_count > len(KINDS)]
        epsilon, ties = solve_reference_under_rules(
            values if floor == "zero" else subtract_singleton_values(values), concept, counts, rules
        )
        stable = rs.stable_structures(values, concept, counts, floor=floor, rules=rules)
        assert stable.epsilon == pytest.approx(epsilon, abs=1e-8)
        assert stable.indices.tolist() == sorted(map(structures.index, ties))
        index = stable.sample(rng)
        paid, blocks = build_additive_table(stable.payoffs(index)), list(structures.structure(index))
        assert paid[blocks] == pytest.approx(values[blocks])
        if concept == "least":
            assert max(0, (values - paid)[structures.allowed].max()) == pytest.approx(epsilon, abs=1e-8)
            assert compute_structure_epsilon(
                values, structures.blocks(index), structures.allowed, floor
            ) == pytest.approx(epsilon, abs=1e-8)
        if floor == "zero":
            assert set(sample_batch(values, counts, concept, rng, 10, rules)) <= set(stable.indices)


def test_payoffs_split_gain_equally_under_together_rule():
    game = rs.TableGame([0, 1, 3, 10, 2, 0, 50, 0], ["Ana", "Bo", "Cy"])
    stable = rs.stable_structures(game, rules={"together": [("Ana", "Bo")]})
    assert stable.epsilon == 0 and stable.structures.structure(stable.sample(0)) == (3, 4)
    assert stable.payoffs(stable.sample(0)) == pytest.approx([4, 6, 2])


def test_delta_core_is_feasible_when_rules_need_linking_player():
    rules = {"together": [(0, 2)], "graph": [(0, 1), (1, 2)]}
    assert rs.stable_structures([0, 0, 9, 0, 0, 0, 0, 1], "delta", rules=rules).count == 1


@pytest.mark.parametrize("concept", CONCEPTS)
def test_symmetry_reduction_matches_reference(concept):
    rng = np.random.default_rng(CONCEPTS.index(concept))
    for kinds in ([0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [2, 0, 1, 0, 1]):
        values = np.append(0.0, rng.integers(0, 4, 6**3)[build_additive_table(6 ** np.array(kinds))][1:])
        epsilon, indices = reference.find_stable_structures(
            subtract_singleton_values(values), concept, np.zeros(32)
        )
        stable = rs.stable_structures(values, concept)
        assert (stable.epsilon, stable.count) == pytest.approx((epsilon, len(indices)), abs=1e-8)
        assert stable.indices.tolist() == indices.tolist()


def count_partitions(sizes, n):
    """How many partitions of `n` players have blocks of these `sizes` only."""
    return sum(math.comb(n - 1, k - 1) * count_partitions(sizes, n - k) for k in sizes if k <= n) if n else 1


def test_search_solves_symmetric_games_at_player_limit():
    membership = reference.build_membership(14)
    sizes, gloves = (
        membership.sum(axis=1),
        np.minimum(membership[:, ::2].sum(axis=1), membership[:, 1::2].sum(axis=1)),
    )
    for values, epsilon, count in (
        (sizes // 2, 0, count_partitions(range(2, 15, 2), 14)),
        (sizes[: 1 << 13] // 2, 6 / 13, 1),
        (1.0 * (sizes > 7), 3 / 7, 1),
        (gloves, 0, 426_833),  # OEIS A023998: blocks with as many left gloves as right ones
    ):
        for table in (values, values / 3 + build_additive_table(np.linspace(-1, 2, 14))[: len(values)]):
            stable = rs.stable_structures(table)
            assert (stable.epsilon * (1 if table is values else 3), stable.count) == pytest.approx(
                (epsilon, count)
            )
            assert stable.sample(0) in stable


def test_indices_list_complete_orbits():
    membership = reference.build_membership(8)
    left_gloves, right_gloves = (
        membership[:, [0, 3, 4, 6, 7]].sum(axis=1),
        membership[:, [1, 2, 5]].sum(axis=1),
    )
    expected = [
        index
        for index, blocks in enumerate(reference.list_partitions(8))
        if all(left_gloves[b] >= right_gloves[b] for b in blocks)
    ]
    stable = rs.stable_structures(np.minimum(left_gloves, right_gloves))
    assert stable.indices.tolist() == expected
    assert [index for index in range(0, 4140, 9) if index in stable] == [i for i in expected if i % 9 == 0]


def test_resolution_separates_cents_beside_large_values():
    values = 1e8 * get_coalition_sizes(8)
    values[[0b11, 0b1100, 0b110000, 0b11000000]] += 0.01
    stable = rs.stable_structures(values)
    assert stable.indices.tolist() == [rs.structure_index([0b11, 0b1100, 0b110000, 0b11000000])]
    assert stable.resolution == pytest.approx(8e-6)


@pytest.mark.parametrize("concept", CONCEPTS)
@pytest.mark.parametrize("floor", ["alone", "zero"])
def test_payoffs_attain_epsilon_beside_large_value(concept, floor):
    rng = np.random.default_rng(12)
    for _ in range(40):
        values, counts = sample_degenerate_game("uniform", 5, rng), sample_counts(5, rng)
        values[rng.integers(1, 32)] = 1e12
        stable = rs.stable_structures(values, concept, counts, floor=floor)
        for index in stable.indices.tolist():
            structure, payoffs = rs.structure_from_index(index, 5), stable.payoffs(index)
            table, paid = (
                (values, payoffs)
                if floor == "zero"
                else (subtract_singleton_values(values), payoffs - values[1 << np.arange(5)])
            )
            lhs, rhs, _ = reference.build_stability_constraints(table, structure, concept, counts)
            assert (rhs - lhs @ paid).max() <= stable.epsilon + 3 * stable.resolution


def test_symmetry_within_resolution_yields_no_infeasible_delta_block():
    values = 1e18 * (np.arange(16) >= 8)
    values[0b011] = -1  # below its members' singleton values, so the δ-core cannot form it
    stable = rs.stable_structures(values, "delta")
    expected = [index for index, blocks in enumerate(reference.list_partitions(4)) if 0b011 not in blocks]
    assert stable.indices.tolist() == expected
    assert all(np.isfinite(stable.payoffs(index)).all() for index in expected)


def test_long_search_reports_progress_and_handles_interrupt(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    rng = np.random.default_rng(0)
    values, counts = sample_degenerate_game("uniform", 14, rng), np.append(0.0, rng.poisson(1, (1 << 14) - 1))
    rs.stable_structures(values[:8])  # compiled before the alarm is set
    previous_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.6)
            rs.stable_structures(values, "delta", counts)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
    assert "Searching for the most stable groupings: " in capsys.readouterr().err


@pytest.mark.parametrize(
    "game",
    [
        rs.MultipleAccessGame([1, 2, 0]),
        rs.VotingGame([2, 1, 1], "50%"),
        rs.MarkovGame([rs.VotingGame([1, 1, 1], 2), rs.VotingGame([1, 1, 1], 1)], [[0.5, 0.5]] * 2),
    ],
)
def test_solvers_reject_games_with_undefined_welfare(game):
    for solver in (rs.stable_structures, rs.optimal_structure, lambda game: rs.nucleolus(game, (1, 6))):
        with pytest.raises(ValueError, match="welfare is undefined"):
            solver(game)
        solver(game.table())
    assert rs.stable_structures(rs.VotingGame([2, 1, 1], "majority")).epsilon == 0


def test_payoffs_rejects_unstable_structure():
    with pytest.raises(ValueError, match="not stable"):
        rs.stable_structures([0, 1, 1, 5]).payoffs(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1, 1, math.nan],), "finite"),
        (([0, 1, 1],), r"2\*\*n"),
        (([1, 1],), "empty coalition"),
        (([0, 1], "ubc"), "Did you mean 'ucb'"),
        (([0, 1], "least", None, 1.0, "solo"), "unknown floor"),
        (([0, 1], "ucb", [0, -1]), "at least 0"),
        (([0, 1], "ucb", [0, 1, 1, 1]), "one per coalition"),
        ((np.zeros(2 << MAX_STABILITY_PLAYERS),), "too many players"),
    ],
)
def test_stable_structures_rejects_invalid_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        rs.stable_structures(*arguments)
