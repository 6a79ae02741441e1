"""The orders in which other libraries list coalition values."""

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Floats, Ints
from rscg_env.games.coalitions import build_additive_table, get_coalition_sizes, validate_value_table
from rscg_env.games.markov import GameLike, get_value_table
from rscg_env.limits import MAX_TABLE_PLAYERS


def sort_coalitions_by_size(n_players: int) -> Ints:
    """The non-empty coalitions [2**n − 1] by size, then lexicographically by their members."""
    reversed_bitmasks = build_additive_table(1 << np.arange(n_players, dtype=np.int64)[::-1])
    return np.lexsort((-reversed_bitmasks, get_coalition_sizes(n_players)))[1:]


def to_binary_order(game: GameLike) -> Floats:
    """The values [2**n − 1] of coalitions 1, 2, 3, … as bitmasks."""
    return get_value_table(game, MAX_TABLE_PLAYERS)[1:]


def from_binary_order(values: ArrayLike) -> Floats:
    """The value table [2**n] for values [2**n − 1] in binary order. A leading 0 for ∅ is allowed."""
    length = len(values) if isinstance(values, Sized) else 0
    if length & (length + 1) == 0 and 0 < length < 1 << MAX_TABLE_PLAYERS:
        values = np.insert(checks.validate_finite_array("values", values), 0, 0.0, axis=0)
    elif length & (length - 1) or not length:
        raise ValueError(
            f"values must have length 2**n − 1 or 2**n, with n ≤ {MAX_TABLE_PLAYERS}, got {length}"
        )
    return validate_value_table(values)


def to_size_order(game: GameLike, empty: bool = False) -> Floats:
    """The values [2**n − 1] in R CoopGame's order; with `empty`, ∅ comes first [2**n], as in shapiq."""
    table = get_value_table(game, MAX_TABLE_PLAYERS)
    table[1:] = table[sort_coalitions_by_size(len(table).bit_length() - 1)]
    return table if empty else table[1:]


def from_size_order(values: ArrayLike) -> Floats:
    """The value table [2**n] for values by size, then lexicographically, with or without a 0 for ∅."""
    table = from_binary_order(values)
    table[sort_coalitions_by_size(len(table).bit_length() - 1)] = table[1:].copy()
    return table
