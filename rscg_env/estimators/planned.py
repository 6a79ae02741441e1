"""DCI1, DCI2 and `kl`: intervals for μ that are valid if the counts are independent of the sampled values.

`shares` and `counts` are [states]; `totals`, the sums of X, are [states, players]. A state without a
sample adds its full range to the interval, and its midpoint to the estimate.
"""

import bisect
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.estimators.allocation import MAX_PLANNED_QUERIES, compute_optimal_counts, split_alpha
from rscg_env.estimators.inner import INNER, Ends, get_default_inner
from rscg_env.estimators.request import BoundsResult, Method, Request, compute_group_bounds, find_budget_error
from rscg_env.estimators.sampling import Sampler
from rscg_env.estimators.target import Bounds, Target

_BISECTIONS = 48


@kernel
def compute_dci1_width(shares: Floats, counts: Ints, alpha: float) -> float:
    """Return twice the paper's equation 7, plus the shares of the unsampled states."""
    unsampled_share = variance = 0.0
    for state in range(len(shares)):
        if counts[state]:
            variance += shares[state] ** 2 / counts[state]
        else:
            unsampled_share += shares[state]
    return unsampled_share + float(np.sqrt(2 * np.log(2 / alpha) * variance))


def _compute_dci1_ends(shares: Floats, counts: Ints, totals: Floats, alpha: float, inner: str) -> Ends:
    mean, margin = shares / counts @ totals, compute_dci1_width(shares, counts, alpha) / 2
    return mean - margin, mean + margin


def _compute_dci2_ends(shares: Floats, counts: Ints, totals: Floats, alpha: float, inner: str) -> Ends:
    lower, upper = INNER[inner](totals, counts[:, None], split_alpha(shares, counts, alpha)[:, None])
    return shares @ lower, shares @ upper


def _compute_dci2_width(shares: Floats, counts: Ints, alpha: float) -> float:
    lower, upper = _compute_dci2_ends(shares, counts, np.zeros((len(counts), 1)), alpha, "hoeffding")
    return float(upper[0] - lower[0])


def _compute_kl_ends(shares: Floats, counts: Ints, totals: Floats, alpha: float, inner: str) -> Ends:
    """Bisect for the ends of {m : kl(mean, m) ≤ threshold} from outside, with samples scaled to [0, 1]."""
    scale, threshold = counts.sum() * (shares / counts).max(), np.log(2 / alpha) / counts.sum()
    mean = (shares / counts @ totals / scale).clip(0, 1)
    inside, outside = np.array([mean, mean]), np.array([0 * mean, 0 * mean + 1])
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        is_inside = special.rel_entr(mean, middle) + special.rel_entr(1 - mean, 1 - middle) <= threshold
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    lower, upper = np.minimum(scale * outside, shares.sum())
    return lower, upper


def _compute_kl_width(shares: Floats, counts: Ints, alpha: float) -> float:
    """Bound the width by Pinsker's inequality."""
    return float((shares / counts).max() * np.sqrt(2 * np.log(2 / alpha) * counts.sum()))


class PlannedInterval(NamedTuple):
    """An interval computed from each state's count and total. Its functions get the sampled states only."""

    compute_ends: Callable[[Floats, Ints, Floats, float, str], Ends]
    compute_max_width: Callable[[Floats, Ints, float], float]  # the maximum over all samples
    minimax: bool = False  # whether its counts minimise the largest p/n, rather than Σ p²/n
    takes_inner: bool = False


PLANNED = {
    "dci1": PlannedInterval(_compute_dci1_ends, compute_dci1_width),
    "dci2": PlannedInterval(_compute_dci2_ends, _compute_dci2_width, takes_inner=True),
    "kl": PlannedInterval(_compute_kl_ends, _compute_kl_width, minimax=True),
}


def compute_planned_bounds(
    method: str, shares: Floats, counts: Ints, totals: Floats, alpha: float, inner: str = "hoeffding"
) -> Bounds:
    """Compute the interval `PLANNED[method]` from existing samples."""
    is_sampled = (counts > 0) & (shares > 0)
    unsampled_share = float(shares @ ~is_sampled)
    shares, counts, totals = shares[is_sampled], counts[is_sampled], totals[is_sampled]
    mean = shares / counts @ totals
    lower, upper = (
        PLANNED[method].compute_ends(shares, counts, totals, alpha, inner)
        if is_sampled.any()
        else (mean, mean)
    )
    return Bounds(mean + unsampled_share / 2, lower, upper + unsampled_share)


def make_method(name: str) -> Method:
    """Wrap `PLANNED[name]` in a `Method` that draws its own samples."""
    run = partial(compute_group_bounds, partial(_bound_mean, name))
    return Method(run, partial(_count_queries_for_width, name), _find_error, PLANNED[name].takes_inner)


def _bound_mean(name: str, sampler: Sampler, players: Ints, request: Request) -> BoundsResult:
    target, queries = request.target, request.queries
    if request.width is not None:
        queries = _count_group_queries(name, target, players, request.width, request.alpha)
    shares, binary = target.shares[:, players[0]].copy(), bool(target.binary[players[0]])
    inner = request.inner or get_default_inner(binary)
    counts = compute_optimal_counts(shares, queries, PLANNED[name].minimax)
    totals = sampler.sample_totals(counts, players, binary or inner != "hoeffding")
    return compute_planned_bounds(name, shares, counts, totals, request.alpha, inner), queries


def _count_queries_for_width(name: str, target: Target, width: float, alpha: float) -> int:
    return max(
        (_count_group_queries(name, target, group, width, alpha) for group in target.group_players()),
        default=0,
    )


def _count_group_queries(name: str, target: Target, players: Ints, width: float, alpha: float) -> int:
    shares, plan = target.shares[:, players[0]], PLANNED[name]
    shares, max_width = shares[shares > 0], target.compute_relative_width(width, players)

    def is_sufficient(queries: int) -> bool:
        return (
            plan.compute_max_width(shares, compute_optimal_counts(shares, queries, plan.minimax), alpha)
            <= max_width
        )

    return bisect.bisect_left(range(MAX_PLANNED_QUERIES), True, len(shares), key=is_sufficient)


def _find_error(request: Request) -> str | None:
    return find_budget_error(request.queries, np.count_nonzero(request.target.shares, axis=0).max())
