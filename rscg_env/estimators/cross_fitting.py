"""One game's Shapley values, and their standard errors, from a sample of its coalitions.

The Shapley value is linear: φ(v) = φ(g) + φ(v − g) for any surrogate g. The first part is exact and costs no
call. The second is a mean over coalitions, estimated on a fold that g was not fitted to. A poor surrogate
therefore adds variance, but no bias. Each fold is held out in turn.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.estimators.calls import Sample
from rscg_env.estimators.models.base import Data
from rscg_env.estimators.models.products import compute_size_weights
from rscg_env.estimators.stacking import stack_surrogates

_MIN_CALLS = 10  # below this the standard error is infinite
_FOLDS, _FEWER_FOLDS, _CALLS_FOR_FEWER_FOLDS = 5, 3, 4_000
_WEIGHT_RANGE = 3.0  # regression weights stay within this factor of their median
_EDGE_PREFERENCE = 5.0  # for sizes 1 and n − 1, when a surrogate uses only a prefix of the rows
_ROWS_PER_BAND, _MAX_BANDS = 60, 8
_NOISE_MARGIN = 10.0  # a model may fit much of the noise as structure
# Variance that the held-out residuals omit: each fold trains the other folds' surrogates, and the mixture
# and the hyperparameters depend on every fold. The second term decays from 20 calls per player on. Tuned for
# coverage on votes, maxima, coverage functions and unanimity games of 25 to 40 players; votes need the most.
_INFLATION, _SMALL_BUDGET_INFLATION, _SMALL_BUDGET_PER_PLAYER = 1.35, 0.35, 20
_MIN_NOISE_BOUND_ROWS, _MAX_NOISE_BOUND_ROWS = 6, 500
_END_VARIANCE_RATIO = 4.0  # assumed limit on the noise variance of ∅ and N, relative to the adjacent size
_ROUNDING = 1e-9


class StateEstimate(NamedTuple):
    """An estimate, its standard error, and the degrees of freedom of the error. Arrays [n]."""

    estimate: Floats
    error: Floats
    dof: Floats


class Strata:
    """The sample by coalition size. Arrays [n + 1].

    `multiplicity` is the number of sizes that a size represents: 1, unless its neighbours were not sampled.
    `covered` is the sampling fraction of the coalitions that it represents.
    """

    def __init__(self, sizes: Ints, n: int) -> None:
        self.counts = np.bincount(sizes, minlength=n + 1).clip(1)
        sampled = np.unique(sizes[(sizes > 0) & (sizes < n)])
        positions = np.interp(np.arange(1, n), sampled, np.arange(len(sampled)))
        self.multiplicity = np.zeros(n + 1)
        for nearest in (np.ceil(positions - 0.5), np.floor(positions + 0.5)):  # a tie is shared
            np.add.at(self.multiplicity, sampled[nearest.astype(int)], 0.5)
        self.covered = np.where(
            self.multiplicity == 1, self.counts / special.comb(n, np.arange(n + 1)).round(), 0.0
        )
        # The variance that one call with a residual of 1 adds to the average player's estimate.
        self.influence = compute_size_weights(n) / n * (self.multiplicity / self.counts) ** 2
        # The variance that unit noise adds through the sampled coalitions' own terms, including ∅ and N.
        self.noise_weight = (self.influence * self.counts) @ self.covered + 2 / n**2

    def compute_loadings(self, members: Bools) -> Floats:
        """Return the coefficients [rows, n] of the coalitions' values in the estimate; 0 for ∅ and N."""
        sizes, n = members.sum(axis=1), members.shape[1]
        per_call = compute_size_weights(n) * self.multiplicity / self.counts
        return np.asarray((members - sizes[:, None] / n) * per_call[sizes, None])

    def compute_noise_weights(self, members: Bools) -> Floats:
        """Return the variance [rows, n] that unit noise in each value adds, beyond the held-out residuals."""
        sizes, n = members.sum(axis=1)[:, None], members.shape[1]
        return np.where(sizes % n == 0, 1 / n**2, self.compute_loadings(members) ** 2 * self.covered[sizes])


def estimate_by_cross_fitting(
    sample: Sample, is_noise_measured: bool, rng: np.random.Generator, on_progress: Callable[[float], None]
) -> StateEstimate:
    """Estimate from `sample`, which must contain ∅ and N and be uniform within each size.

    If `is_noise_measured`, the error excludes the term of `noise.measure_noise_error`; otherwise that term is
    estimated from the surrogates. `on_progress` gets each completed fraction of the work.
    """
    n, sizes = sample.members.shape[1], sample.members.sum(axis=1)
    empty, scale = sample.values[sizes == 0][0], np.ptp(sample.values) or 1.0
    equal_share = np.full(n, (sample.values[sizes == n][0] - empty) / n)
    if len(sizes) < _MIN_CALLS:
        return StateEstimate(equal_share, np.full(n, np.inf), np.ones(n))
    sample, strata = Sample(sample.members, (sample.values - empty) / scale), Strata(sizes, n)
    data, units = _build_data(sample, strata, rng)
    n_folds = _FOLDS if len(sizes) <= _CALLS_FOR_FEWER_FOLDS else _FEWER_FOLDS
    sizes = data.members.sum(axis=1)
    folds = np.where(strata.covered[sizes] < 1, _assign_folds(units, sizes, n_folds, rng), -1)
    importance = (strata.influence * (1 - strata.covered))[sizes]
    shapley, held_out, mean_residuals, noise = stack_surrogates(data, folds, importance, rng, on_progress)
    # A residual corrects its own coalition, and a held-out residual also the unsampled coalitions.
    covered = strata.covered[sizes]
    loadings = strata.compute_loadings(data.members)
    estimate = shapley + (covered * mean_residuals + (1 - covered) * held_out) @ loadings
    terms = np.zeros((units.max() + 1, n))
    np.add.at(terms, units, loadings * (held_out * np.sqrt(1 - covered))[:, None])
    noise = (
        0.0
        if is_noise_measured
        else min(_NOISE_MARGIN * noise, _compute_min_variance(held_out[folds >= 0], sizes[folds >= 0]))
    )
    inflation = _INFLATION + _SMALL_BUDGET_INFLATION * min(
        _SMALL_BUDGET_PER_PLAYER * n / len(sample.values), 1
    )
    variance = inflation * ((terms**2).sum(axis=0) + strata.noise_weight * noise / (1 + data.paired))
    variance += _compute_unsampled_variance(sample, strata) + _ROUNDING**2
    # Satterthwaite's approximation: a variance dominated by a few terms has few degrees of freedom.
    dof = (2 * variance**2 / ((terms**4).sum(axis=0) + _ROUNDING**4)).clip(1, max(len(terms) - 1, 1))
    return StateEstimate(equal_share + scale * (estimate - estimate.mean()), scale * np.sqrt(variance), dof)


def bound_noise_error(sample: Sample, rng: np.random.Generator) -> StateEstimate:
    """Bound the error that noise could cause, if there are too few repeated calls to measure it.

    No surrogate can predict noise, so the held-out squared residuals of a size bound its variance.
    """
    members, n = sample.members, sample.members.shape[1]
    if len(members) - 2 < _MIN_NOISE_BOUND_ROWS:
        return StateEstimate(np.zeros(n), np.full(n, np.inf), np.ones(n))
    sizes, scale = members.sum(axis=1), np.ptp(sample.values) or 1.0
    strata, rows = Strata(sizes, n), np.flatnonzero(sizes % n)
    rows = rows[(rng.random(len(rows)) * strata.counts[sizes[rows]]).argsort()[:_MAX_NOISE_BOUND_ROWS]]
    values = (sample.values[rows] - sample.values.mean()) / scale
    data, folds = Data(members[rows], values, None, np.ones(len(rows))), rng.permutation(len(rows)) % _FOLDS
    residuals = stack_surrogates(data, folds, strata.influence[sizes[rows]], rng, lambda _: None).held_out
    dofs = np.bincount(sizes[rows], minlength=n).clip(1)
    variances = np.bincount(sizes[rows], residuals**2, n) / dofs + _ROUNDING**2
    weights = strata.compute_noise_weights(members).mean(axis=1) * np.where(sizes % n, 1, _END_VARIANCE_RATIO)
    terms = np.bincount(sizes.clip(1, n - 1), weights) * variances
    dof = terms.sum() ** 2 / (terms**2 / dofs).sum()
    return StateEstimate(np.zeros(n), np.full(n, scale * np.sqrt(terms.sum())), np.full(n, dof))


def _build_data(sample: Sample, strata: Strata, rng: np.random.Generator) -> tuple[Data, Ints]:
    """Return the shuffled sample without ∅ and N, and each row's unit index, shared with its complement.

    If every coalition has its complement, each pair is one row, under its smaller size.
    """
    members, values, n = *sample, sample.members.shape[1]
    sizes, complements, rows = members.sum(axis=1), sample.find_complement_rows(), np.arange(len(values))
    paired, keep_mask = bool((complements >= 0).all()), (sizes > 0) & (sizes < n)
    if paired:
        keep_mask &= (2 * sizes < n) | ((2 * sizes == n) & (rows < complements))
    sort_keys = rng.random(len(rows)) / np.where(np.isin(sizes, [1, n - 1]), _EDGE_PREFERENCE, 1)
    rows = rows[keep_mask][sort_keys[keep_mask].argsort()]
    weights = (strata.influence * (1 - strata.covered))[sizes[rows]]
    weights = (weights / np.median(weights[weights > 0])).clip(1 / _WEIGHT_RANGE, _WEIGHT_RANGE)
    units = np.where(complements[rows] < 0, rows, np.minimum(rows, complements[rows]))
    data = Data(members[rows], values[rows], values[complements[rows]] if paired else None, weights)
    return data, np.unique(units, return_inverse=True)[1]


def _assign_folds(units: Ints, sizes: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Return each row's fold, stratified by size. A complementary pair is in one fold."""
    min_sizes = np.full(units.max() + 1, sizes.max())
    np.minimum.at(min_sizes, units, sizes)
    ranks = (min_sizes + rng.random(len(min_sizes))).argsort().argsort()
    return np.asarray(ranks[units] % n_folds)


def _compute_unsampled_variance(sample: Sample, strata: Strata) -> float:
    """Return the variance of one more call whose residual is as large as the std of the values of its size.

    No sample can exclude an interaction that is too rare to appear in it.
    """
    sizes = sample.members.sum(axis=1)
    deviations = sample.values - (np.bincount(sizes, sample.values) / strata.counts)[sizes]
    variances = np.bincount(sizes, deviations**2) / (strata.counts - 1).clip(1)
    return float(np.average(variances * strata.influence * (1 - strata.covered), weights=strata.multiplicity))


def _compute_min_variance(residuals: Floats, sizes: Ints) -> float:
    """Return the minimum residual variance over bands of sizes, which bounds homoscedastic noise."""
    count = min(max(len(sizes) // _ROWS_PER_BAND, 1), _MAX_BANDS)
    return float(min(np.mean(band**2) for band in np.array_split(residuals[sizes.argsort()], count)))
