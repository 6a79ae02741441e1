"""Power under several rules with small weights, by counting coalitions by size and weight deficit."""

import math
from collections.abc import Iterator

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.limits import MAX_VOTING_QUOTA
from rscg_env.progress import ProgressCallback
from rscg_env.solvers.voting.swings import SwingProblem

_CELL_COST, _CALL_COST = 3, 10_000  # in steps, for each axis


def estimate_counting_cost(problem: SwingProblem) -> float:
    shape, n = _get_count_shape(problem), len(problem.steps)
    if math.prod(shape) > MAX_VOTING_QUOTA:
        return math.inf
    distinct_count = len(np.unique(problem.rows[:, : problem.n_queried].T, axis=0))
    return (
        (n + distinct_count * math.log2(distinct_count))
        * len(shape)
        * (_CELL_COST * math.prod(shape) + _CALL_COST)
    )


def solve_by_counting(problem: SwingProblem, report_progress: ProgressCallback) -> Floats:
    """The solution of `problem`, [n_queried]."""
    voters = np.vstack([problem.steps, problem.rows[~problem.is_size_rule]]).T  # a step, then the weights
    distinct, inverse, repeats = np.unique(
        voters[: problem.n_queried], axis=0, return_inverse=True, return_counts=True
    )
    counts = np.zeros(
        _get_count_shape(problem)
    )  # [size, deficit under the first rule, under the second, ...]
    counts[0, *problem.thresholds[~problem.is_size_rule]] = 1.0
    counts = _add_voters(
        counts, np.vstack([distinct.repeat(repeats - 1, axis=0), voters[problem.n_queried :]])
    )
    min_size, power = problem.thresholds[problem.is_size_rule].max(initial=0), []
    for (_, *weights), other_counts in zip(distinct, _iter_leave_one_out(counts, distinct), strict=True):
        swing_counts = (
            other_counts[:, *(slice(weight + 1) for weight in weights)].reshape(len(other_counts), -1).copy()
        )
        swing_counts[min_size:, 0] = 0.0  # these already win
        swing_counts[: max(min_size - 1, 0)] = 0.0  # these are too small even with the voter
        power.append(swing_counts.sum(axis=1) @ problem.probabilities)
        report_progress(len(power) / len(distinct))
    return np.array(power)[inverse]


def _get_count_shape(problem: SwingProblem) -> tuple[int, ...]:
    return (len(problem.probabilities), *(problem.thresholds[~problem.is_size_rule] + 1).tolist())


def _iter_leave_one_out(counts: Floats, voters: Ints) -> Iterator[Floats]:
    """For each of `voters` in turn, the counts after all the others."""
    if len(voters) == 1:
        yield counts
        return
    first, second = np.array_split(voters, 2)
    yield from _iter_leave_one_out(_add_voters(counts, second), first)
    yield from _iter_leave_one_out(_add_voters(counts, first), second)


def _add_voters(counts: Floats, voters: Ints) -> Floats:
    """Add the coalitions that `voters` [voters, 1 + rules] may join. A deficit is clipped at 0."""
    counts = counts.copy()
    for step, *weights in voters.tolist():
        joined = counts[:-step]
        for axis, weight in enumerate(weights, 1):
            before = np.moveaxis(joined, axis, 0)
            after = before[weight:].copy(order="K")
            after[0] += before[:weight].sum(axis=0)
            joined = np.moveaxis(after, 0, axis)
        counts[step:, *map(slice, joined.shape[1:])] += joined
    return counts
