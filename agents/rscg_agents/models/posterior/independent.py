"""The model without structure: values vary independently around a mean for each size.

The residual std per member is τ / size^a, and the sizes' means differ from an intercept with std ω. The
three are averaged over a grid, weighted by marginal likelihood.
"""

import numpy as np

from rscg_agents.models.posterior.evidence import INTERCEPT_VARIANCE, Evidence
from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import summing_kernel

# The rows of a fit, which has a column per size. The last three are scratch space.
MEAN, MEAN_VARIANCE, RESIDUAL_VARIANCE, _SAMPLE_MEAN, _PRECISION, _SHRINKAGE = range(6)

# The grid and its prior, tuned on the paper's three distributions at 7 players.
_RESIDUAL_STDS = 4.0 * 0.62 ** np.arange(10)  # τ, over the observed dispersion
_TAU_MEDIAN, _TAU_WIDTH = 0.7, 2.2  # of the heavy-tailed prior on ln τ
_EXPONENT_PRIOR = np.array([0.5, 0.4, 0.1])  # a = 0, ½, 1
_SMALL_OMEGA, _LARGE_OMEGA = 0.12, 0.5  # ω, where it is not 0
_LARGE_OMEGA_IN_DISPERSIONS = 1.5  # if that is larger, as when some sizes earn nothing
_OMEGA_PRIOR = np.array([0.8, 0.14, 0.06])


@summing_kernel
def fit_independent(evidence: Evidence, n_players: int) -> tuple[float, Floats]:
    """The log-likelihood, and [3, 1 + n] by size: the mean, its variance, and the residual variance."""
    sizes, payoffs, errors = evidence.sizes, evidence.payoffs, evidence.errors
    scale, dispersion = evidence.scale, evidence.dispersion
    omegas = 0.0, _SMALL_OMEGA * scale, max(_LARGE_OMEGA * scale, _LARGE_OMEGA_IN_DISPERSIONS * dispersion)
    totals, fit = np.zeros((3, n_players + 1)), np.empty((6, n_players + 1))
    max_likelihood, mass, prior_mass = -np.inf, 0.0, 0.0
    for tau in _RESIDUAL_STDS * dispersion:
        tau_prior = (1 + np.log(tau / (_TAU_MEDIAN * scale)) ** 2 / _TAU_WIDTH) ** -2
        prior_mass += tau_prior
        for size in range(n_players + 1):
            fit[RESIDUAL_VARIANCE, size] = tau**2
        for exponent_prior in _EXPONENT_PRIOR:
            deviance = _sum_by_size(sizes, payoffs, errors, fit)
            for omega_index in range(len(omegas)):
                likelihood = -0.5 * (
                    deviance + _fit_size_means(omegas[omega_index] ** 2, INTERCEPT_VARIANCE * scale**2, fit)
                )
                if likelihood > max_likelihood:  # weights are relative to the maximum so far
                    rescale, max_likelihood = np.exp(max_likelihood - likelihood), likelihood
                    totals *= rescale
                    mass *= rescale
                weight = (
                    tau_prior
                    * exponent_prior
                    * _OMEGA_PRIOR[omega_index]
                    * np.exp(likelihood - max_likelihood)
                )
                mass += weight
                for size in range(1, n_players + 1):
                    totals[MEAN, size] += weight * fit[MEAN, size]
                    totals[MEAN_VARIANCE, size] += weight * (fit[MEAN_VARIANCE, size] + fit[MEAN, size] ** 2)
                    totals[RESIDUAL_VARIANCE, size] += weight * fit[RESIDUAL_VARIANCE, size]
            for size in range(1, n_players + 1):
                fit[RESIDUAL_VARIANCE, size] /= size
    totals /= mass
    for size in range(1, n_players + 1):
        totals[MEAN_VARIANCE, size] = max(totals[MEAN_VARIANCE, size] - totals[MEAN, size] ** 2, 0.0)
    return max_likelihood + np.log(mass / prior_mass), totals


@summing_kernel
def _sum_by_size(sizes: Ints, payoffs: Floats, errors: Floats, fit: Floats) -> float:
    """Each size's weighted mean and its precision; returns −2 × the log-likelihood within sizes."""
    for size in range(fit.shape[1]):
        fit[_PRECISION, size] = fit[_SAMPLE_MEAN, size] = 0.0
    deviance, product = 0.0, 1.0
    for index in range(len(sizes)):
        variance = fit[RESIDUAL_VARIANCE, sizes[index]] + errors[index]
        fit[_PRECISION, sizes[index]] += 1 / variance
        fit[_SAMPLE_MEAN, sizes[index]] += payoffs[index] / variance
        deviance += payoffs[index] ** 2 / variance
        product *= variance
        if index % 16 == 15:  # one logarithm per 16 terms, for speed
            deviance, product = deviance + np.log(product), 1.0
    for size in range(fit.shape[1]):
        if fit[_PRECISION, size] > 0:
            fit[_SAMPLE_MEAN, size] /= fit[_PRECISION, size]
            deviance -= fit[_SAMPLE_MEAN, size] ** 2 * fit[_PRECISION, size]
    return float(deviance + np.log(product))


@summing_kernel
def _fit_size_means(size_variance: float, intercept_variance: float, fit: Floats) -> float:
    """Each size's posterior mean and its variance; returns −2 × the log-likelihood between sizes."""
    precision, total, squares, product = 1 / intercept_variance, 0.0, 0.0, intercept_variance
    for size in range(1, fit.shape[1]):
        inflation = 1 + size_variance * fit[_PRECISION, size]
        fit[_SHRINKAGE, size] = 1 / inflation  # towards the intercept
        weight = fit[_PRECISION, size] * fit[_SHRINKAGE, size]
        precision, product = precision + weight, product * inflation
        total, squares = (
            total + weight * fit[_SAMPLE_MEAN, size],
            squares + weight * fit[_SAMPLE_MEAN, size] ** 2,
        )
    intercept, posterior_variance = total / precision, 1 / precision
    for size in range(1, fit.shape[1]):
        shrinkage = fit[_SHRINKAGE, size]
        fit[MEAN, size] = shrinkage * intercept + (1 - shrinkage) * fit[_SAMPLE_MEAN, size]
        fit[MEAN_VARIANCE, size] = shrinkage * (size_variance + shrinkage * posterior_variance)
    return float(squares - intercept * total + np.log(product * precision))
