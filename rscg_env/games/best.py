"""The structure whose blocks have the highest total value, by dynamic programming over subsets."""

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.coalitions import count_table_players
from rscg_env.games.ranking import Ranking


@kernel
def fill_max_welfare(values: Floats, max_welfare: Floats) -> None:
    """Set `max_welfare[S]` to the highest welfare of a partition of S, for each index S of that array.

    The highest member's block is chosen first, so each half of the table depends only on the lower half.
    """
    max_welfare[0] = 0.0
    top_bit = 1
    while top_bit < len(max_welfare):
        if top_bit < 4:
            for others in range(top_bit):
                max_welfare[top_bit + others] = _find_best_block(values, max_welfare, top_bit, others)[1]
        else:
            for others in range(0, top_bit, 4):
                _fill_four_entries(values, max_welfare, np.uint64(top_bit), np.uint64(others))
        top_bit *= 2


@kernel
def _find_best_block(values: Floats, max_welfare: Floats, top_bit: int, others: int) -> tuple[int, float]:
    """The optimal block for player `top_bit` with partners from `others`, and the resulting welfare."""
    block, welfare, partners = top_bit + others, values[top_bit + others], others
    while partners:
        partners = (partners - 1) & others
        candidate = values[top_bit + partners] + max_welfare[others - partners]
        if candidate > welfare:
            block, welfare = top_bit + partners, candidate
    return block, welfare


@kernel
def _fill_four_entries(values: Floats, max_welfare: Floats, top_bit: np.uint64, others: np.uint64) -> None:
    """Fill the four entries of `max_welfare` that differ in players 0 and 1, which share memory loads."""
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    neither = first = second = both = -np.inf
    partners = others
    while True:
        block, remaining = top_bit + partners, others - partners
        v0, v1, v2, v3 = values[block], values[block + one], values[block + two], values[block + three]
        w0, w1 = max_welfare[remaining], max_welfare[remaining + one]
        w2, w3 = max_welfare[remaining + two], max_welfare[remaining + three]
        neither = max(neither, v0 + w0)
        first = max(first, max(v0 + w1, v1 + w0))
        second = max(second, max(v0 + w2, v2 + w0))
        both = max(both, max(max(v0 + w3, v3 + w0), max(v1 + w2, v2 + w1)))
        if not partners:
            break
        partners = (partners - one) & others
    offset = top_bit + others
    max_welfare[offset], max_welfare[offset + one], max_welfare[offset + two], max_welfare[offset + three] = (
        neither,
        first,
        second,
        both,
    )


@kernel
def trace_optimal_blocks(values: Floats, max_welfare: Floats, blocks: Ints) -> int:
    """Write an optimal structure to `blocks` [n], given `max_welfare` [2**(n−1)]; return its length."""
    remaining, top_bit, block_count = len(values) - 1, len(values) // 2, 0
    while remaining:
        while not remaining & top_bit:
            top_bit //= 2
        blocks[block_count] = _find_best_block(values, max_welfare, top_bit, remaining - top_bit)[0]
        remaining -= blocks[block_count]
        block_count += 1
    return block_count


@kernel
def _fill_max_allowed_welfare(ranking: Ranking, values: Floats, max_welfare: Floats) -> None:
    """`fill_max_welfare` under rules. Entries whose `ranking.partition_counts` is 0 are undefined."""
    coalitions, partition_counts = ranking.coalitions, ranking.partition_counts
    if not ranking.sparse:
        masked_values = np.full(len(values), -np.inf)
        for block in coalitions:
            masked_values[block] = values[block]
        fill_max_welfare(masked_values, max_welfare)
        return
    max_welfare[0], top_bit = 0.0, 1
    first = last = 0  # coalitions[first:last] contain the highest member of `players`, and are ≤ it
    for players in range(1, len(max_welfare)):
        if players == 2 * top_bit:
            top_bit, first = players, last
        last += int(coalitions[last] == players)
        welfare = -np.inf
        if partition_counts[players]:
            for block in coalitions[first:last]:
                if block & players == block:
                    welfare = max(welfare, values[block] + max_welfare[players - block])
        max_welfare[players] = welfare


@kernel
def _trace_allowed_blocks(ranking: Ranking, values: Floats, max_welfare: Floats, blocks: Ints) -> None:
    """`trace_optimal_blocks` under rules. The result is allowed even if every welfare is −∞."""
    coalitions, partition_counts = ranking.coalitions, ranking.partition_counts
    remaining, top_bit, block_count, position = len(values) - 1, len(values) // 2, 0, len(coalitions) - 1
    while remaining:
        while not remaining & top_bit:
            top_bit //= 2
        best_block, welfare = 0, -np.inf
        while position >= 0 and coalitions[position] >= top_bit:
            block = coalitions[position]
            if block & remaining == block and partition_counts[remaining - block]:
                candidate = values[block] + max_welfare[remaining - block]
                if not best_block or candidate > welfare:
                    best_block, welfare = block, candidate
            position -= 1
        blocks[block_count] = best_block
        remaining, block_count = remaining - best_block, block_count + 1


@kernel
def find_optimal_blocks(ranking: Ranking, tables: Floats) -> Ints:
    """The best allowed structure for each of `tables` [batch, 2**n]: its blocks [batch, n], padded with 0."""
    size = tables.shape[1]
    max_welfare, blocks = np.empty(size // 2), np.zeros((len(tables), count_table_players(size)), np.int64)
    for row in range(len(tables)):
        if len(ranking.partition_counts):
            _fill_max_allowed_welfare(ranking, tables[row], max_welfare)
            _trace_allowed_blocks(ranking, tables[row], max_welfare, blocks[row])
        else:
            fill_max_welfare(tables[row], max_welfare)
            trace_optimal_blocks(tables[row], max_welfare, blocks[row])
    return blocks
