"""Checking whether a payoff vector is in the core."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.games.coalitions import build_additive_table, get_coalition_sizes
from rscg_env.games.markov import GameLike, get_value_table
from rscg_env.games.rules import RulesLike
from rscg_env.games.structures import get_game_structures
from rscg_env.limits import MAX_STRUCTURE_PLAYERS
from rscg_env.solvers.core import validate_structure
from rscg_env.solvers.programs import RESOLUTION, compute_payoff_scale


class PayoffCheck(NamedTuple):
    """The result of `check_payoffs`.

    Attributes:
        efficient: whether the payoffs add up to what there is to share.
        excess: the most that any other coalition would gain by leaving; below 0 if each would lose.
        coalition: that coalition, as a bitmask. It is 0 if there is no other coalition.
        in_core: whether the payoffs are efficient and no coalition would gain.
    """

    efficient: bool
    excess: float
    coalition: int
    in_core: bool


def check_payoffs(
    game: GameLike,
    payoffs: Iterable[float] | Mapping[str, float],
    structure: int | Iterable[int] | None = None,
    rules: RulesLike = None,
    tolerance: float = 0.0,
) -> PayoffCheck:
    """Whether a split is in the core, and which coalition has the highest excess.

    Args:
        game: a game or a value table [2**n].
        payoffs: one for each player, in order or by name. In a game of costs, give either what each pays
            or, as the solvers do, minus that: the sign of the total tells which.
        structure: its blocks or its index, if each block shares its own value. By default all are together.
        rules: only the coalitions that they allow may leave.
        tolerance: how far each payoff may be off, such as 0.005 for amounts rounded to cents.
    """
    values = get_value_table(game, MAX_STRUCTURE_PLAYERS)
    structures = get_game_structures(game, values, rules)
    blocks, amounts = validate_structure(structures, structure), _validate_payoffs(payoffs, structures.names)
    if getattr(game, "costs", False) and amounts.sum() * values[blocks].sum() < 0:
        amounts = -amounts
    targets = np.where(structures.allowed, values, -np.inf)
    rounding = RESOLUTION * max(compute_payoff_scale(targets, values, blocks), np.abs(amounts).sum())
    slack = rounding + checks.validate_real("tolerance", tolerance, 0) * get_coalition_sizes(len(amounts))
    excesses = targets - build_additive_table(amounts)
    efficient = bool((np.abs(excesses[blocks]) <= slack[blocks]).all())
    in_core = efficient and bool((excesses <= slack).all())
    excesses[blocks] = -np.inf
    max_excess = float(excesses.max())
    coalition = int(np.argmax(excesses >= max_excess - rounding))  # the first tie is inclusion-minimal
    return PayoffCheck(
        efficient, max_excess if coalition and abs(max_excess) > rounding else 0.0, coalition, in_core
    )


def _validate_payoffs(payoffs: Any, names: tuple[str, ...]) -> Floats:
    if hasattr(payoffs, "keys") and all(isinstance(key, str) for key in dict(payoffs)):  # or a pandas Series
        for name in dict(payoffs):
            checks.validate_choice("player", name, names)
        if missing := [name for name in names if name not in payoffs]:
            raise ValueError(f"payoffs has no amount for {', '.join(missing)}")
        payoffs = [payoffs[name] for name in names]
    amounts = checks.validate_finite_array("payoffs", payoffs)
    if amounts.shape != (len(names),):
        raise ValueError(f"payoffs must hold {len(names)} numbers, one per player, got shape {amounts.shape}")
    return amounts
