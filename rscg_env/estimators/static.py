"""SCI, the paper's static interval: every state is queried at the same random coalition."""

import math

import numpy as np

from rscg_env.arrays import Floats
from rscg_env.estimators.allocation import MAX_PLANNED_QUERIES
from rscg_env.estimators.inner import compute_hoeffding_interval
from rscg_env.estimators.request import BoundsResult, Method, Request, find_budget_error
from rscg_env.estimators.sampling import Sampler
from rscg_env.estimators.target import Bounds, Target
from rscg_env.games.table import TableGame


def _compute_long_run_range(target: Target) -> tuple[Floats, Floats]:
    """Return the minimum and the range width, both [n], of the paper's Z: a long-run marginal."""
    if not all(isinstance(stage, TableGame) for stage in target.game.stages):
        return target.base, target.span
    low, high, _ = TableGame(target.game.table()).compute_marginal_ranges()
    return low, high - low


def _compute_bounds(sampler: Sampler, request: Request) -> BoundsResult:
    game = request.target.game
    weights, stages = zip(*game.get_weighted_stages(), strict=True)
    order_count, totals = request.queries // len(stages), np.zeros(game.n_players)
    for stage_marginals, _ in sampler.iter_marginals(list(stages), np.arange(game.n_players), order_count):
        totals += weights @ np.array([marginals.sum(axis=0) for marginals in stage_marginals])
    low, range_width = _compute_long_run_range(request.target)
    mean, margin = (
        totals / order_count,
        range_width * compute_hoeffding_interval(0, order_count, request.alpha)[1],
    )
    bounds = Bounds(mean, mean - margin, mean + margin)
    return bounds.clip_to_range(low, low + range_width) if request.clip else bounds, order_count * len(stages)


def _count_queries_for_width(target: Target, width: float, alpha: float) -> int:
    """The paper's Proposition 2."""
    ratio = min(float(_compute_long_run_range(target)[1].max()) / width, MAX_PLANNED_QUERIES)
    return max(math.ceil(2 * math.log(2 / alpha) * ratio**2), 1) * len(target.game.get_weighted_stages())


def _find_error(request: Request) -> str | None:
    return find_budget_error(request.queries, len(request.target.game.get_weighted_stages()))


METHOD = Method(_compute_bounds, _count_queries_for_width, _find_error)
