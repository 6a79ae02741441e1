"""Allocation of queries, calls and the error probability."""

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel

MAX_PLANNED_QUERIES = 1 << 50  # upper bound of searches over the query count, far above MAX_QUERIES


@kernel
def compute_optimal_counts(shares: Floats, queries: int, minimax: bool) -> Ints:
    """Return integer counts [states] that sum to `queries` and minimize Σ p²/n (the paper's equation 9).

    With `minimax` they minimize max p/n instead. These are the Huntington–Hill and Adams apportionments. If
    `queries` is below the number of states, the largest shares get one query each.
    """
    counts = np.zeros(len(shares), np.int64)
    for state in range(len(shares)):
        counts[state] = shares[state] * max(queries - len(shares), 0)  # never above the optimum
    for _ in range(queries - counts.sum()):
        best_state, max_priority = -1, 0.0
        for state in range(len(shares)):
            count = float(counts[state])
            divisor = count if minimax else np.sqrt(count * (count + 1))
            # An unsampled state with a positive share has the highest priority.
            priority = shares[state] / divisor if count else (2 + shares[state]) * (shares[state] > 0)
            if priority > max_priority:
                best_state, max_priority = state, priority
        if best_state >= 0:
            counts[best_state] += 1
    return counts


def split_alpha(shares: Floats, counts: Ints, alpha: float) -> Floats:
    """Return the δᵢ [states] with Π(1 − δᵢ) = 1 − `alpha` that minimize DCI2's Hoeffding width.

    `shares` and `counts` must be positive. Every fixed-point iterate satisfies the constraint.
    """
    scales, log_budget = shares / np.sqrt(counts), -np.log1p(-alpha)
    alphas = np.full(len(shares), alpha / len(shares))
    for _ in range(8):
        gradient = scales * (1 - alphas) / np.sqrt(np.log(2 / alphas)) * -np.log1p(-alphas) / alphas
        alphas = -np.expm1(-log_budget * gradient / gradient.sum()).clip(max=-1e-300)
    return alphas


def allocate_increments(
    count: int, priorities: Floats, current: Floats, capacity: Floats, rng: np.random.Generator
) -> Ints:
    """Allocate `count` so that totals are proportional to `priorities`, from `current` to `capacity`."""
    is_eligible = priorities > 0
    if count <= 0 or not is_eligible.any():
        return np.zeros(len(current), np.int64)
    # The allocated total is piecewise linear in the rate, with a knot where an entry reaches a bound.
    rates = np.unique([bound[is_eligible] / priorities[is_eligible] for bound in (current, capacity)])
    added = [((rate * priorities).clip(current, capacity) - current).sum() for rate in rates]
    shares = (np.interp(count, added, rates) * priorities).clip(current, capacity) - current
    # Systematic rounding preserves the sum and is unbiased.
    cumulative_counts = np.floor(shares.cumsum().round(6) + rng.random()).clip(max=count)
    return np.asarray(np.minimum(np.diff(cumulative_counts, prepend=0), capacity - current), np.int64)
