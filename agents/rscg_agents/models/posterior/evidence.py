"""The models' input: payoffs per member, centered and divided by their mean magnitude."""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel

INTERCEPT_VARIANCE = 9.0  # the prior on the mean payoff per member is nearly flat
NOISE_FLOOR = 1e-14  # float32's rounding, so that a noiseless game stays well conditioned
# The other constants were tuned on the paper's three distributions and the tests' easy games, at 7 players.
_POOLING_WEIGHT = 1.7  # the weight of the episode's pooled noise, in observations of one coalition
_PRIOR_NOISE = 0.06  # the maximum noise variance that is assumed before any coalition repeats
_PRIOR_NOISE_FRACTION = 0.45  # the fraction of the payoffs' variance that is assumed to be noise until then
_PRIOR_NOISE_WEIGHT = 2.0  # in repeated coalitions
_MAX_PRIOR_NOISE_RATIO = 15.0  # times the observed noise, so that the prior cannot dominate a low-noise game
_PROPORTIONAL_LOG_ODDS = 2.0  # log-odds that noise grows with the payoff rather than being constant
_TIED_NOISE = 0.2  # the fraction of the payoffs' variance that may be noise if all repeats are equal
_TIED_FRACTION = 0.7  # the maximum fraction of the noise that ties move to the constant model
_MAX_SCALE = 5.0  # in dispersions: a larger common offset is uninformative about the differences


class Evidence(NamedTuple):
    """Arrays [m] over the observed coalitions. Payoffs are per member, in multiples of `unit`."""

    coalitions: Ints
    sizes: Ints
    counts: Floats
    payoffs: Floats  # the mean payoffs, minus `center`
    variances: Floats  # of one payoff, from the coalition's own sample
    errors: Floats  # the variance of each mean payoff
    unit: float  # the mean absolute payoff
    center: float  # the mean payoff
    dispersion: float  # the std of the mean payoffs, noise included
    scale: float  # the unit of the priors on intercepts: 1, unless the payoffs are nearly equal
    skewness: float  # of the mean payoffs
    proportional: float  # noise variance is proportional · payoff² + constant / size²
    constant: float


@kernel
def extract_evidence(all_counts: Floats, means: Floats, stds: Floats, sizes: Floats) -> Evidence:
    """The evidence in one episode's statistics. Each argument is a table [2**n], indexed by bitmask."""
    observed_count = 0
    for coalition in range(1, len(sizes)):
        observed_count += 1 if all_counts[coalition] > 0 else 0
    coalitions, member_counts = np.empty(observed_count, np.int64), np.empty(observed_count, np.int64)
    counts, payoffs = np.empty(observed_count), np.empty(observed_count)
    variances, errors = np.empty(observed_count), np.empty(observed_count)
    unit, index = 0.0, 0
    for coalition in range(1, len(sizes)):
        if all_counts[coalition] > 0:
            coalitions[index], member_counts[index] = coalition, sizes[coalition]
            counts[index] = all_counts[coalition]
            payoffs[index] = means[coalition] / sizes[coalition]
            variances[index] = (stds[coalition] / sizes[coalition]) ** 2
            unit += abs(payoffs[index])
            index += 1
    unit = unit / observed_count if unit > 0 else 1.0
    for index in range(observed_count):
        payoffs[index] /= unit
        variances[index] /= unit**2
    center, dispersion, skewness = _compute_moments(payoffs)
    proportional, constant = _fit_noise_model(member_counts, counts, payoffs, variances, dispersion)
    for index in range(observed_count):
        squared = _estimate_square(payoffs[index], counts[index])
        prior_variance = proportional * squared + constant / member_counts[index] ** 2
        errors[index] = pool_noise_variance(variances[index], counts[index], prior_variance) / counts[index]
        payoffs[index] -= center
    return Evidence(
        coalitions,
        member_counts,
        counts,
        payoffs,
        variances,
        errors,
        unit,
        center,
        dispersion,
        min(1.0, _MAX_SCALE * dispersion),
        skewness,
        proportional,
        constant,
    )


@kernel
def pool_noise_variance(variance: float, count: float, prior_variance: float) -> float:
    """A coalition's own sample variance, shrunk towards `prior_variance`."""
    squares = (count - 1) * variance + _POOLING_WEIGHT * prior_variance
    return squares / (count - 1 + _POOLING_WEIGHT) + NOISE_FLOOR


@kernel
def _compute_moments(payoffs: Floats) -> tuple[float, float, float]:
    """The mean, std and skewness. The std is positive even for few or equal `payoffs`."""
    observed_count = max(len(payoffs), 1)
    mean, squares, cubes = payoffs.sum() / observed_count, 0.0, 0.0
    for payoff in payoffs:
        squares += (payoff - mean) ** 2
        cubes += (payoff - mean) ** 3
    if squares <= observed_count * NOISE_FLOOR:  # equal payoffs do not bound the next one
        return mean, 0.5 / np.sqrt(observed_count), 0.0
    prior_squares = 0.25**observed_count * min(1.0, 1000 * squares)  # a few payoffs may be close at random
    std = np.sqrt((squares + prior_squares) / (observed_count - 1))
    return mean, std, cubes / observed_count / std**3


@kernel
def _estimate_square(payoff: float, count: float) -> float:
    """The squared `payoff`, shrunk towards 1 so that one low sample does not imply low noise."""
    return ((count - 1) * payoff**2 + 1.0) / count


@kernel
def _fit_noise_model(
    sizes: Ints, counts: Floats, payoffs: Floats, variances: Floats, dispersion: float
) -> tuple[float, float]:
    """Fit proportional and constant noise to the repeated coalitions, and weight the two by likelihood."""
    repeats = ties = proportional = constant = log_ratio = 0.0
    for index in range(len(counts)):
        if counts[index] > 1:
            weight = (counts[index] - 1) / (counts[index] - 1 + _POOLING_WEIGHT)
            squared = _estimate_square(payoffs[index], counts[index])
            repeats += weight
            ties += weight * (variances[index] == 0)
            proportional += weight * variances[index] / squared
            constant += weight * variances[index] * sizes[index] ** 2
            log_ratio += weight * np.log(squared * sizes[index] ** 2)
    prior_variance = min(_PRIOR_NOISE, _PRIOR_NOISE_FRACTION * dispersion**2)
    # A few nearly equal payoffs can occur at random, so the prior decays but never reaches 0.
    min_variance = prior_variance / (1 + 2 * repeats) ** 2
    if proportional == 0:
        return min_variance, _TIED_NOISE * (repeats > 0) * dispersion**2 / (1 + repeats) ** 2
    log_odds = _PROPORTIONAL_LOG_ODDS + repeats * np.log(constant / proportional) - log_ratio
    # Ties in a noisy game indicate integer payoffs, where repeated zeros do not imply low noise.
    proportional_weight = (1 - _TIED_FRACTION * np.sqrt(ties / repeats)) / (1 + np.exp(-log_odds))
    prior_variance = min(prior_variance, _MAX_PRIOR_NOISE_RATIO * proportional / repeats)
    pooled = (proportional + _PRIOR_NOISE_WEIGHT * prior_variance) / (repeats + _PRIOR_NOISE_WEIGHT)
    return max(proportional_weight * pooled, min_variance), (1 - proportional_weight) * constant / repeats
