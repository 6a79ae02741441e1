"""The models' posteriors, averaged with weights from their marginal likelihoods.

A model predicts three things for each coalition, per member: a MEAN, its MEAN_VARIANCE, and the
RESIDUAL_VARIANCE of the true value around it. The coalition's own payoffs then update them.
"""

from typing import NamedTuple

import numpy as np

from rscg_agents.models.posterior.evidence import NOISE_FLOOR, Evidence, extract_evidence, pool_noise_variance
from rscg_agents.models.posterior.independent import MEAN, MEAN_VARIANCE, RESIDUAL_VARIANCE, fit_independent
from rscg_agents.models.posterior.structured import PRIOR_STDS, fit_structured, predict_structured
from rscg_env.arrays import Floats
from rscg_env.compiled import kernel
from rscg_env.games.coalitions import count_table_players, get_coalition_sizes

_MIN_WEIGHT = 0.01  # a model with less of the weight is not evaluated
# The others were tuned on the paper's three distributions and the tests' easy games, at 6 and 7 players.
_STRUCTURE_LOG_ODDS = -3.8  # each structured model's prior log-odds against the independent one
_INITIAL_STD = 0.5  # a singleton's std before any payoff
# An unobserved size's extra variance, as fractions of the payoffs' variance and the means' squared range.
_EXTRA_DISPERSION, _EXTRA_RANGE = 0.1, 0.15
_NOISE_MARGIN = 0.35  # in stds: added to a value's estimate when its noise is predicted
_NOISE_AT_ZERO = 0.02  # the fraction of the proportional noise that remains at a payoff of 0


class Posterior(NamedTuple):
    """In payoff units. The first three fields are [batch, 2**n], the others [batch]."""

    means: Floats
    stds: Floats
    noise_stds: Floats  # the std of one more payoff around the true mean
    unit: Floats  # the mean absolute payoff per member; 1 while all were 0
    pair_mean: Floats  # the mean payoff per member of an unobserved pair
    pair_std: Floats  # its std between pairs
    structure_probability: Floats  # the probability that skills or pairs explain the values
    skewness: Floats  # of the observed payoffs per member


def compute_posterior(counts: Floats, sample_means: Floats, sample_stds: Floats) -> Posterior:
    """The posterior for each row of the coalitions' statistics, each [batch, 2**n]."""
    sizes = get_coalition_sizes(count_table_players(counts.shape[1]))
    posterior = Posterior(*np.zeros((3, *counts.shape)), *np.empty((5, len(counts))))
    _fill_posterior(counts, sample_means, sample_stds, sizes, posterior)
    return posterior


@kernel
def _fill_posterior(
    counts: Floats, sample_means: Floats, sample_stds: Floats, sizes: Floats, posterior: Posterior
) -> None:
    n_players, model = int(sizes[-1]), np.empty((3, len(sizes)))
    pair = min(2, n_players)
    for row in range(len(counts)):
        evidence = extract_evidence(counts[row], sample_means[row], sample_stds[row], sizes)
        likelihood, by_size = fit_independent(evidence, n_players)
        if len(evidence.counts) == 0:  # no scale is known yet; prefer small coalitions
            for size in range(1, n_players + 1):
                by_size[MEAN, size], by_size[MEAN_VARIANCE, size] = 1.0, 0.0
                by_size[RESIDUAL_VARIANCE, size] = _INITIAL_STD**2 / size
        means, variances = posterior.means[row], posterior.stds[row]
        posterior.structure_probability[row] = _average_models(
            evidence, sizes, likelihood, by_size, model, means, variances
        )
        _convert_to_payoff_units(evidence, sizes, means, variances, posterior.noise_stds[row])
        posterior.unit[row], posterior.skewness[row] = evidence.unit, evidence.skewness
        posterior.pair_mean[row] = evidence.unit * (evidence.center + by_size[MEAN, pair])
        posterior.pair_std[row] = evidence.unit * np.sqrt(
            by_size[RESIDUAL_VARIANCE, pair] + by_size[MEAN_VARIANCE, pair]
        )


@kernel
def _average_models(
    evidence: Evidence,
    sizes: Floats,
    likelihood: float,
    by_size: Floats,
    model: Floats,
    means: Floats,
    variances: Floats,
) -> float:
    """Fill `means` and `variances`, initially 0, with the mixture's. Return the structured models' weight.

    `likelihood` and `by_size` are the independent model's. `model` [3, 2**n] is scratch space.
    """
    n_players, extra_variances = int(sizes[-1]), _compute_extra_variances(evidence, by_size[MEAN])
    squares = variances  # the second moments, until the end
    for coalition in range(1, len(sizes)):
        size = int(sizes[coalition])
        model[MEAN, coalition] = by_size[MEAN, size]
        model[MEAN_VARIANCE, coalition] = by_size[MEAN_VARIANCE, size]
        model[RESIDUAL_VARIANCE, coalition] = by_size[RESIDUAL_VARIANCE, size] + extra_variances[size]
    _accumulate_moments(evidence, model, 1.0, means, squares)
    independent = mass = 1.0
    for hypothesis in range(len(PRIOR_STDS) if len(evidence.counts) > 2 else 0):
        stds = PRIOR_STDS[hypothesis] * evidence.dispersion
        structured_likelihood, factor = fit_structured(evidence, n_players, stds)
        log_odds = structured_likelihood + _STRUCTURE_LOG_ODDS - likelihood
        if log_odds > 0:  # weights are relative to the maximum so far
            rescale, likelihood = np.exp(-log_odds), likelihood + log_odds
            means *= rescale
            squares *= rescale
            independent, mass = independent * rescale, mass * rescale
        weight = np.exp(min(log_odds, 0.0))
        if weight > _MIN_WEIGHT * mass:
            predict_structured(factor, n_players, model[MEAN], model[MEAN_VARIANCE])
            for coalition in range(1, len(sizes)):
                size = int(sizes[coalition])
                model[MEAN, coalition] /= size
                model[MEAN_VARIANCE, coalition] = max(model[MEAN_VARIANCE, coalition], 0.0) / size**2
                model[RESIDUAL_VARIANCE, coalition] = stds[2] ** 2 / size + extra_variances[size]
            _accumulate_moments(evidence, model, weight, means, squares)
            mass += weight
    for coalition in range(1, len(sizes)):
        means[coalition] /= mass
        variances[coalition] = max(squares[coalition] / mass - means[coalition] ** 2, 0.0)
    return 1 - independent / mass


@kernel
def _compute_extra_variances(evidence: Evidence, size_means: Floats) -> Floats:
    """By size, an extra variance that decays with the number of observed coalitions of that size."""
    observed_counts = np.zeros(len(size_means))
    if len(evidence.sizes) == 0:
        return observed_counts
    for size in evidence.sizes:
        observed_counts[size] += 1
    mean_range = size_means[1:].max() - size_means[1:].min()
    max_variance = _EXTRA_DISPERSION * evidence.dispersion**2 + _EXTRA_RANGE * mean_range**2
    variances: Floats = max_variance / (1 + observed_counts) ** 3
    return variances


@kernel
def _accumulate_moments(
    evidence: Evidence, model: Floats, weight: float, means: Floats, squares: Floats
) -> None:
    """Update `model` [3, 2**n] by each coalition's own payoffs, and add its first two moments."""
    coalitions, sizes, counts = evidence.coalitions, evidence.sizes, evidence.counts
    payoffs, variances, errors = evidence.payoffs, evidence.variances, evidence.errors
    for index in range(len(coalitions)):
        coalition = coalitions[index]
        prior_mean, residual_variance = model[MEAN, coalition], model[RESIDUAL_VARIANCE, coalition]
        # Noise grows with the value, so predict it at an upper estimate of the value.
        gain = residual_variance / (residual_variance + errors[index])
        upper = abs(evidence.center + prior_mean + gain * (payoffs[index] - prior_mean))
        upper += _NOISE_MARGIN * np.sqrt(gain * errors[index])
        prior_variance = _predict_noise(evidence.proportional, evidence.constant, upper, sizes[index])
        error = pool_noise_variance(variances[index], counts[index], prior_variance) / counts[index]
        shrinkage = error / (residual_variance + error)
        model[MEAN, coalition] = payoffs[index] + shrinkage * (prior_mean - payoffs[index])
        model[MEAN_VARIANCE, coalition] *= shrinkage**2
        model[RESIDUAL_VARIANCE, coalition] *= shrinkage
    for coalition in range(1, len(means)):
        means[coalition] += weight * model[MEAN, coalition]
        squares[coalition] += weight * (
            model[MEAN, coalition] ** 2
            + model[MEAN_VARIANCE, coalition]
            + model[RESIDUAL_VARIANCE, coalition]
        )


@kernel
def _predict_noise(proportional: float, constant: float, payoff: float, size: float) -> float:
    return proportional * ((1 - _NOISE_AT_ZERO) * payoff**2 + _NOISE_AT_ZERO) + constant / size**2


@kernel
def _convert_to_payoff_units(
    evidence: Evidence, sizes: Floats, means: Floats, variances: Floats, noises: Floats
) -> None:
    """Convert means and variances per member to means and stds, in place, and fill `noises`."""
    proportional, constant = evidence.proportional, evidence.constant
    for coalition in range(1, len(sizes)):
        means[coalition] += evidence.center
        noises[coalition] = _predict_noise(proportional, constant, means[coalition], sizes[coalition])
    for index, coalition in enumerate(evidence.coalitions):
        noises[coalition] = pool_noise_variance(
            evidence.variances[index], evidence.counts[index], noises[coalition]
        )
    for coalition in range(1, len(sizes)):
        scale = evidence.unit * sizes[coalition]
        means[coalition] *= scale
        variances[coalition] = scale * np.sqrt(variances[coalition] + NOISE_FLOOR)
        noises[coalition] = scale * np.sqrt(noises[coalition] + NOISE_FLOOR)
