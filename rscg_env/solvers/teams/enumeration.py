"""Enumerate the feasible teams of highest profit, by branch and bound."""

import heapq
from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import summing_kernel
from rscg_env.solvers.teams.constraints import TeamConstraints, count_extra_components


class Problem(NamedTuple):
    """A set partitioning problem. Every player is assigned, so only the synergies between units matter.

    Units of one *kind* are interchangeable. Teams are enumerated by kind, which removes the symmetric
    solutions of a game such as `factions`.
    """

    constraints: TeamConstraints
    synergies: Floats  # [units, units]
    kinds: Ints  # [units]
    supply: Ints  # [kinds]: the number of units of each kind


class Enumeration(NamedTuple):
    teams: Ints  # [teams, max_size]: the kinds of each team's units, equal ones adjacent, padded with -1
    profits: Floats  # [teams], descending: each team's value less its members' prices
    threshold: float  # no omitted team has a higher profit; infinite if the budget ran out
    operation_count: int


def sum_best_partners(shares: Floats, max_size: int) -> Floats:
    """Return the largest sum of at most 0, 1, ... `max_size` - 1 entries in each row of `shares`."""
    padded = np.concatenate([np.maximum(shares, 0), np.zeros((*shares.shape[:-1], max_size))], axis=-1)
    descending = -np.sort(-padded, axis=-1)[..., :max_size]
    return np.asarray(descending.cumsum(axis=-1) - descending)


def enumerate_teams(
    problem: Problem, prices: Floats, threshold: float, capacity: int, operation_budget: int
) -> Enumeration:
    """Return up to `capacity` teams of highest profit above `threshold`, at `prices` [kinds]."""
    constraints, synergies, kinds, _ = problem
    order = np.argsort(kinds, kind="stable")
    # Two allocations of each pair's synergy: in equal shares, and all to the unit that comes first.
    indices = np.argsort(order)
    shares = np.stack([synergies / 2, synergies * (indices[:, None] < indices)])
    partner_bounds = sum_best_partners(shares, constraints.max_size).transpose(2, 1, 0).copy()
    adjacency = constraints.compute_unit_adjacency()
    teams, profits, threshold, operation_count = _search_teams(
        problem, order, adjacency, partner_bounds, prices[kinds], threshold, capacity, operation_budget
    )
    descending = np.argsort(-profits, kind="stable")
    return Enumeration(teams[descending], profits[descending], threshold, operation_count)


@summing_kernel
def _search_teams(
    problem: Problem,
    order: Ints,
    adjacency: Bools,
    partner_bounds: Floats,
    prices: Floats,
    threshold: float,
    capacity: int,
    operation_budget: int,
) -> tuple[Ints, Floats, float, int]:
    """Grow teams depth first, by one adjacent unit at a time, and prune where none can exceed `threshold`.

    At each depth, `candidates` are the units that may still join, and `gains` their marginal profits. A
    visited candidate is excluded from its later siblings, so no team is visited twice.
    `partner_bounds[r, u]` [2] bounds what unit u gets from r more partners, under each allocation.
    """
    constraints, synergies, kinds, _ = problem
    n_units, depth_count = len(kinds), constraints.max_size + 1
    candidates, gains = np.zeros((depth_count, n_units), np.int64), np.zeros((depth_count, n_units))
    adjacent = np.ones((depth_count, n_units), np.bool_)
    counts, indices, sizes = (
        np.zeros(depth_count, np.int64),
        np.zeros(depth_count, np.int64),
        np.zeros(depth_count, np.int64),
    )
    values = np.zeros(depth_count)
    max_unit_size = 1
    for index in range(n_units):
        candidates[0, index], gains[0, index] = order[index], -prices[order[index]]
        max_unit_size = max(max_unit_size, constraints.unit_sizes[index])
    counts[0], indices[0] = n_units, -1
    teams, profits = np.empty((capacity, constraints.max_size), np.int64), np.empty(capacity)
    min_heap = [(0.0, 0) for _ in range(0)]
    membership, queue = np.zeros(n_units, np.int64), np.empty(len(constraints.player_units), np.int64)

    depth = operation_count = 0
    while depth >= 0:
        if operation_count > operation_budget:
            threshold = np.inf
            break
        indices[depth] += 1
        index = indices[depth]
        if index == counts[depth]:
            depth -= 1
            continue
        unit = candidates[depth, index]
        is_duplicate = index > 0 and kinds[candidates[depth, index - 1]] == kinds[unit]
        if is_duplicate or not adjacent[depth, index]:
            continue
        size, value = sizes[depth] + constraints.unit_sizes[unit], values[depth] + gains[depth, index]

        if size >= constraints.min_size and value > threshold:
            is_connected = True
            if constraints.has_graph and max_unit_size > 1:  # the players of one unit need not be adjacent
                membership[:] = 0
                for level in range(depth + 1):
                    membership[candidates[level, indices[level]]] = 1
                is_connected = count_extra_components(constraints, membership, 1, queue) == 0
            if is_connected:
                row = heapq.heappop(min_heap)[1] if len(min_heap) == capacity else len(min_heap)
                heapq.heappush(min_heap, (value, row))
                profits[row] = value
                for level in range(constraints.max_size):
                    teams[row, level] = kinds[candidates[level, indices[level]]] if level <= depth else -1
                if len(min_heap) == capacity:
                    threshold = min_heap[0][0]
                operation_count += n_units

        free_size = constraints.max_size - size
        if free_size == 0:
            continue
        count, max_gain, positive_total = 0, -np.inf, 0.0
        for position in range(0 if constraints.has_graph else index + 1, counts[depth]):
            other = candidates[depth, position]
            is_visited = position <= index and adjacent[depth, position]
            if is_visited or constraints.unit_sizes[other] > free_size or constraints.apart[unit, other]:
                continue
            gain = gains[depth, position] + synergies[unit, other]
            candidates[depth + 1, count], gains[depth + 1, count] = other, gain
            if constraints.has_graph:
                adjacent[depth + 1, count] = adjacency[unit, other] or (
                    depth > 0 and adjacent[depth, position]
                )
            max_gain = max(max_gain, gain + partner_bounds[free_size - 1, other, 0])
            positive_total += max(gain + partner_bounds[free_size - 1, other, 1], 0.0)
            count += 1
        operation_count += 8 + (counts[depth] if constraints.has_graph else counts[depth] - index)
        required_count = max(1, (constraints.min_size - size + max_unit_size - 1) // max_unit_size)
        if (
            count >= required_count
            and value + min(max_gain * (free_size if max_gain > 0 else required_count), positive_total)
            > threshold
        ):
            depth += 1
            counts[depth], indices[depth], sizes[depth], values[depth] = count, -1, size, value
    return teams[: len(min_heap)], profits[: len(min_heap)], threshold, operation_count
