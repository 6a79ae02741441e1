"""The least core, the nucleolus of a game or of a structure, and the ε of a structure."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.coalitions import list_members
from rscg_env.games.markov import GameLike, get_value_table
from rscg_env.games.rules import RulesLike
from rscg_env.games.structures import Structures, get_game_structures
from rscg_env.limits import MAX_STRUCTURE_PLAYERS
from rscg_env.solvers.excesses import compute_nucleolus, minimize_max_excess
from rscg_env.solvers.programs import (
    FLOORS,
    RESOLUTION,
    compute_equal_loss,
    compute_payoff_scale,
    get_singleton_values,
)
from rscg_env.solvers.welfare import get_welfare_table


class LeastCore(NamedTuple):
    """The least `epsilon` that bounds what any group gains by leaving, and `payoffs` [n] that attain it."""

    epsilon: float
    payoffs: Floats


def least_core(game: GameLike) -> LeastCore:
    """Minimize the maximum excess of proper coalitions, over the divisions of the grand coalition's value.

    The core is empty if `epsilon` is above 0. It and the payoffs may be negative. The payoffs are one point
    of the least core, and need not be fair.
    """
    values = get_value_table(game, MAX_STRUCTURE_PLAYERS)
    if len(values) == 2:
        raise ValueError("the least core needs at least 2 players: one player has no proper coalition")
    grand, singleton_values = np.array([len(values) - 1]), get_singleton_values(values)
    scale, targets = compute_payoff_scale(values, values, grand), values.copy()
    targets[-1] = -np.inf
    # The simplex needs initial bounds. These exclude no optimum: an equal split has ε ≤ 2·scale, and the
    # excesses of the singletons sum to Σ singleton_values − v(N).
    floors = singleton_values - 2 * (scale + np.abs(singleton_values))
    min_epsilon = -2 * (scale + np.abs(singleton_values).max())
    point = minimize_max_excess(targets, values, floors, grand, min_epsilon)
    return LeastCore(_round_to_zero(point.item(0), scale), point[1:])


def nucleolus(
    game: GameLike,
    structure: int | Iterable[int] | None = None,
    floor: str = "alone",
    rules: RulesLike = None,
) -> Floats:
    """The payoffs [n] that make the excesses, from the highest down, lexicographically least.

    A coalition's excess is its value less what its members get.

    Args:
        game: a game or a value table [2**n].
        structure: its blocks or its index. Each block shares its own value. By default all are together,
            and it is an error if they cannot all get what they earn alone.
        floor: "alone" gives nobody less than they earn alone, and a block worth less than its members alone
            shares the shortfall equally. "zero" is the same with 0 in place of what they earn alone.
        rules: only the coalitions that they allow count, and an index is one of `Structures(n, rules)`.
    """
    values = (get_value_table if structure is None else get_welfare_table)(game, MAX_STRUCTURE_PLAYERS)
    singleton_values = get_singleton_values(values)
    structures = get_game_structures(game, values, rules)
    blocks = validate_structure(structures, structure)
    floors = _compute_floors(values, blocks, floor)
    if structure is None and floor == "alone":
        total = singleton_values.sum()
        if _round_to_zero(total - values[-1], np.abs(singleton_values).sum()) > 0:
            raise ValueError(
                f"the game has no imputation, so no nucleolus: the players earn {total:.15g} alone "
                f"but {values[-1]:.15g} together. Pass a structure to share within its blocks"
            )
    targets = _mask_forbidden(values, structures.allowed if structures.restricted else None)
    return compute_nucleolus(targets, values, floors, blocks, singleton_values)


def compute_structure_epsilon(
    values: Floats, blocks: Iterable[int], allowed: Bools | None = None, floor: str = "alone"
) -> float:
    """The minimum over a structure's payoffs of the maximum excess, or 0 if that is negative.

    `values` is a table [2**n], and `blocks` may be padded with 0. Only `allowed` [2**n] coalitions can leave.
    """
    values, nonempty_blocks = np.array(values, np.float64), np.fromiter(filter(None, blocks), np.int64)
    targets, floors = _mask_forbidden(values, allowed), _compute_floors(values, nonempty_blocks, floor)
    epsilon = minimize_max_excess(targets, values, floors, nonempty_blocks, 0.0).item(0)
    return _round_to_zero(epsilon, compute_payoff_scale(targets, values, nonempty_blocks))


def validate_structure(structures: Structures, structure: int | Iterable[int] | None) -> Ints:
    """The blocks of `structure`, which is blocks, an index, or None for the grand coalition."""
    if structure is None:
        structure = [(1 << structures.n_players) - 1]
    return np.array(
        structures.structure(structures.index(structure) if np.iterable(structure) else structure)
    )


def _mask_forbidden(values: Floats, allowed: Bools | None) -> Floats:
    return values if allowed is None else np.where(allowed, values, -np.inf)


def _compute_floors(values: Floats, blocks: Ints, floor: str) -> Floats:
    """Each player's minimum payoff in the structure made of `blocks`, [n]."""
    floors = get_singleton_values(values) * (checks.validate_choice("floor", floor, FLOORS) == "alone")
    for block in blocks.tolist():
        members = list_members(block)
        floors[members] += compute_equal_loss(values[block], floors[members].sum(), float(len(members)))
    return floors


def _round_to_zero(difference: float, scale: float) -> float:
    """`difference`, or 0 where rounding can explain it."""
    return difference if abs(difference) > RESOLUTION * scale else 0.0
