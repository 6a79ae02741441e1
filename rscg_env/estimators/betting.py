"""A betting confidence interval for the mean of a fixed number of i.i.d. samples in [0, 1].

It is a variant of STaR bets (Voráček and Orabona, arXiv 2505.22422). A candidate mean is rejected if the
capital grows by 1/α within the samples, and each stake is sized to reach that with the remaining samples.
Stakes are set at the start of each block of samples, from earlier blocks only.
"""

from functools import lru_cache

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.estimators.anytime import RunningInterval
from rscg_env.estimators.target import Bounds

_INITIAL_ALPHA_FRACTION = 0.05  # the fraction of δ spent on the initial bound of the scan
_GRID_SPACING = 0.002  # the spacing of candidates, times √n. It must not depend on the samples
_CANDIDATES_PER_PASS = 32
_MAX_LOSS_FRACTION = 0.9  # the largest fraction of the capital that one sample can lose
_PRIOR_SAMPLES = 4.0  # pseudo-count that shrinks a stratum's mean towards that of its size class


def compute_betting_bounds(
    samples: Floats, states: Ints, classes: Ints, probabilities: Floats, alpha: float
) -> Bounds:
    """Compute the interval from `samples` [length], which are overwritten.

    Sample t came from the stratum (`states[t]`, `classes[t]`), and `probabilities` [states, classes] are
    the strata's known probabilities. The variance between strata is removed.
    """
    start = RunningInterval(1, len(samples), _INITIAL_ALPHA_FRACTION * alpha)
    start.add_samples(samples[None])
    _, (initial_lower,), (initial_upper,) = start.update_bounds()
    edges = _compute_block_edges(len(samples))
    floors, ceilings = _remove_strata(samples, states, classes, probabilities, edges)
    variances, side_alpha = _compute_past_variances(samples, edges), (1 - _INITIAL_ALPHA_FRACTION) * alpha / 2
    lower = _scan_lower_bound(samples, floors, variances, edges, initial_lower, side_alpha)
    upper = 1 - _scan_lower_bound(1 - samples, 1 - ceilings, variances, edges, 1 - initial_upper, side_alpha)
    lower, upper = sorted((lower, upper))  # they cross only if one bound misses the mean
    return Bounds(min(max(samples.mean(), lower), upper), lower, upper)


@lru_cache(maxsize=8)
def _compute_block_edges(length: int) -> Ints:
    """Blocks are short at the start, where the variance is unknown, and at the end, where stakes adapt."""
    edges = [0]
    while (position := edges[-1]) < length:
        edges.append(position + max(1, min(position // 8, (length - position) // 32)))
    return np.array(edges)


@kernel
def _remove_strata(
    samples: Floats, states: Ints, classes: Ints, probabilities: Floats, edges: Ints
) -> Floats:
    """Subtract from each sample its stratum's predicted mean, and add the mean of those predictions.

    Predictions use earlier blocks only, so every sample keeps its conditional mean. Returns the
    minimum and maximum of a corrected sample, [2, blocks].
    """
    counts, totals, predicted = (
        np.zeros(probabilities.shape),
        np.zeros(probabilities.shape),
        np.zeros(probabilities.shape),
    )
    limits = np.empty((2, len(edges) - 1))
    for block in range(len(edges) - 1):
        overall, average, min_prediction, max_prediction = totals.sum() / max(edges[block], 1), 0.0, 1.0, 0.0
        for size_class in range(probabilities.shape[1]):
            class_mean = (totals[:, size_class].sum() + overall) / (counts[:, size_class].sum() + 1)
            for state in range(len(probabilities)):
                prediction = (totals[state, size_class] + _PRIOR_SAMPLES * class_mean) / (
                    counts[state, size_class] + _PRIOR_SAMPLES
                )
                predicted[state, size_class] = prediction
                average += probabilities[state, size_class] * prediction
                min_prediction, max_prediction = (
                    min(min_prediction, prediction),
                    max(max_prediction, prediction),
                )
        limits[0, block], limits[1, block] = average - max_prediction, 1 + average - min_prediction
        for index in range(edges[block], edges[block + 1]):
            stratum = states[index], classes[index]
            counts[stratum] += 1
            totals[stratum] += samples[index]
            samples[index] += average - predicted[stratum]
    return limits


@kernel
def _compute_past_variances(samples: Floats, edges: Ints) -> Floats:
    """Return the variance [blocks] of the samples before each block, with one pseudo-sample of variance ¼."""
    variances, mean, sum_of_squares = np.empty(len(edges) - 1), 0.0, 0.25
    for block in range(len(variances)):
        variances[block] = sum_of_squares / (edges[block] + 1)
        for index in range(edges[block], edges[block + 1]):
            deviation = samples[index] - mean
            mean += deviation / (index + 1)
            sum_of_squares += deviation * (samples[index] - mean)
    return variances


@kernel
def _scan_lower_bound(
    samples: Floats, floors: Floats, variances: Floats, edges: Ints, start: float, alpha: float
) -> float:
    """Return the last of the consecutive rejected candidates from `start` upwards, or `start`.

    Rejection is not monotone in the candidate, so bisection would be invalid.
    """
    step = _GRID_SPACING / np.sqrt(len(samples))
    first, bound = np.ceil(start / step), start
    while True:
        candidates = (first + np.arange(_CANDIDATES_PER_PASS)) * step
        capital = _compute_final_capital(samples, floors, variances, edges, candidates, alpha)
        for index in range(_CANDIDATES_PER_PASS):
            if not (capital[index] >= 1 and candidates[index] <= 1):
                return bound
            bound = candidates[index]
        first += _CANDIDATES_PER_PASS


@kernel
def _compute_final_capital(
    samples: Floats, floors: Floats, variances: Floats, edges: Ints, candidates: Floats, alpha: float
) -> Floats:
    """Return each candidate's final capital. It starts at `alpha`, and betting stops when it reaches 1."""
    capital, stakes = np.full(len(candidates), alpha), np.zeros(len(candidates))
    for block in range(len(variances)):
        remaining_variance = (len(samples) - edges[block]) * variances[block]
        for index in range(len(candidates)):
            target_stake = np.sqrt(2 * max(-np.log(max(capital[index], 1e-300)), 0.0) / remaining_variance)
            stakes[index] = min(
                target_stake, _MAX_LOSS_FRACTION / max(candidates[index] - floors[block], 1e-12)
            )
        for sample in samples[edges[block] : edges[block + 1]]:
            for index in range(len(candidates)):
                stake = stakes[index] if capital[index] < 1 else 0.0
                capital[index] *= 1 + stake * (sample - candidates[index])
    return capital
