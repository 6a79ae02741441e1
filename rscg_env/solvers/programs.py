"""The least core, UCB-core and δ-core as one linear program in adjusted payoffs.

Player i of block B is credited with z = x + γ(B)/|B| + ζ(B)·(x − E({i})). The UCB-core sets γ
(Definition 10), the δ-core sets ζ (Definition 15), and the least core neither (Definition 3).
"""

from typing import NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.coalitions import count_table_players, fill_sums
from rscg_env.games.structures import Structures
from rscg_env.solvers.simplex import Constraints

CONCEPTS = ("least", "ucb", "delta")
LEAST, UCB, DELTA = range(3)
FLOORS = ("alone", "zero")
# Results closer than this fraction of the payoff scale count as equal. It is 45 ulps of float64: enough for
# values that were themselves computed, and for the sums over players that compare them.
RESOLUTION = 1e-14


class Criterion(NamedTuple):
    """The definition of stability."""

    concept: int
    bonus_scale: float
    singleton_floors: bool  # whether floors are based on singleton values, not on 0
    allowed: Bools  # [2**n]: the coalitions that may form, and so may leave
    individually_rational: bool  # whether the δ-core guarantees the value of an allowed singleton


class Program(NamedTuple):
    """Tables over coalitions, [2**n]."""

    targets: Floats  # z(C) + ε must reach this; −∞ where C is not allowed
    budgets: Floats  # z(B) of a block; −∞ where B cannot form
    floors: Floats  # [n, 2**n]: the least z of each member of a block, 0 for the others
    share: Floats  # γ(B)/|B|
    zeta: Floats


def make_criterion(concept: str, bonus_scale: float, floor: str, structures: Structures) -> Criterion:
    # A graph can need a player as the link between two who must be together. If that player were
    # guaranteed their singleton value, no structure might be feasible.
    has_linking_rules = structures.rules.graph is not None and structures.rules.together
    individually_rational = not has_linking_rules or all(
        1 << player in structures.structure(structures.count - 1)  # the one with the smallest blocks
        for player in range(structures.n_players)
        if structures.allowed[1 << player]
    )
    return Criterion(
        CONCEPTS.index(checks.validate_choice("concept", concept, CONCEPTS)),
        checks.validate_real("bonus_scale", bonus_scale, 0),
        checks.validate_choice("floor", floor, FLOORS) == "alone",
        structures.allowed.copy(),
        individually_rational,
    )


@kernel
def get_singleton_values(values: Floats) -> Floats:
    """The value of each singleton coalition, [n]."""
    singleton_values = np.empty(count_table_players(len(values)))
    for player in range(len(singleton_values)):
        singleton_values[player] = values[1 << player]
    return singleton_values


@kernel
def compute_equal_loss(value: float, floor_sum: float, size: float) -> float:
    """The shift, at most 0, of each member's floor that lets a block of `value` pay all its floors."""
    return min(0.0, (value - floor_sum) / size)


@kernel
def build_program(values: Floats, counts: Floats, criterion: Criterion) -> Program:
    concept, bonus_scale, singleton_floors, allowed, individually_rational = criterion
    size, singleton_values = len(values), get_singleton_values(values)
    targets, budgets, share, zeta = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    sizes, singleton_sums, losses = np.empty(size), np.empty(size), np.empty(size)
    fill_sums(np.ones(len(singleton_values)), sizes)
    fill_sums(singleton_values, singleton_sums)
    sizes[0] = 1.0
    total_count, min_count = 0.0, np.inf
    for block in range(1, size):
        total_count += counts[block]
        min_count = min(min_count, counts[block] if allowed[block] else np.inf)
    exploration = 2 * np.log(total_count + 1)
    for block in range(size):
        bonus = zeta[block] = 0.0
        if concept == UCB:
            bonus = bonus_scale * np.sqrt(exploration / (counts[block] + 1))
        elif concept == DELTA:
            zeta[block] = np.sqrt((min_count + 1) / (counts[block] + 1))
        share[block] = bonus / sizes[block]
        floor_sum = singleton_sums[block] if singleton_floors else 0.0
        losses[block] = compute_equal_loss(values[block], floor_sum, sizes[block])
        targets[block] = budgets[block] = values[block] + bonus if allowed[block] else -np.inf
        if concept == DELTA:
            budgets[block] += zeta[block] * (values[block] - singleton_sums[block])
    floors = np.empty((len(singleton_values), size))
    for player in range(len(singleton_values)):
        singleton_value = singleton_values[player]
        base = singleton_value if singleton_floors else 0.0
        is_guaranteed = concept == DELTA and individually_rational and allowed[1 << player]
        guarantee = singleton_value if is_guaranteed else -np.inf
        for block in range(size):
            min_payoff = max(base + losses[block], guarantee)
            floor = min_payoff + share[block] + zeta[block] * (min_payoff - singleton_value)
            floors[player, block] = floor if block >> player & 1 else 0.0
    if concept == DELTA:
        _exclude_infeasible_blocks(budgets, floors, values)
    return Program(targets, budgets, floors, share, zeta)


@kernel
def _exclude_infeasible_blocks(budgets: Floats, floors: Floats, values: Floats) -> None:
    """Set to −∞ the budget of each block that cannot pay its members' floors."""
    for block in range(len(budgets)):
        surplus, magnitude = budgets[block], abs(values[block])
        for player in range(len(floors)):
            surplus, magnitude = surplus - floors[player, block], magnitude + abs(floors[player, block])
        if surplus < -RESOLUTION * magnitude:
            budgets[block] = -np.inf


@kernel
def select_binding_constraints(program: Program) -> Constraints:
    """The rows that can bind. The others follow from a row of fewer members and the floors of the rest."""
    targets, budgets, floors = program.targets, program.budgets, program.floors
    n_players, size = floors.shape
    implied = np.full(size, -np.inf)  # the lower bound on z(C) + ε that the subsets of C imply
    implied[0] = 0.0
    for player in range(n_players):
        bit, min_floor = 1 << player, np.inf
        for half in range(size // 2):
            block = np.uint64(half + (half & -bit) + bit)
            min_floor = min(min_floor, floors[player, block] if budgets[block] > -np.inf else np.inf)
        for half in range(size // 2):
            subset = np.uint64(half + (half & -bit))
            block = subset + np.uint64(bit)
            implied[block] = max(implied[block], max(implied[subset], targets[subset]) + min_floor)
    coalitions, count = np.empty(size, np.int64), 0
    for coalition in range(1, size):
        is_binding = implied[coalition] < targets[coalition]
        coalitions[count], implied[count] = coalition, targets[coalition]
        count += is_binding
    return Constraints(coalitions[:count], implied[:count])


@kernel
def fill_floors(table: Floats, blocks: Ints, floors: Floats) -> None:
    """Set `floors` [n] to each player's floor in the structure made of `blocks`, from a program's `table`."""
    for player in range(len(floors)):
        floors[player] = 0.0
        for block in blocks:
            floors[player] += table[player, block]


@kernel
def compute_payoff_scale(targets: Floats, values: Floats, blocks: Ints) -> float:
    """The magnitude of the relevant values. It ignores large penalties on coalitions that never form."""
    scale = 0.0
    for block in blocks:
        scale += abs(values[block])
    for player in range(count_table_players(len(values))):  # it sets a floor even where it may not form
        scale = max(scale, values[1 << player])
    for target in targets:
        scale = max(scale, target)
    return scale
