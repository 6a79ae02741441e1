"""Power by meeting in the middle, which takes about 2^(n/2) steps however large the weights are.

The coalitions of each half of the voters are listed. Those that agree in size and in every rule but the
finest form a class, sorted by that finest rule. For two classes, one sweep then counts the winning pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.coalitions import build_additive_table
from rscg_env.progress import ProgressCallback
from rscg_env.solvers.voting.swings import SwingProblem

MAX_MEET_IN_MIDDLE_VOTERS = 44  # each half then lists 4 million coalitions
_SORTING_COST, _CALL_COST = 300, 20_000  # in steps, for each coalition and for each class


class _Half(NamedTuple):
    coalitions: Ints  # bitmasks, class by class
    weights: Ints  # their weights under the finest rule, ascending within a class
    starts: Ints  # [classes + 1]
    sums: Ints  # [classes, rules]: the size, then the weights under the other rules


def estimate_meet_in_middle_cost(problem: SwingProblem) -> float:
    n = len(problem.steps)
    if n > MAX_MEET_IN_MIDDLE_VOTERS:
        return math.inf
    coalitions, totals = 2.0 ** ((n + 1) // 2), np.sort(problem.rows[~problem.is_size_rule].sum(axis=1))
    sizes = (n / 2 + 1) * (n / 2 + 1 if problem.steps.max() > 1 else 1)
    classes = min(coalitions, sizes * math.prod(total / 2 + 1 for total in totals[:-1].tolist()))
    return coalitions * (_SORTING_COST + 8 * classes) + _CALL_COST * (classes + n)


def solve_by_meet_in_middle(problem: SwingProblem, report_progress: ProgressCallback) -> Floats:
    """The solution of `problem`, [n_queried]."""
    n, finest = len(problem.steps), int(problem.rows.sum(axis=1).argmax())
    coarse = np.vstack([problem.steps, np.delete(problem.rows, finest, axis=0)])
    coarse_thresholds = np.append(0, np.delete(problem.thresholds, finest))
    voters = [np.arange(0, n, 2), np.arange(1, n, 2)]
    halves = [_enumerate_half(problem.rows[finest, selection], coarse[:, selection]) for selection in voters]
    probabilities, power = np.concatenate([[0.0], problem.probabilities, [0.0]]), np.zeros(n)
    for side, (half, other_half) in enumerate((halves, halves[::-1])):
        # For each coalition of this half, its wins weighted as if a member had just joined, and as they are.
        joined, stayed = np.zeros((2, len(half.weights)))
        for index, sums in enumerate(half.sums):
            selection = slice(half.starts[index], half.starts[index + 1])
            wins = _count_wins(
                half.weights[selection],
                problem.thresholds[finest],
                coarse_thresholds - sums,
                probabilities[sums[0] :],
                *other_half[1:],
            )
            joined[half.coalitions[selection]], stayed[half.coalitions[selection]] = wins
            report_progress((side + selection.stop / len(joined)) / 2)
        for bit, voter in enumerate(voters[side]):
            power[voter] = (
                joined.reshape(-1, 2, 1 << bit)[:, 1] - stayed.reshape(-1, 2, 1 << bit)[:, 0]
            ).sum()
    return power[: problem.n_queried]


def _enumerate_half(weights: Ints, coarse: Ints) -> _Half:
    totals = build_additive_table(weights)
    sums = np.array([build_additive_table(row.copy()) for row in coarse])
    order = totals.argsort()
    for row in sums:  # NumPy sorts short integers by radix, several times faster than `lexsort`
        order = order[row.astype(np.min_scalar_type(row[-1]))[order].argsort(kind="stable")]
    sums = sums[:, order]
    starts = np.flatnonzero(np.concatenate([[True], (sums[:, 1:] != sums[:, :-1]).any(axis=0), [True]]))
    return _Half(order, totals[order], starts, sums[:, starts[:-1]].T.copy())


@kernel
def _count_wins(
    weights: Ints,
    quota: int,
    coarse_thresholds: Ints,
    probabilities: Floats,
    other_weights: Ints,
    starts: Ints,
    sums: Ints,
) -> tuple[Floats, Floats]:
    """For each of the ascending `weights`, the other half's coalitions that it wins with.

    One of size s counts `probabilities[s]` in the first array, and `probabilities[s + 1]` in the second.
    """
    joined, stayed = np.zeros(len(weights)), np.zeros(len(weights))
    for group in range(len(sums)):
        meets_thresholds = True
        for rule in range(len(coarse_thresholds)):
            meets_thresholds &= sums[group, rule] >= coarse_thresholds[rule]
        if meets_thresholds:
            start, stop, size = starts[group], starts[group + 1], sums[group, 0]
            lightest = stop
            for index in range(len(weights)):
                while lightest > start and other_weights[lightest - 1] >= quota - weights[index]:
                    lightest -= 1
                joined[index] += (stop - lightest) * probabilities[size]
                stayed[index] += (stop - lightest) * probabilities[size + 1]
    return joined, stayed
