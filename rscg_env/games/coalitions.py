"""Coalitions as bitmasks, and value tables indexed by them."""

import unicodedata
from collections.abc import Iterable, Sequence, Sized
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.limits import MAX_TABLE_PLAYERS

_DIRECTION_OVERRIDES = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def validate_value_table(
    values: object, name: str = "values", max_players: int = MAX_TABLE_PLAYERS
) -> Floats:
    """A validated copy of a value table [2**n]."""
    length = len(values) if isinstance(values, Sized) else 0
    if length > 1 << max_players:
        raise ValueError(f"too many players: {name} has {length:,} entries; at most {max_players} players")
    table = checks.validate_finite_array(name, values)
    if table.ndim != 1 or length < 2 or length & (length - 1):
        raise ValueError(f"{name} must have length 2**n, one entry per coalition, got shape {table.shape}")
    if table[0] != 0:
        raise ValueError(f"{name}[0] is the empty coalition and must be 0, got {table[0]:g}")
    return table


@kernel
def count_table_players(length: int) -> int:
    n_players = 0
    while 1 << n_players < length:
        n_players += 1
    return n_players


@cache
def get_coalition_sizes(n_players: int) -> Floats:
    """The size of each coalition, [2**n]. The array is cached and read-only."""
    sizes = np.bitwise_count(np.arange(1 << n_players, dtype=np.uint32)).astype(np.float64)
    sizes.flags.writeable = False
    return sizes


@kernel
def fill_sums(amounts: NDArray[np.number], sums: NDArray[np.number]) -> None:
    """Set `sums[C]` [2**n] to the total of `amounts` [n] over the members of C."""
    sums[0] = 0
    for player in range(len(amounts)):
        half = 1 << player
        amount = amounts[player]
        for coalition in range(half):
            sums[np.uint64(half + coalition)] = sums[coalition] + amount


def build_additive_table[Scalar: np.number](amounts: NDArray[Scalar]) -> NDArray[Scalar]:
    """The table [2**n] of totals of `amounts` [n], in their dtype."""
    sums = np.empty(1 << len(amounts), amounts.dtype)
    fill_sums(amounts, sums)
    return sums


def reduce_over_members[Scalar: np.generic](
    combine: np.ufunc, traits: NDArray[Scalar], empty: float = 0
) -> NDArray[Scalar]:
    """Each coalition's `traits` [..., n] combined over its members, as tables [..., 2**n]."""
    n_players = traits.shape[-1]
    table = np.full((*traits.shape[:-1], 1 << n_players), empty, traits.dtype)
    for player in range(n_players):
        half = 1 << player
        combine(table[..., :half], traits[..., player, None], out=table[..., half : 2 * half])
    return table


@kernel
def sum_over_subsets(table: Floats) -> None:
    """Replace each entry of `table` [2**n] by the total over its subsets."""
    for player in range(count_table_players(len(table))):
        bit = 1 << player
        for start in range(0, len(table), 2 * bit):
            for subset in range(start, start + bit):
                table[np.uint64(subset + bit)] += table[np.uint64(subset)]


def encode_bitmask(players: Iterable[int]) -> int:
    return sum(1 << player for player in players)


def encode_bitmasks(membership: NDArray[np.bool_ | np.integer]) -> Ints:
    """The bitmasks [...] of coalitions given as membership [..., n]."""
    return np.asarray(membership @ (1 << np.arange(membership.shape[-1])))


def decode_membership(n_players: int, coalitions: Ints | None = None) -> Bools:
    """The membership matrix [..., n] of `coalitions` [...], by default of all coalitions."""
    coalitions = np.arange(1 << n_players) if coalitions is None else coalitions
    return np.asarray(coalitions[..., None] & (1 << np.arange(n_players)), dtype=bool)


def list_members(coalition: int) -> list[int]:
    return [player for player in range(coalition.bit_length()) if coalition >> player & 1]


def format_coalition(coalition: int, names: Sequence[str]) -> str:
    return "+".join(names[player] for player in list_members(coalition))


def validate_name(name: object) -> str:
    """`name`, if it is a non-empty string without control characters."""
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"a name must be non-empty text, got {name!r}")
    if any(
        unicodedata.category(character) == "Cc" or character in _DIRECTION_OVERRIDES for character in name
    ):
        raise ValueError(f"the name {name!r} holds a control character")
    return str(name)


@cache
def _get_default_names(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def validate_names(names: Iterable[str] | None, count: int) -> tuple[str, ...]:
    """`count` distinct names, by default "0", "1", ..."""
    if names is None:
        return _get_default_names(count)
    validated = tuple(map(validate_name, names))
    if len(validated) != count:
        raise ValueError(f"expected {count} names, got {len(validated)}")
    if len(set(validated)) != count:
        duplicate = next(name for name in validated if validated.count(name) > 1)
        raise ValueError(f"the name {duplicate!r} is given twice")
    return validated
