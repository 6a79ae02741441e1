"""Which structures (partitions of the players) exist under a set of rules, and their indices."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.base import make_read_only
from rscg_env.games.best import find_optimal_blocks
from rscg_env.games.coalitions import (
    encode_bitmask,
    format_coalition,
    list_members,
    reduce_over_members,
    validate_names,
)
from rscg_env.games.ranking import (
    BELL,
    Ranking,
    count_partitions,
    rank_batch,
    rank_unrestricted,
    unrank_batch,
    unrank_unrestricted,
)
from rscg_env.games.rules import NO_RULES, Rules, RulesLike, convert_to_rules, make_infeasibility_error
from rscg_env.limits import MAX_STRUCTURE_PLAYERS

Structure = tuple[int, ...]

_UNRESTRICTED = Ranking(make_read_only(np.empty(0, np.int64)), make_read_only(np.empty(0, np.int64)), False)
# The cost in `best` of one listed coalition, relative to that of one subset. Timed at 12 to 18 players.
_SPARSE_COST_RATIO = 3


class Structures:
    """The partitions of `n_players` that `rules` allow, indexed from 0 to `count` − 1.

    The grand coalition comes first and the singletons come last, where they are allowed. Rules that forbid
    nothing give the indices of `structure_from_index`. Rules that allow nothing raise ValueError.

    Args:
        n_players: from 1 to 20.
        rules: `Rules`, their plain dict, or None.
        names: the players' names, if the rules use them.

    Attributes:
        count: how many structures are allowed.
        rules: the rules, with players by number.
        restricted: whether they forbid any structure.
        ranking: the tables that kernels use.
    """

    def __init__(
        self,
        n_players: int,
        rules: RulesLike = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.count = count_structures(n_players)
        self.n_players = int(n_players)
        self.names = validate_names(names, self.n_players)
        self.rules, self.ranking = _resolve_rules(convert_to_rules(rules), self.names)
        self.restricted = self.ranking is not _UNRESTRICTED
        if self.restricted:
            self.count = self.ranking.partition_counts.item(-1)

    def __repr__(self) -> str:
        return f"Structures({self.n_players}, {self.rules})"

    def __reduce__(self) -> tuple[object, ...]:
        return Structures, (self.n_players, self.rules, self.names)

    def __eq__(self, other: object) -> bool:
        """Whether every index denotes the same structure in both."""
        return (
            isinstance(other, Structures)
            and self.n_players == other.n_players
            and np.array_equal(self.ranking.coalitions, other.ranking.coalitions)
        )

    def __hash__(self) -> int:
        return hash((self.n_players, self.count))

    @cached_property
    def allowed(self) -> Bools:
        """[2**n]: whether the rules let each coalition form. The empty one is not allowed."""
        allowed = np.zeros(1 << self.n_players, np.bool_)
        allowed[self.ranking.coalitions if self.restricted else slice(1, None)] = True
        return make_read_only(allowed)

    @cached_property
    def block_chances(self) -> Floats:
        """[2**n]: the probability that each coalition is a block of a uniformly random allowed structure.

        It is 0 for an allowed coalition whose complement has no allowed partition.
        """
        sets = np.arange(1, 1 << self.n_players)
        if self.restricted:
            partition_counts = _count_allowed_partitions(
                self.n_players, self.rules, self.ranking.coalitions, sets
            )
        else:
            partition_counts = BELL[np.r_[0, np.bitwise_count(sets)]]
        return make_read_only(self.allowed * partition_counts[::-1] / self.count)

    def structure(self, index: int) -> Structure:
        """The blocks of a structure as bitmasks, ordered by lowest member."""
        indices = np.array([validate_index(index, self.count)])
        return tuple(filter(None, unrank_batch(self.ranking, indices, self.n_players)[0].tolist()))

    def index(self, structure: Iterable[int]) -> int:
        """The index of an allowed structure, given as bitmasks in any order."""
        blocks = _pad_partition(structure)
        if len(blocks) != self.n_players:
            raise ValueError(f"the blocks hold {len(blocks)} players, not {self.n_players}")
        return int(self.indices(blocks))

    def indices(self, blocks: ArrayLike) -> Ints:
        """[...]: the inverse of `blocks`. The bitmasks [..., n] and their padding may be in any order."""
        array, grand_coalition = np.asarray(blocks), (1 << self.n_players) - 1
        if array.dtype.kind not in "iu" or array.shape[-1:] != (self.n_players,):
            raise ValueError(
                f"blocks must be integers [..., {self.n_players}], got {array.dtype} {array.shape}"
            )
        rows = np.require(array, np.int64, ["C", "W"]).reshape(-1, self.n_players)
        is_invalid = (np.bitwise_or.reduce(rows, axis=1) != grand_coalition) | (
            rows.sum(axis=1) != grand_coalition
        )
        if is_invalid.any():
            raise _make_partition_error(rows[is_invalid][0].tolist())
        if self.restricted and (forbidden := ~self.allowed[rows] & (rows > 0)).any():
            group = format_coalition(rows[forbidden].item(0), self.names)
            raise ValueError(f"{self.rules} forbid the group {group}")
        return rank_batch(self.ranking, rows).reshape(array.shape[:-1])[()]

    def blocks(self, indices: ArrayLike) -> Ints:
        """[..., n]: the blocks of `indices` [...] as bitmasks, ordered by lowest member and padded with 0."""
        array = np.asarray(indices)
        if array.size:
            if array.dtype.kind not in "iu":
                raise ValueError(f"indices must be integers, got {array.dtype}")
            for extreme in (array.min(), array.max()):
                validate_index(extreme.item(), self.count)
        blocks = unrank_batch(self.ranking, array.astype(np.int64).ravel(), self.n_players)
        return blocks.reshape(*array.shape, self.n_players)

    def best(self, scores: ArrayLike) -> Ints:
        """The indices [...] of the allowed structures whose blocks have the most `scores` [..., 2**n].

        A score may be −∞.
        """
        tables, size = np.require(scores, np.float64, ["C", "W"]), 1 << self.n_players
        if tables.shape[-1:] != (size,):
            raise ValueError(f"scores must have shape [..., {size}], one per coalition, got {tables.shape}")
        if tables.size and not tables.max() < np.inf:
            raise ValueError("scores must not be NaN or +∞")
        blocks = find_optimal_blocks(self.ranking, tables.reshape(-1, size))
        return rank_batch(self.ranking, blocks).reshape(tables.shape[:-1])[()]


def get_game_structures(game: object, table: Floats, rules: RulesLike) -> Structures:
    """The `Structures` for a solver's `game`, whose values are `table`. `rules` may use its names."""
    hashable_rules = None if rules is None else convert_to_rules(rules)  # None hashes faster than `Rules`
    return _get_cached_structures(len(table).bit_length() - 1, hashable_rules, getattr(game, "names", None))


_get_cached_structures = lru_cache(maxsize=16)(Structures)


@lru_cache(maxsize=16)
def _resolve_rules(rules: Rules, names: tuple[str, ...]) -> tuple[Rules, Ranking]:
    """The rules with players by index, and their tables."""
    n_players = len(names)
    resolved = rules.resolve(n_players, names)
    if resolved == NO_RULES:
        return resolved, _UNRESTRICTED
    coalitions = make_read_only(list_allowed_coalitions(n_players, resolved))
    if len(coalitions) == (1 << n_players) - 1:
        return resolved, _UNRESTRICTED
    if uncovered := list_members((1 << n_players) - 1 - int(np.bitwise_or.reduce(coalitions))):
        raise make_infeasibility_error(f"no group that holds player {names[uncovered[0]]} satisfies {rules}")
    sets, top_bits = _list_remainders(n_players, int(np.bitwise_count(coalitions).max()))
    partition_counts = make_read_only(_count_allowed_partitions(n_players, resolved, coalitions, sets))
    if not partition_counts[-1]:
        raise make_infeasibility_error(
            f"every way to split {n_players} players has a group that breaks {rules}"
        )
    candidate_counts = np.searchsorted(coalitions, sets, "right") - np.searchsorted(coalitions, top_bits)
    sparse = (
        _SPARSE_COST_RATIO * candidate_counts[partition_counts[sets] > 0].sum() < 3 ** (n_players - 1) / 2
    )
    return resolved, Ranking(coalitions, partition_counts, bool(sparse))


def list_allowed_coalitions(n_players: int, rules: Rules) -> Ints:
    """The coalitions that resolved `rules` allow, ascending."""
    coalitions = np.arange(1, 1 << n_players)
    (min_size, max_size), sizes = rules.get_size_range(n_players), np.bitwise_count(coalitions)
    coalitions = coalitions[(min_size <= sizes) & (sizes <= max_size)]
    for players in map(encode_bitmask, rules.together):
        coalitions = coalitions[((overlap := coalitions & players) == 0) | (overlap == players)]
    for players in map(encode_bitmask, rules.apart):
        coalitions = coalitions[np.bitwise_count(coalitions & players) <= 1]
    if rules.graph is not None:
        neighbours = 1 << np.arange(n_players)
        for edge in rules.graph:
            neighbours[list(edge)] |= encode_bitmask(edge)
        coalitions = coalitions[_is_connected(coalitions, reduce_over_members(np.bitwise_or, neighbours))]
    return coalitions


@kernel
def _is_connected(coalitions: Ints, neighbourhoods: Ints) -> Bools:
    """Which coalitions are connected. `neighbourhoods` [2**n] is each set together with its neighbours."""
    connected = np.empty(len(coalitions), np.bool_)
    for position, coalition in enumerate(coalitions):
        previous, reached = 0, coalition & -coalition
        while reached != previous:
            previous, reached = reached, neighbourhoods[reached] & coalition
        connected[position] = reached == coalition
    return connected


def _list_remainders(n_players: int, max_size: int) -> tuple[Ints, Ints]:
    """The sets that can remain after repeatedly removing the last player's block, and their top bits."""
    sets, top_bits = [], []
    for last in range(n_players):
        candidates = np.arange(1 << last, 2 << last)
        max_removed = max_size * (n_players - 1 - last)  # a block for each later player
        sets.append(candidates[np.bitwise_count(candidates) >= max(n_players - max_removed, 0)])
        top_bits.append(np.full(len(sets[-1]), 1 << last))
    return np.concatenate(sets), np.concatenate(top_bits)


def _count_allowed_partitions(n_players: int, rules: Rules, coalitions: Ints, sets: Ints) -> Ints:
    """[2**n]: the number of allowed partitions of each of `sets`.

    Players that no rule mentions are interchangeable, so only sets with a prefix of them are counted.
    """
    constrained = {player for group in (*rules.apart, *rules.together) for player in group}
    unconstrained = [
        player for player in range(n_players) if player not in constrained and rules.graph is None
    ]
    prefixes = np.array([encode_bitmask(unconstrained[:count]) for count in range(len(unconstrained) + 1)])
    representatives = sets & ~prefixes[-1] | prefixes[np.bitwise_count(sets & prefixes[-1])]
    allowed = np.zeros(1 << n_players, np.bool_)
    allowed[coalitions] = True
    return count_partitions(allowed, coalitions, sets, representatives)


def count_structures(n_players: int) -> int:
    """How many structures there are without rules: the Bell number of `n_players`."""
    return int(BELL[checks.validate_integer("n_players", n_players, 1, MAX_STRUCTURE_PLAYERS)])


def validate_index(index: object, count: int, name: str = "index") -> int:
    """An integer in [0, count), given as an int, a NumPy integer or a 0-d array."""
    if isinstance(index, np.ndarray) and index.ndim == 0:
        index = index.item()
    return checks.validate_integer(name, index, 0, count - 1)


def structure_from_index(index: int, n_players: int) -> Structure:
    """The blocks of a structure as bitmasks, without rules. Index 0 is the grand coalition."""
    index = validate_index(index, count_structures(n_players))
    blocks = np.empty(n_players, np.int64)
    return tuple(blocks[: unrank_unrestricted(index, n_players, blocks)].tolist())


def structure_index(structure: Iterable[int]) -> int:
    """The index of a structure without rules, given as bitmasks in any order."""
    blocks = _pad_partition(structure)
    return int(rank_unrestricted(blocks, len(blocks)))


def _pad_partition(structure: Iterable[int]) -> Ints:
    """[n]: the blocks of a partition of players 0 to n − 1, validated and padded with 0."""
    blocks = [
        checks.validate_integer("a block", block, 1, (1 << MAX_STRUCTURE_PLAYERS) - 1) for block in structure
    ]
    n_players = sum(block.bit_count() for block in blocks)
    if not blocks or sum(blocks) != (1 << n_players) - 1:
        raise _make_partition_error(blocks)
    return np.array(blocks + [0] * (n_players - len(blocks)), np.int64)


def _make_partition_error(blocks: list[int]) -> ValueError:
    return ValueError(f"{tuple(blocks)} is no partition: each player must be in exactly one block")
