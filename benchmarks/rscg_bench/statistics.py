"""95% confidence intervals over games and training seeds.

A sample is an array [runs] or [training seeds, runs]: every training seed plays the same games. The margin
over games and the margin over seeds each use Student's t with their own degrees of freedom, and are added
in quadrature. Functions of means are linearised first (the delta method).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from rscg_env.arrays import Floats
from rscg_env.estimators.inner import compute_clopper_pearson_interval

TIE_TOLERANCE = 1e-12  # relative
_ALPHA = 0.05
_RESAMPLE_COUNT = 400  # estimates a standard error to within about 3.5%


class Interval(NamedTuple):
    """An estimate and its 95% bounds. The bounds are NaN for a single run."""

    mean: float
    low: float
    high: float


UNDEFINED = Interval(np.nan, np.nan, np.nan)


def mean_interval(values: ArrayLike) -> Interval:
    """The mean of `values`, [runs] or [training seeds, runs]. For a paired comparison, pass differences."""
    return compute_sum_interval(np.asarray(values, np.float64))


def compute_sum_interval(*samples: Floats) -> Interval:
    """The sum of the means of `samples`, which share their games and have independent training seeds."""
    samples = tuple(map(np.atleast_2d, samples))
    game_means = np.sum([sample.mean(axis=0) for sample in samples], axis=0)
    if not len(game_means):
        return UNDEFINED
    game_margin = compute_margin(game_means) if len(game_means) > 1 else np.nan
    seed_margins = [compute_margin(sample.mean(axis=1)) for sample in samples]
    mean, margin = float(game_means.mean()), math.hypot(game_margin, *seed_margins)
    return Interval(mean, mean - margin, mean + margin)


def compute_margin(values: Floats) -> Floats:
    """The half-width of the t interval for the mean along axis 0; 0 if that axis has length 1."""
    count = len(values)
    return compute_half_width(values.var(axis=0, ddof=1), count) if count > 1 else np.zeros(values.shape[1:])


def compute_half_width(variance: Floats, count: int) -> Floats:
    """The half-width of the t interval for the mean of `count` values with this sample `variance`."""
    return np.asarray(stdtrit(count - 1, 1 - _ALPHA / 2) * np.sqrt(variance / count))


def compute_ratio_interval(values: Floats, reference: Floats) -> Interval:
    """The ratio of the means of two samples on the same games."""
    scale = reference.mean()
    if not scale > 0:
        return UNDEFINED
    ratio = values.mean() / scale
    return compute_sum_interval(values / scale, ratio * (1 - reference / scale))


def compute_geometric_interval(values: Floats, reference: Floats | None = None) -> Interval:
    """The geometric mean over settings of the means of `values` [settings, (training seeds,) runs].

    With a `reference`, the ratio to the reference's geometric mean. Run k has the same seed in every
    setting, so settings are not independent units.
    """
    terms = [_linearize_log(values)] + ([] if reference is None else [-_linearize_log(reference)])
    return Interval(*np.exp(compute_sum_interval(*terms)).tolist())


def _linearize_log(values: Floats) -> Floats:
    """A sample whose mean is the log of the geometric mean, and whose variance is that of the estimate."""
    means = values.mean(axis=tuple(range(1, values.ndim)), keepdims=True)
    means = np.where(means > 0, means, np.nan)
    return np.asarray((np.log(means) + values / means - 1).mean(axis=0))


def compute_proportion_interval(outcomes: Floats) -> Interval:
    """The mean of `outcomes` in [0, 1], [..., runs], where each leading axis is one agent's training seeds.

    The margin over games is Clopper–Pearson's, which keeps its coverage near 0 and 1.
    """
    if not outcomes.size or np.isnan(outcomes).any():
        return UNDEFINED
    mean, run_count = float(outcomes.mean()), outcomes.shape[-1]
    low, high = compute_clopper_pearson_interval(mean * run_count, run_count, _ALPHA)
    seed_means = outcomes.mean(axis=-1)
    seed_margins = [
        compute_margin(np.moveaxis(seed_means, axis, 0).reshape(seed_count, -1).mean(axis=1))
        for axis, seed_count in enumerate(seed_means.shape)
    ]
    lower_margin, upper_margin = (math.hypot(bound - mean, *seed_margins) for bound in (low, high))
    return Interval(mean, max(mean - lower_margin, 0.0), min(mean + upper_margin, 1.0))


def compute_improvement_interval(losses: Floats, reference: Floats) -> Interval:
    """The probability that an agent has a lower loss than `reference` on the same game.

    Both arrays are [settings, training seeds, runs]. A tie, up to rounding, counts as one half.
    """
    pairs = losses[:, :, None], reference[:, None]
    outcomes = np.where(np.isclose(*pairs, rtol=TIE_TOLERANCE, atol=0), 0.5, np.less(*pairs))
    return compute_proportion_interval(outcomes.mean(axis=0))


def compute_performance_profile(scores: Floats, thresholds: Floats) -> list[Interval]:
    """The fraction of `scores` [settings, training seeds, runs] above each threshold, ignoring NaN."""
    counts = (~np.isnan(scores)).sum(axis=0)
    has_score = counts.all(axis=0)
    scores, counts = scores[:, :, has_score], counts[:, has_score]
    return [
        compute_proportion_interval((scores > threshold).sum(axis=0) / counts) for threshold in thresholds
    ]


def compute_iqm_interval(values: Floats) -> Interval:
    """The interquartile mean of `values` [settings, training seeds, runs], ignoring NaN.

    Games and training seeds are resampled separately, and each bootstrap standard error gets Student's t.
    """
    iqm, rng = _compute_iqm(values), np.random.default_rng(0)
    margins = []
    for axis in 1, 2:
        if (count := values.shape[axis]) > 1:
            resamples = rng.integers(count, size=(_RESAMPLE_COUNT, count))
            variance = np.var([_compute_iqm(values.take(indices, axis)) for indices in resamples])
            margins.append(compute_half_width(variance * count**2 / (count - 1), count))
    margin = math.hypot(*margins) if values.shape[2] > 1 else np.nan
    return Interval(iqm, iqm - margin, iqm + margin)


def _compute_iqm(values: Floats) -> float:
    """As `scipy.stats.trim_mean(values, 0.25, axis=None)`."""
    ordered = np.sort(values[~np.isnan(values)])
    trimmed_count = len(ordered) // 4
    return float(ordered[trimmed_count : len(ordered) - trimmed_count].mean()) if len(ordered) else np.nan
