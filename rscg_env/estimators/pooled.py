"""`pooled`: each query's state is drawn from the shares, so the samples are i.i.d. with mean μ."""

from functools import partial

import numpy as np
from scipy import special

from rscg_env.arrays import Floats, Ints
from rscg_env.estimators.betting import compute_betting_bounds
from rscg_env.estimators.inner import compute_clopper_pearson_interval
from rscg_env.estimators.planned import compute_planned_bounds
from rscg_env.estimators.request import BoundsResult, Method, Request, compute_group_bounds
from rscg_env.estimators.sampling import Sampler
from rscg_env.estimators.target import Bounds
from rscg_env.limits import MAX_STORED_SAMPLES
from rscg_env.solvers.shapley import Index

_PER_STATE_ALPHA_FRACTION = 0.05  # the fraction of δ for each of the two per-state bounds
_MIN_UNANIMOUS_SAMPLES = 4  # the minimum for the inequality in `_compute_unanimous_bounds`
_SAMPLE_BATCH_SIZE = 1 << 21
_MIN_STRATIFIED_QUERIES = (
    100  # below this, the wider range of corrected samples outweighs their lower variance
)


def _bound_mean(sampler: Sampler, players: Ints, request: Request) -> BoundsResult:
    compute_bounds = (
        _compute_binary_bounds if request.target.binary[players[0]] else _compute_continuous_bounds
    )
    return compute_bounds(sampler, players, request.queries, request.alpha), request.queries


def _find_error(request: Request) -> str | None:
    if request.queries <= MAX_STORED_SAMPLES or request.target.binary.all():
        return None
    return f"stores at most {MAX_STORED_SAMPLES:,} samples, got {request.queries:,}: use method='anytime'"


METHOD = Method(partial(compute_group_bounds, _bound_mean), find_error=_find_error)


def _compute_continuous_bounds(sampler: Sampler, players: Ints, queries: int, alpha: float) -> Bounds:
    shares = sampler.target.shares[:, players[0]]
    class_of_size, class_probabilities = _classify_sizes(sampler.target.game.n_players, sampler.index)
    probabilities, bounds = np.outer(shares, class_probabilities), []
    batch_size = max(1, _SAMPLE_BATCH_SIZE // queries)
    for first in range(0, len(players), batch_size):
        states = sampler.rng.choice(len(shares), queries, p=shares)
        for samples, sizes in zip(
            *sampler.sample_sequence(states, players[first : first + batch_size]), strict=True
        ):
            if queries >= _MIN_STRATIFIED_QUERIES:
                bounds.append(
                    compute_betting_bounds(samples, states, class_of_size[sizes], probabilities, alpha)
                )
            else:
                one_stratum = np.zeros(queries, np.int64)
                bounds.append(
                    compute_betting_bounds(samples, one_stratum, one_stratum, np.ones((1, 1)), alpha)
                )
    return Bounds(*np.array(bounds).T)


def _compute_binary_bounds(sampler: Sampler, players: Ints, queries: int, alpha: float) -> Bounds:
    """Intersect Clopper–Pearson on the total with two bounds that are narrower if states differ strongly."""
    shares = sampler.target.shares[:, players[0]]
    counts = sampler.sample_counts(shares, queries)
    totals = sampler.sample_totals(counts, players, binary=True)
    successes = totals.sum(axis=0)
    if np.count_nonzero(shares) == 1:
        return Bounds(successes / queries, *compute_clopper_pearson_interval(successes, queries, alpha))
    means = np.where(counts[:, None] > 0, totals / np.maximum(counts, 1)[:, None], successes / queries)
    pooled = Bounds(
        None,
        *compute_clopper_pearson_interval(successes, queries, (1 - 2 * _PER_STATE_ALPHA_FRACTION) * alpha),
    )
    by_state = compute_planned_bounds(
        "dci2", shares, counts, totals, _PER_STATE_ALPHA_FRACTION * alpha, "clopper-pearson"
    )
    unanimous = _compute_unanimous_bounds(shares, counts, totals, _PER_STATE_ALPHA_FRACTION * alpha)
    # A disjoint intersection keeps the first operand, so the bound with the smallest alpha comes first.
    return unanimous._replace(estimate=shares @ means).intersect_with(by_state).intersect_with(pooled)


def _compute_unanimous_bounds(shares: Floats, counts: Ints, totals: Floats, alpha: float) -> Bounds:
    """Return narrow bounds for a player whose samples agree within each state, and [0, 1] for the others.

    Let d be a state's probability of the outcome absent from its n samples. The product of exp(n·d) over the
    states, or 0 if any state's samples disagree, has expectation at most 1, because
    (q·e^(1 − q))ⁿ + ((1 − q)·e^q)ⁿ ≤ 1. Markov's inequality gives Σ n·d ≤ ln(1/δ): one constraint for all
    states, where DCI2 has one per state.
    """
    is_included = counts >= _MIN_UNANIMOUS_SAMPLES
    excluded_share, shares, counts, totals = (
        shares @ ~is_included,
        shares[is_included],
        counts[is_included],
        totals[is_included],
    )
    ones, zeros = totals == counts[:, None], totals == 0
    margins = -np.log(alpha) * (shares / counts)[:, None]
    lower = shares @ ones - (margins * ones).max(axis=0, initial=0)
    upper = shares @ ones + (margins * zeros).max(axis=0, initial=0) + excluded_share
    unanimous = (ones | zeros).all(axis=0)
    return Bounds(None, np.where(unanimous, lower, 0.0), np.where(unanimous, upper, 1.0))


def _classify_sizes(n_players: int, index: Index) -> tuple[Ints, Floats]:
    """Return the class of each coalition size [n], and the classes' probabilities.

    Classes double in width away from either end, where marginals tend to change fastest.
    """
    sizes = np.arange(n_players)
    from_bottom, from_top = np.frexp(sizes)[1], np.frexp(sizes[::-1])[1]
    classes = np.unique(from_bottom - from_top, return_inverse=True)[1]
    if index == "shapley":
        return classes, np.bincount(classes) / n_players
    binomial = np.diff(special.bdtr(sizes, n_players - 1, 0.5), prepend=0.0)
    return classes, np.asarray(np.bincount(classes, binomial), np.float64)
