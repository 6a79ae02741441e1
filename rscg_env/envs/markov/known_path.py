"""The optimal query counts for an agent that knows the chain's path.

The path caps each state's queries at `max_queries` times its visits. Within those caps the plan minimizes
DCI1's width. That width is U + √(c·V), where U sums the shares p of the states without a sample, V sums
p²/n over the others, and c = 2 ln(2/alpha).
"""

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.estimators.planned import compute_dci1_width

_BISECTIONS = 20  # the remainder of the budget is then allocated greedily
_MAX_QUERIES_PER_SHARE = 1e15


@kernel
def find_optimal_plan(
    shares: Floats, spent: Ints, caps: Ints, queries: int, alpha: float, plan: Ints
) -> float:
    """Write the optimal final counts from `spent` to `caps` to `plan`, all [states]. Returns its width, ≤ 1.

    The combinatorial choice is which states to omit. Linearizing the square root makes it separable over
    states. It is linearized at the incumbent plan, and at half its root, which omits large states with very
    few queries. This local search can miss the optimum if the interval is nearly the full range.
    """
    counts, scale = np.empty_like(plan), 2 * np.log(2 / alpha)
    best_width, root, failures = np.inf, 1.0, 0
    while failures < 2:
        _fill_budget(shares, spent, caps, queries, scale / (2 * root) * 2**failures, counts)
        width = compute_dci1_width(shares, counts, alpha)
        if width >= best_width:
            failures += 1
            continue
        best_width, root, failures = width, width, 0
        for state in range(len(shares)):
            plan[state] = counts[state]
            root -= shares[state] * (counts[state] == 0)
        root = max(root, 1e-9)
    return min(best_width, 1.0)


@kernel
def _fill_budget(shares: Floats, spent: Ints, caps: Ints, queries: int, slope: float, counts: Ints) -> None:
    """Set `counts` to minimise U + slope·V, by bisection on the queries per unit of share."""
    low, high = 1e-3, _MAX_QUERIES_PER_SHARE
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        fits = _fill_counts(middle, shares, spent, caps, slope, counts) <= queries
        low, high = (middle, high) if fits else (low, middle)
    for _ in range(queries - _fill_counts(low, shares, spent, caps, slope, counts)):
        best_state, max_gain = -1, 0.0
        for state in range(len(shares)):
            share, count = shares[state], counts[state]
            gain = slope * share**2 / (count * (count + 1.0)) if count else share - slope * share**2
            if gain > max_gain and count < caps[state]:
                best_state, max_gain = state, gain
        if best_state < 0:
            break
        counts[best_state] += 1


@kernel
def _fill_counts(rate: float, shares: Floats, spent: Ints, caps: Ints, slope: float, counts: Ints) -> int:
    """Set `counts` to about `rate`·p, or to 0 where omitting the state costs less. Returns their sum."""
    total = 0
    for state in range(len(shares)):
        share = shares[state]
        rounded = int(np.sqrt((rate * share) ** 2 + 0.25) + 0.5)  # the n that minimises p²/n + n/rate²
        count = min(max(rounded, spent[state]), caps[state])
        if count and not spent[state] and slope * (share**2 / count + count / rate**2) >= share:
            count = 0
        counts[state] = count
        total += count
    return total
