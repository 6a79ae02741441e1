"""Symmetric players, who can be swapped without changing the game.

Structures that differ only by such swaps form an orbit, and are equally stable. The search solves one per
orbit, and this module counts, lists and samples the others. The search renumbers the players so that
symmetric ones are adjacent; `representatives` [n] gives the lowest player of each one's symmetry class.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.coalitions import build_additive_table, count_table_players, fill_sums
from rscg_env.solvers.programs import LEAST, Criterion

_ORBIT_BATCH_SIZE = 1 << 14
_SYMMETRY_TOLERANCE = 1 / 8  # in resolutions, since an orbit spans several swaps


class Signatures(NamedTuple):
    """Tables over coalitions, [2**n]."""

    codes: Ints  # equal for coalitions that differ only by swaps; the bitmask itself without symmetry
    permutation_counts: Ints  # the permutations of a coalition's members within their symmetry classes


@kernel
def find_symmetric_players(
    values: Floats, counts: Floats, criterion: Criterion, budgets: Floats, resolution: float
) -> Ints:
    """The lowest player symmetric to each, [n]. Differences far below `resolution` are ignored.

    Under the floor "alone", symmetric players may differ by a constant in all their coalitions. A swap must
    preserve which `budgets` are feasible, since a difference below `resolution` can decide that.
    """
    concept, _, singleton_floors, allowed, _ = criterion
    representatives, tolerance = np.arange(count_table_players(len(values))), _SYMMETRY_TOLERANCE * resolution
    for player in range(len(representatives)):
        for other in range(player):
            offset = values[1 << player] - values[1 << other]
            is_symmetric = representatives[other] == other and (singleton_floors or offset == 0)
            subset, pair = 0, 1 << player | 1 << other
            while is_symmetric and subset < len(values):
                first, second = subset + (1 << player), subset + (1 << other)
                is_symmetric = (
                    allowed[first] == allowed[second]
                    and (budgets[first] > -np.inf) == (budgets[second] > -np.inf)
                    and (concept == LEAST or counts[first] == counts[second])
                    and not (allowed[first] and abs(values[first] - values[second] - offset) > tolerance)
                )
                subset = (subset | pair) + 1 & ~pair  # the next subset without either player
            if is_symmetric:
                representatives[player] = other
                break
    return representatives


@kernel
def build_signatures(representatives: Ints) -> Signatures:
    codes, permutation_counts = (
        np.empty(1 << len(representatives), np.int64),
        np.ones(1 << len(representatives), np.int64),
    )
    fill_sums(1 << representatives, codes)
    for player in range(len(representatives)):
        for coalition in range(1 << player):
            permutation_counts[(1 << player) + coalition] = permutation_counts[coalition] * (
                1 + (codes[coalition] >> representatives[player])
            )
    return Signatures(codes, permutation_counts)


@kernel
def get_next_partners(partners: int, others: int, codes: Ints) -> int:
    """The next lower subset of `others` with the highest players of each class, or −1 after the last."""
    lowest_bit = partners & -partners
    return partners - lowest_bit + (others & codes[lowest_bit] - 1) if partners else -1


@kernel
def count_orbit(blocks: Ints, n_blocks: int, codes: Ints, permutation_counts: Ints) -> int:
    """The size of this structure's orbit. Blocks with equal codes must be adjacent."""
    stabilizer_size = run_length = 1
    for index in range(n_blocks):
        run_length = run_length + 1 if index and codes[blocks[index]] == codes[blocks[index - 1]] else 1
        stabilizer_size *= run_length * permutation_counts[blocks[index]]
    return int(permutation_counts[-1] // stabilizer_size)


def expand_orbits(blocks: Ints, representatives: Ints) -> Iterator[Ints]:
    """Every structure in the orbits of `blocks` [orbits, n], in batches [structures, n].

    Each symmetric player is removed, then inserted into every block with a vacancy for its class.
    """
    players = np.flatnonzero(np.bincount(representatives)[representatives] > 1)
    class_masks = [
        int((1 << np.flatnonzero(representatives == representatives[player])).sum()) for player in players
    ]
    codes, movable = build_additive_table(1 << representatives), int((1 << players).sum())
    pending = [(0, blocks & ~movable, blocks & movable)]
    while pending:
        step, assigned, vacancies = pending.pop()
        if step == len(players):
            yield assigned
            continue
        fits = vacancies & class_masks[step] > 0
        # Of empty blocks with equal codes, only the first may be used: the others give duplicates.
        empty = np.where(assigned == 0, codes[vacancies], 0)
        fits[:, 1:] &= (empty[:, 1:] == 0) | (empty[:, 1:] != empty[:, :-1])
        rows, columns = np.nonzero(fits)
        for first in range(0, len(rows), _ORBIT_BATCH_SIZE):
            row, index = rows[first : first + _ORBIT_BATCH_SIZE], columns[first : first + _ORBIT_BATCH_SIZE]
            next_assigned, next_vacancies, cells = assigned[row], vacancies[row], (np.arange(len(row)), index)
            vacant = next_vacancies[cells] & class_masks[step]
            next_assigned[cells] += 1 << players[step]
            next_vacancies[cells] -= vacant & -vacant
            pending.append((step + 1, next_assigned, next_vacancies))


def sample_orbit(blocks: Ints, representatives: Ints, rng: np.random.Generator) -> Ints:
    """A uniform sample [n] from the orbit of `blocks` [n]."""
    return np.asarray(
        build_additive_table(1 << np.lexsort((rng.random(len(representatives)), representatives)))[blocks]
    )
