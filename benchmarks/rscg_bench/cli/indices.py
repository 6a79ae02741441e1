"""The results of `rscg shapley`, as serializable values keyed by player name."""

import math
import sys
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import TypedDict

from rscg_bench.cli.formatting import map_names_to_values
from rscg_env.arrays import Floats
from rscg_env.games.base import Game
from rscg_env.games.markov import MarkovGame
from rscg_env.limits import TooLarge
from rscg_env.solvers.owen import owen
from rscg_env.solvers.shapley import Index, compute_exact_index, normalize_banzhaf, state_payments
lazy from rscg_env.estimators.intervals import shapley_intervals

type Amounts = dict[str, float]


class SamplingOptions(TypedDict, total=False):
    queries: int | None
    width: float | None
    method: str
    confidence: float
    seed: int


class UnsettledRanks(TypedDict):
    ranks: tuple[int, int]  # the first and the last, counted from 1
    players: list[str]


class IndexResult(TypedDict, total=False):
    """In a cost game, amounts are positive payments."""

    shapley: Amounts
    banzhaf: Amounts
    normalized: Amounts
    method: str
    lower: Amounts
    upper: Amounts
    queries: int
    confidence: float
    sampled_because: str
    unsettled: list[UnsettledRanks]
    blocs: list[list[str]]
    owen: Amounts | None
    no_owen_because: str
    state_weights: Amounts
    state_payments: dict[str, Amounts]


def compute_indices(
    game: Game | MarkovGame, blocs: list[list[str]], index: Index, sample: bool, options: SamplingOptions
) -> IndexResult:
    """Compute `index` exactly, unless `sample` is set or `game` is too large. `blocs` adds Owen values."""
    result = _compute_owen(game, blocs) if blocs else IndexResult()
    sampling_reason = "intervals were asked for" if sample else None
    if not sample:
        try:
            result |= _compute_exact(game, index)
        except TooLarge as error:
            sampling_reason = str(error).removesuffix(". Round the weights, or sample")
    if sampling_reason:
        result |= _compute_intervals(game, index, sampling_reason, options)
    if isinstance(game, MarkovGame):
        result["state_weights"] = map_names_to_values(game.state_names, game.state_weights)
    return result


def _map_amounts(game: Game | MarkovGame, values: Floats) -> Amounts:
    return map_names_to_values(game.names, 0.0 - values if game.costs else values)


def _compute_owen(game: Game | MarkovGame, blocs: list[list[str]]) -> IndexResult:
    try:
        return {"blocs": blocs, "owen": _map_amounts(game, owen(game, blocs))}
    except TooLarge as error:
        return {"blocs": blocs, "owen": None, "no_owen_because": str(error).removesuffix(", or sample")}


def _compute_exact(game: Game | MarkovGame, index: Index) -> IndexResult:
    values, result = None, IndexResult(method="exact")
    if isinstance(game, MarkovGame):
        with suppress(TooLarge):  # the large stage may belong to an unreachable state
            payments = state_payments(game, index)
            values = game.state_weights @ payments
            by_state = zip(game.state_names, payments, strict=True)
            result["state_payments"] = {state: _map_amounts(game, row) for state, row in by_state}
    values = compute_exact_index(game, index) if values is None else values
    result[index] = _map_amounts(game, values)
    if index == "banzhaf":
        with suppress(ValueError):  # the indices sum to 0
            result["normalized"] = map_names_to_values(game.names, normalize_banzhaf(values))
    return result


def _compute_intervals(
    game: Game | MarkovGame, index: Index, reason: str, options: SamplingOptions
) -> IndexResult:
    intervals = shapley_intervals(game, index=index, progress=sys.stderr.isatty(), **options)
    lower, upper = _map_amounts(game, intervals.lower), _map_amounts(game, intervals.upper)
    if game.costs:
        lower, upper = upper, lower
    result = IndexResult(method=intervals.method, queries=intervals.queries, confidence=intervals.confidence)
    result[index], result["lower"], result["upper"] = _map_amounts(game, intervals.estimate), lower, upper
    if intervals.method != "exact":
        result |= {"sampled_because": reason, "unsettled": _find_unsettled_ranks(result[index], lower, upper)}
    return result


def _find_unsettled_ranks(estimates: Amounts, lower: Amounts, upper: Amounts) -> list[UnsettledRanks]:
    """The runs of ranks, by descending estimate, that no gap between the intervals divides."""
    ranked = sorted(estimates, key=estimates.__getitem__, reverse=True)
    prefix_minima = accumulate((lower[name] for name in ranked), min)
    suffix_maxima = [*accumulate((upper[name] for name in ranked[:0:-1]), max, initial=-math.inf)][::-1]
    bounds = zip(prefix_minima, suffix_maxima, strict=True)
    ends = [rank for rank, (minimum, maximum) in enumerate(bounds, 1) if minimum > maximum]
    runs = [(start, end) for start, end in pairwise([0, *ends]) if end - start > 1]
    return [{"ranks": (start + 1, end), "players": ranked[start:end]} for start, end in runs]
