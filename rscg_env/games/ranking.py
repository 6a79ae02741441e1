"""Conversion between structures and their indices, without enumerating structures.

Without rules, number the blocks by lowest member and write each player's block number, as in 0 1 0 2. The
index is the lexicographic rank of that restricted growth string. Under rules, structures are sorted by the
last player's block in descending bitmask order, then by the block of the last remaining player, and so on.
"""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Bools, Ints
from rscg_env.compiled import kernel
from rscg_env.limits import MAX_STRUCTURE_PLAYERS


class Ranking(NamedTuple):
    """The tables of `Structures` that kernels use. Without rules both arrays are empty."""

    coalitions: Ints  # the allowed ones, ascending
    partition_counts: Ints  # [2**n]: allowed partitions of each set; 0 for sets that are never a remainder
    sparse: bool  # whether iterating over `coalitions` is faster than over all subsets


def _count_completions(limit: int) -> Ints:
    """[r, k]: the number of assignments of r more players when k blocks exist."""
    completions = np.ones((limit + 1, limit + 2), np.int64)
    for remaining in range(1, limit + 1):
        for blocks in range(limit - remaining + 1):
            completions[remaining, blocks] = (
                blocks * completions[remaining - 1, blocks] + completions[remaining - 1, blocks + 1]
            )
    return completions


_COMPLETIONS = _count_completions(MAX_STRUCTURE_PLAYERS)
BELL = _COMPLETIONS[:, 0].copy()


@kernel
def unrank_unrestricted(index: int, n_players: int, blocks: Ints) -> int:
    """Write the structure's blocks, ordered by lowest member, to `blocks` [n]; return their number."""
    block_count = 0
    for player in range(n_players):
        completions = _COMPLETIONS[n_players - 1 - player, block_count]
        label = min(np.int64(np.uint64(index) // np.uint64(completions)), np.int64(block_count))
        index -= int(label * completions)
        blocks[player] = 0
        blocks[label] |= 1 << player
        block_count += int(label == block_count)
    return block_count


@kernel
def rank_unrestricted(blocks: Ints, n_players: int) -> int:
    """The index of the structure made of `blocks`, in any order."""
    index = block_count = lowest_bits = 0
    for player in range(n_players):
        block_index = 0
        while not blocks[block_index] >> player & 1:
            block_index += 1
        lowest_bit = blocks[block_index] & -blocks[block_index]
        label, earlier = 0, lowest_bits & (lowest_bit - 1)
        while earlier:
            label, earlier = label + 1, earlier & (earlier - 1)
        index += label * _COMPLETIONS[n_players - 1 - player, block_count]
        block_count += int(label == block_count)
        lowest_bits |= lowest_bit
    return index


@kernel
def unrank_allowed(ranking: Ranking, index: int, blocks: Ints) -> int:
    """`unrank_unrestricted` among the allowed structures. `index` must be below their count."""
    coalitions, partition_counts, n_players = ranking.coalitions, ranking.partition_counts, len(blocks)
    if not len(partition_counts):
        return unrank_unrestricted(index, n_players, blocks)
    blocks[:] = 0
    remaining, position = len(partition_counts) - 1, len(coalitions)
    while remaining:
        position -= 1
        block = coalitions[position]
        if block & remaining == block:
            if index < partition_counts[remaining - block]:
                blocks[_find_lowest_member(block)] = block
                remaining -= block
            else:
                index -= partition_counts[remaining - block]
    block_count = 0
    for player in range(n_players):  # move the padding to the end
        block, blocks[player] = blocks[player], 0
        blocks[block_count] = block
        block_count += int(block > 0)
    return block_count


@kernel
def rank_batch(ranking: Ranking, blocks: Ints) -> Ints:
    """The indices [batch] of allowed structures, given as `blocks` [batch, n] in any order, padded with 0."""
    coalitions, partition_counts = ranking.coalitions, ranking.partition_counts
    indices = np.zeros(len(blocks), np.int64)
    if not len(partition_counts):
        for row in range(len(blocks)):
            indices[row] = rank_unrestricted(blocks[row], blocks.shape[1])
        return indices
    # Rows with the same remaining players form a linked list, and share one pass over the coalitions.
    first_row, next_row = np.full(len(partition_counts), -1, np.int32), np.arange(len(blocks)) - 1
    first_row[-1] = len(blocks) - 1
    skipped_counts, top_bit = np.empty(len(partition_counts), np.int64), len(partition_counts) // 2
    for remaining in range(len(partition_counts) - 1, 0, -1):
        top_bit, row = top_bit // 2 if remaining < top_bit else top_bit, first_row[remaining]
        if row < 0:
            continue
        total = 0
        for position in range(
            _count_below(coalitions, remaining + 1) - 1, _count_below(coalitions, top_bit) - 1, -1
        ):
            block = coalitions[position]
            if block & remaining == block:
                skipped_counts[block] = total
                total += partition_counts[remaining - block]
        while row >= 0:
            for block in blocks[row]:
                if block & top_bit:
                    break
            indices[row] += skipped_counts[block]
            successor, next_row[row], first_row[remaining - block] = (
                next_row[row],
                first_row[remaining - block],
                row,
            )
            row = successor
    return indices


@kernel
def _count_below(sorted_values: Ints, bound: int) -> int:
    """`np.searchsorted`, which is slow to compile."""
    low, high = 0, len(sorted_values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sorted_values[middle] < bound else (low, middle)
    return low


@kernel
def unrank_batch(ranking: Ranking, indices: Ints, n_players: int) -> Ints:
    """The blocks [batch, n] of `indices` [batch], padded with 0."""
    blocks = np.zeros((len(indices), n_players), np.int64)
    for row in range(len(indices)):
        unrank_allowed(ranking, indices[row], blocks[row])
    return blocks


@kernel
def _find_lowest_member(coalition: int) -> int:
    player = 0
    while not coalition >> player & 1:
        player += 1
    return player


@kernel
def count_partitions(allowed: Bools, coalitions: Ints, sets: Ints, representatives: Ints) -> Ints:
    """[2**n]: the number of partitions into allowed coalitions, for each of the ascending, non-empty `sets`.

    `sets` must be closed under removing the last player's block. `representatives` gives for each set one
    with the same partition count: itself, or an earlier set.
    """
    partition_counts = np.zeros(len(allowed), np.int64)
    partition_counts[0] = top_bit = 1
    for position in range(len(sets)):
        players = sets[position]
        if representatives[position] != players:
            partition_counts[players] = partition_counts[representatives[position]]
            continue
        while 2 * top_bit <= players:
            top_bit *= 2
        first, last = _count_below(coalitions, top_bit), _count_below(coalitions, players + 1)
        n_subsets, subset = 1, players - top_bit
        while subset:
            n_subsets, subset = 2 * n_subsets, subset & (subset - 1)
        total = 0
        if last - first < n_subsets:
            for block in coalitions[first:last]:
                total += (block & players == block) * partition_counts[np.uint64(players & ~block)]
        else:
            for _ in range(n_subsets):
                total += allowed[np.uint64(players - subset)] * partition_counts[np.uint64(subset)]
                subset = (subset - 1) & (players - top_bit)
        partition_counts[players] = total
    return partition_counts
