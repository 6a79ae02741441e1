"""`shapley_intervals` and `banzhaf_intervals`. `docs/intervals.md` compares the methods."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.estimators.budget import compute_player_alpha
from rscg_env.estimators.inner import GUARANTEED_INNER, INNER
from rscg_env.estimators.methods import METHODS
from rscg_env.estimators.request import Request, validate_width
from rscg_env.estimators.sampling import Sampler
from rscg_env.estimators.target import Target
from rscg_env.games.function import CHECK_COALITIONS, FunctionGame
from rscg_env.games.markov import GameLike, MarkovGame, convert_to_markov
from rscg_env.limits import MAX_QUERIES, MAX_TABLE_PLAYERS
from rscg_env.progress import show_progress_bar
from rscg_env.seeding import Stream, make_generator
from rscg_env.solvers.shapley import Index, compute_exact_index

DEFAULT_QUERIES = 10_000


@dataclass(frozen=True, eq=False)
class Intervals:
    """`estimate`, `lower` and `upper` are [n]. Unless `guaranteed`, `confidence` is only nominal.

    `method` is the one that ran, which may be "exact". `queries` is the maximum number of queries of any
    player. `calls` is the total cost: the number of evaluations of one coalition in one state.
    """

    estimate: Floats
    lower: Floats
    upper: Floats
    method: str
    queries: int
    confidence: float
    guaranteed: bool
    calls: int

    @property
    def width(self) -> Floats:
        return self.upper - self.lower


def shapley_intervals(
    game: GameLike,
    queries: int | None = None,
    method: str = "auto",
    confidence: float = 0.95,
    seed: int | None = None,
    *,
    width: float | None = None,
    inner: str | None = None,
    joint: bool = False,
    clip: bool = True,
    progress: bool = False,
    index: Index = "shapley",
) -> Intervals:
    """Compute an interval for each player's Shapley value, from at most `queries` marginals per player.

    Give `width` in place of `queries` (10,000 by default) to sample until no interval is wider.
    `method` is "auto", "pooled", "anytime", "kl", or the paper's "sci", "dci1" or "dci2", whose interval
    for one state is `inner`. Each interval holds with probability `confidence`; with `joint`, all hold at
    once. `clip=False` lets an interval extend beyond the value's known range.

    A query for every player takes n + 1 calls of the game. Where calls are expensive, see `estimate_shapley`.
    """
    markov, rng = convert_to_markov(game), make_generator(seed, Stream.QUERIES)
    checks.validate_choice("index", index, ("shapley", "banzhaf"))
    checks.validate_choice("method", method, ("auto", *METHODS))
    alpha = compute_player_alpha(confidence, joint, markov.n_players)
    _validate_inner(inner, method)
    request = _build_request(Target(markov), method, queries, width, alpha, inner, clip)
    check_calls = 0
    if method == "auto":
        table_calls = len(markov.get_weighted_stages()) << markov.n_players
        if markov.n_players <= MAX_TABLE_PLAYERS and table_calls <= _count_sampling_calls(request):
            is_deterministic, check_calls = _check_determinism(markov, rng)
            if is_deterministic:
                value, query_count = (
                    compute_exact_index(markov, index),
                    min(table_calls // 2, request.queries),
                )
                calls = table_calls + check_calls
                return Intervals(
                    value, value.copy(), value.copy(), "exact", query_count, confidence, True, calls
                )
        method = "pooled" if width is None and not METHODS["pooled"].find_error(request) else "anytime"
    if request.queries > MAX_QUERIES:
        raise ValueError(
            f"a width of {width:g} may take {request.queries:.2g} queries, and the limit is {MAX_QUERIES:,}: "
            "increase width"
        )
    if message := METHODS[method].find_error(request):
        raise ValueError(f"{method} {message}")
    with show_progress_bar(progress, "Sampling", request.queries * markov.n_players) as advance:
        sampler = Sampler(request.target, index, rng, advance)
        bounds, query_count = METHODS[method].run(sampler, request)
    guaranteed = inner is None or inner in GUARANTEED_INNER
    return Intervals(*bounds, method, query_count, confidence, guaranteed, sampler.calls + check_calls)


def banzhaf_intervals(game: GameLike, *arguments: Any, **options: Any) -> Intervals:
    """As `shapley_intervals`, for the raw Banzhaf index."""
    return shapley_intervals(game, *arguments, **options, index="banzhaf")


def _check_determinism(game: MarkovGame, rng: np.random.Generator) -> tuple[bool, int]:
    """Return whether enumerating `game` gives its exact values, and the calls made to find that out."""
    results = [
        stage.is_repeatable(rng)
        for _, stage in game.get_weighted_stages()
        if isinstance(stage, FunctionGame) and not stage.deterministic
    ]
    return all(results), 2 * CHECK_COALITIONS * len(results)


def _validate_inner(inner: str | None, method: str) -> None:
    if inner is None:
        return
    checks.validate_choice("inner", inner, INNER)
    supported_methods = [name for name in METHODS if METHODS[name].takes_inner]
    if method not in supported_methods:
        raise ValueError(
            f"inner applies only to method={' or '.join(map(repr, supported_methods))}, not {method!r}"
        )


def _build_request(
    target: Target,
    method: str,
    queries: int | None,
    width: float | None,
    alpha: float,
    inner: str | None,
    clip: bool,
) -> Request:
    if width is None:
        queries = checks.validate_integer(
            "queries", DEFAULT_QUERIES if queries is None else queries, 1, MAX_QUERIES
        )
        return Request(target, queries, None, alpha, inner, clip)
    if queries is not None:
        raise ValueError(f"queries and width are mutually exclusive, got {queries=}, {width=}")
    count_queries_for_width = METHODS["anytime" if method == "auto" else method].count_queries_for_width
    if count_queries_for_width is None:
        raise ValueError(
            f"{method} requires a fixed number of queries: with {width=}, use 'anytime' or 'auto'"
        )
    width = validate_width(width)
    return Request(target, count_queries_for_width(target, width, alpha), width, alpha, inner, clip)


def _count_sampling_calls(request: Request) -> int:
    """Count the calls that `request.queries` queries take. Each group of players is sampled separately."""
    per_query = sum(len(players) + 1 for players in request.target.group_players())
    # Players with constant marginals take no query, but identifying them required the table.
    return min(request.queries, MAX_QUERIES) * max(per_query, request.target.game.n_players + 1)
