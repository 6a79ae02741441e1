"""Power under a single rule, by dynamic programming over the deficit: the weight still needed to win.

If every other voter joins with probability p, a voter is pivotal with a probability that is a polynomial
in p. Its value at ½ is the Banzhaf index, and its integral over [0, 1] is the Shapley value (Owen, 1972),
which Gauss–Legendre quadrature gives exactly. The two methods differ in how they leave each voter out.
"""

import math
from functools import cache

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.limits import MAX_VOTING_QUOTA
from rscg_env.progress import ProgressCallback

_SUBNORMAL = 1e-305  # below 2**-999, the least index of 1,000 voters; subnormal arithmetic is slow
_NEGLIGIBLE_PROBABILITY = 1e-25  # all such terms together are below the rounding error of 1
_ROUNDING = 1e-14  # the error of deconvolution for a power of 0
_CELLS_PER_PASS = 1 << 16
_STEPS_PER_CALL = 1 << 27  # Ctrl-C is handled between calls
_CACHED_QUOTA, _UNCACHED_COST = 1 << 20, 4  # longer rows leave the cache, and a step costs more


def reduce_rule(weights: Ints, quota: int) -> tuple[Ints, int]:
    """The same rule in the smallest numbers: no weight above the quota, and no common factor."""
    factor = int(np.gcd.reduce(weights[weights < quota])) or quota
    quota = -(-quota // factor)
    return np.minimum(-(-weights // factor), quota), quota


def estimate_recursion_cost(weights: Ints, quota: int, nodes: int) -> float:
    steps = nodes * quota * (len(weights) + len(set(weights.tolist())))
    return math.inf if quota > MAX_VOTING_QUOTA else steps * (_UNCACHED_COST if quota > _CACHED_QUOTA else 1)


def solve_by_recursion(weights: Ints, quota: int, nodes: int, report_progress: ProgressCallback) -> Floats:
    """Convolve half of the voters and recurse on the others. Terms are only added, so nothing cancels."""
    probabilities, node_weights = _compute_quadrature(nodes)
    distinct, inverse, repeats = np.unique(weights, return_inverse=True, return_counts=True)
    power, batch_size = np.zeros(len(distinct)), max(1, _CELLS_PER_PASS // quota)
    for first in range(0, nodes, batch_size):
        batch = probabilities[first : first + batch_size]
        deficits = _add_voters(
            _initialize_deficits(len(batch), quota), batch, distinct.repeat(repeats - 1), int(distinct.sum())
        )
        pivots = np.array(_compute_pivot_probabilities(deficits, batch, distinct))
        power += pivots @ node_weights[first : first + batch_size]
        report_progress((first + len(batch)) / nodes)
    return power[inverse]


def estimate_deconvolution_cost(weights: Ints, quota: int, nodes: int) -> float:
    length = max(quota, int(weights.sum()) - quota + 1)
    if length > 2 * MAX_VOTING_QUOTA:
        return math.inf
    votes = np.sort(weights).cumsum().clip(max=length).sum()
    return float((nodes + 1) // 2 * (votes + 2 * length * (8 + (1 / np.unique(weights[weights > 0])).sum())))


def solve_by_deconvolution(
    weights: Ints, quota: int, nodes: int, report_progress: ProgressCallback
) -> Floats:
    """Convolve all voters once, then deconvolve each voter, which takes only quota / weight steps.

    Deconvolution is stable for p ≤ ½. A larger p is the same problem for the non-members with the blocking
    quota, so one distribution serves two nodes. Errors are absolute, below about 1e-13.
    """
    probabilities, node_weights = _compute_quadrature(nodes)
    distinct, inverse = np.unique(weights, return_inverse=True)
    blocking, power = int(weights.sum()) - quota + 1, np.zeros(len(distinct))
    half = (nodes + 1) // 2
    for node in range(half):
        p = probabilities[node]
        quotas = [threshold for threshold in (quota, blocking) if _can_be_pivotal(weights, p, threshold)]
        length = max(quotas, default=1)
        initial = _initialize_deficits(1, length)
        deficits = _add_voters(initial, np.array([p]), np.sort(weights), length, _NEGLIGIBLE_PROBABILITY)
        cdf = deficits[0, ::-1].cumsum()
        pivots = sum(_deconvolve_voters(cdf, p, distinct, threshold) for threshold in quotas)
        power += pivots * node_weights[node] / (2 if 2 * node + 1 == nodes else 1)
        report_progress((node + 1) / half)
    return np.where(power > _ROUNDING, power, 0.0)[inverse]


def _can_be_pivotal(weights: Ints, join_probability: float, quota: int) -> bool:
    """False if, by Chernoff's bound, the probability of reaching `quota` is negligible."""
    tilts = np.geomspace(1e-3, 50, 40) / weights.max()
    exponents = np.log1p(join_probability * np.expm1(np.outer(tilts, weights))).sum(axis=1) - tilts * quota
    # After a pivotal voter joins, the total reaches `quota`.
    return bool(exponents.min() > math.log(join_probability * _ROUNDING / 10))


@cache
def _compute_quadrature(nodes: int) -> tuple[Floats, Floats]:
    points, weights = np.polynomial.legendre.leggauss(nodes)
    return (points + 1) / 2, weights / 2


def _initialize_deficits(nodes: int, quota: int) -> Floats:
    deficits = np.zeros((nodes, quota))
    deficits[:, -1] = 1.0
    return deficits


def _compute_pivot_probabilities(deficits: Floats, probabilities: Floats, weights: Ints) -> list[Floats]:
    """The pivot probability [nodes] of each of `weights`, given `deficits` after all other voters."""
    if len(weights) == 1:
        return [deficits[:, : weights[0]].sum(axis=1)]
    light, heavy = weights[: len(weights) // 2], weights[len(weights) // 2 :]
    return [
        pivotal
        for pending, voting in ((light, heavy), (heavy, light))
        for pivotal in _compute_pivot_probabilities(
            _add_voters(deficits, probabilities, voting, int(pending.sum())), probabilities, pending
        )
    ]


def _add_voters(
    deficits: Floats, probabilities: Floats, weights: Ints, pending: int, negligible: float = _SUBNORMAL
) -> Floats:
    """`_convolve_voters`, in calls that are short enough to interrupt."""
    per_call = max(16, _STEPS_PER_CALL // max(deficits.size, 1))
    while len(weights) > per_call:
        batch_weights, weights = weights[:per_call], weights[per_call:]
        deficits = _convolve_voters(
            deficits, probabilities, batch_weights, pending + int(weights.sum()), negligible
        )
    return _convolve_voters(deficits, probabilities, weights, pending, negligible)


@kernel
def _deconvolve_voters(cdf: Floats, p: float, weights: Ints, quota: int) -> Floats:
    """The pivot probability of each of `weights`, from the distribution function `cdf` of the total vote.

    The total is x if the others cast x and the voter stays out, or if they cast x − weight and the voter
    joins. That is solved for the others, one window of totals at a time, from the lowest up to `quota`.
    """
    pivots = np.zeros(len(weights))
    for voter, weight in enumerate(weights):
        if weight:
            others = below = 0.0
            for top in range((quota - 1) % weight, quota, weight):
                others = (cdf[top] - below - p * others) / (1 - p)
                below = cdf[top]
            pivots[voter] = others
    return pivots


@kernel
def _convolve_voters(
    deficits: Floats, probabilities: Floats, weights: Ints, pending: int, negligible: float
) -> Floats:
    """Add the voters `weights`. `deficits[node, d]` is the probability of a deficit of d + 1.

    Deficits above `pending`, the total weight of the voters still to be added afterwards, are dropped.
    """
    result = np.zeros((len(deficits), min(deficits.shape[1], pending)))
    before, after = np.empty(deficits.shape[1]), np.empty(deficits.shape[1])
    for node in range(len(deficits)):
        p, max_deficit = probabilities[node], pending + weights.sum()
        low, high = 0, deficits.shape[1]  # entries outside low:high are zero, whatever the buffers hold
        _scale_into(deficits[node], before, 1.0, negligible)
        for weight in weights:
            while low < high and before[low] == 0:
                low += 1
            while low < high and before[high - 1] == 0:
                high -= 1
            max_deficit -= weight
            start, stop = max(low - weight, 0), max(min(high, max_deficit), 0)
            # Below `low` a deficit comes only from joining, and from `overlap_end` up only from staying out.
            overlap_end = max(high - weight, low)
            after[start:low] = 0.0
            _scale_into(before[start + weight : high], after[start : min(low, stop)], p, negligible)
            _mix_into(before[low:overlap_end], before[low + weight : high], after[low:stop], p, negligible)
            _scale_into(before[overlap_end:high], after[overlap_end:stop], 1 - p, negligible)
            before, after, low, high = after, before, start, stop
        _scale_into(before[low:high], result[node, low:high], 1.0, negligible)
    return result


@kernel
def _scale_into(source: Floats, target: Floats, factor: float, negligible: float) -> None:
    for index in range(min(len(source), len(target))):
        target[index] = factor * source[index] if source[index] > negligible else 0.0


@kernel
def _mix_into(stayed: Floats, joined: Floats, target: Floats, p: float, negligible: float) -> None:
    for index in range(min(len(stayed), len(target))):
        probability = (1 - p) * stayed[index] + p * joined[index]
        target[index] = probability if probability > negligible else 0.0
