"""A validated request for intervals, and the interface of an interval method."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Ints
from rscg_env.estimators.sampling import Sampler
from rscg_env.estimators.target import Bounds, Target

BoundsResult = tuple[Bounds, int]  # the bounds, and the maximum number of queries of any player


class Request(NamedTuple):
    """`alpha` is each interval's error probability δ. With a `width`, `queries` is its worst-case cost."""

    target: Target
    queries: int
    width: float | None
    alpha: float
    inner: str | None
    clip: bool


class Method(NamedTuple):
    """An entry of `methods.METHODS`."""

    # Computes every player's interval, in payoff units.
    run: Callable[[Sampler, Request], BoundsResult]
    # The worst-case queries for a width and an alpha. None if the method requires a fixed budget.
    count_queries_for_width: Callable[[Target, float, float], int] | None = None
    # The error message for an unsupported request, to follow the method's name. None if it is supported.
    find_error: Callable[[Request], str | None] = lambda request: None
    takes_inner: bool = False


def compute_group_bounds(
    bound_mean: Callable[[Sampler, Ints, Request], BoundsResult], sampler: Sampler, request: Request
) -> BoundsResult:
    """Call `bound_mean`, which bounds μ for one group of players, on every group, and convert to payoffs."""
    target = request.target
    payoff_bounds, max_queries = np.tile(target.base, (3, 1)), 0
    for players in target.group_players():
        bounds, query_count = bound_mean(sampler, players, request)
        payoff_bounds[:, players] = target.convert_to_payoffs(
            bounds.clip_to_range() if request.clip else bounds, players
        )
        max_queries = max(max_queries, query_count)
    return Bounds(*payoff_bounds), max_queries


def find_budget_error(queries: int, n_states: int) -> str | None:
    """Return an error message if `queries` is too small to query each of `n_states` states."""
    if queries >= n_states:
        return None
    return (
        f"needs at least {n_states} queries, one per state, got {queries=}: the budget is too small. "
        "'auto' works with any budget"
    )


def validate_width(width: object) -> float:
    return checks.validate_real("width", width, 0, math.inf, "()")
