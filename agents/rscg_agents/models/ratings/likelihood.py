"""How a match's result depends on the first side's lead, which is in log-odds.

The performance is the lead plus noise. A draw is a performance within ± a threshold. Given the current
posterior of each lead, a likelihood refits its own parameters and returns its quadratic approximation.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from rscg_env.arrays import Bools, Floats

NOISE_STD = 1.7  # of the normal distribution whose CDF is closest to the logistic function
_MAX_ORDINAL_MARGIN = 3  # best of five sets
_MAX_RESIDUAL = 3 * NOISE_STD  # bounds the influence of a rout or a mistyped score
_MAX_THRESHOLD = 1e4


class Quadratic(NamedTuple):
    """The expected log-likelihood around the posterior mean of each lead, [matches]."""

    gradients: Floats
    precisions: Floats


def compute_attenuation(variances: Floats) -> Floats:
    """The factor k for which E[expit(x)] ≈ expit(k · mean), if x is normal with these `variances`."""
    return np.asarray(1 / np.sqrt(1 + variances / NOISE_STD**2))


def fit_threshold(is_within: Bools, weights: Floats, leads: Floats, variances: Floats) -> float:
    """The threshold within which the model expects as many performances as `is_within` [matches] marks."""
    share, slopes = weights @ is_within / (weights.sum() + 1), compute_attenuation(variances)
    if share == 0:
        return 0.0

    def compute_excess(threshold: float) -> float:
        within = expit(slopes * (threshold - leads)) - expit(slopes * (-threshold - leads))
        return float(weights @ within / weights.sum() - share)

    return float(brentq(compute_excess, 0, _MAX_THRESHOLD, xtol=1e-3))


def compute_win_probability(lead: float, variance: float, draw_threshold: float) -> float:
    """The probability that a normal lead plus noise exceeds `draw_threshold`."""
    return float(expit(compute_attenuation(np.array(variance)) * (lead - draw_threshold)))


def is_ordinal(margins: Floats) -> bool:
    """Whether `margins` count wins or sets. These are bounded, so they are not linear in the lead."""
    levels = np.setdiff1d(np.abs(margins), 0)
    return len(levels) <= 1 or bool(np.isin(levels, np.arange(_MAX_ORDINAL_MARGIN + 1)).all())


def expand_ordinal_likelihood(
    margins: Floats, weights: Floats, leads: Floats, variances: Floats
) -> Quadratic:
    """Ordered logit: each margin is an interval of performances, and the intervals are symmetric about 0."""
    levels = np.union1d(np.abs(margins), 0)
    thresholds = [fit_threshold(np.abs(margins) <= level, weights, leads, variances) for level in levels[:-1]]
    if thresholds:
        edges = np.r_[-np.inf, np.negative(thresholds[::-1]), thresholds, np.inf]
    else:  # every match is a draw, which does not determine the threshold
        edges = np.array([-NOISE_STD, NOISE_STD])
    intervals, slopes = np.searchsorted(np.union1d(-levels, levels), margins), compute_attenuation(variances)
    below, above = expit(slopes * (edges[intervals] - leads)), expit(slopes * (leads - edges[intervals + 1]))
    curvatures = slopes * (below * (1 - below) + above * (1 - above))
    return Quadratic(weights * (below - above), weights * curvatures)


def expand_gaussian_likelihood(performances: Floats, weights: Floats, leads: Floats) -> Quadratic:
    """Normal noise with Huber's loss: the margins, converted to log-odds, are the `performances`."""
    residuals = np.clip(performances - leads, -_MAX_RESIDUAL, _MAX_RESIDUAL)
    return Quadratic(weights * residuals / NOISE_STD**2, weights / NOISE_STD**2)
