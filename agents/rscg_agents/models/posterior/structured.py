"""Models with structure: a value is a constant, a skill per member, a term per pair, and a residual.

Each is a Bayesian linear regression on the products of at most two membership bits.
"""

import numpy as np
from numpy.typing import NDArray

from rscg_agents.models.posterior.evidence import INTERCEPT_VARIANCE, Evidence
from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import summing_kernel
from rscg_env.games.coalitions import sum_over_subsets

# The std of skills, of pair terms (0: none) and of the residual, over the observed dispersion.
# These and the two variances were tuned on `synergy` and the paper's distributions, at 7 players.
PRIOR_STDS = np.array([[1.4, 0.0, 0.15], [1.1, 0.0, 0.7], [0.7, 1.2, 0.1], [0.7, 0.9, 0.7]])
_CONSTANT_VARIANCE, _COMMON_PAIR_VARIANCE = 0.05, 0.01


@summing_kernel
def fit_structured(evidence: Evidence, n_players: int, stds: Floats) -> tuple[float, Floats]:
    """The log-likelihood, and the Cholesky factor [d + 1, d + 1] of the normal equations.

    The payoffs are the last column, so the factor's last row holds the whitened coefficients.
    """
    skill, pair, residual_variance = stds[0] ** 2, stds[1] ** 2, stds[2] ** 2
    n_pairs = n_players * (n_players - 1) // 2 if pair > 0 else 0
    terms = 1 + n_players + n_pairs
    # Only the lower triangle is filled, which is all that LAPACK reads.
    gram, active_terms = np.zeros((terms + 1, terms + 1)), np.empty(terms, np.uint64)
    squared_scale = evidence.scale**2
    deviance = _add_prior(gram, 0, 1, _CONSTANT_VARIANCE * squared_scale, 0.0)
    deviance += _add_prior(gram, 1, n_players, skill, INTERCEPT_VARIANCE * squared_scale)
    if n_pairs:
        deviance += _add_prior(gram, 1 + n_players, n_pairs, pair, _COMMON_PAIR_VARIANCE * squared_scale)
    coalitions, sizes = evidence.coalitions, evidence.sizes
    payoffs, errors = evidence.payoffs, evidence.errors
    for index in range(len(coalitions)):
        size = sizes[index]
        variance = residual_variance / size + errors[index]
        count = _list_terms(coalitions[index], n_players, n_pairs > 0, active_terms)
        weight = 1 / (variance * size * size)
        for first in range(count):
            gram[terms, active_terms[first]] += weight * size * payoffs[index]
            for second in range(first + 1):
                gram[active_terms[first], active_terms[second]] += weight
        gram[terms, terms] += payoffs[index] ** 2 / variance
        deviance += np.log(variance)
    squares = gram[terms, terms]
    # This entry of the factor is unused; the value keeps a perfect fit positive definite.
    gram[terms, terms] = 2 * squares + 1
    factor = np.linalg.cholesky(gram)
    for term in range(terms):
        deviance += 2 * np.log(factor[term, term])
        squares -= factor[terms, term] ** 2
    return -0.5 * (deviance + squares), factor


@summing_kernel
def _add_prior(gram: Floats, start: int, count: int, term_variance: float, common_variance: float) -> float:
    """Add the precision of terms with a common component; return the covariance's log-determinant."""
    shared = common_variance / (term_variance + count * common_variance)
    for row in range(start, start + count):
        for column in range(start, row + 1):
            gram[row, column] += ((row == column) - shared) / term_variance
    return float((count - 1) * np.log(term_variance) + np.log(term_variance + count * common_variance))


@summing_kernel
def _list_terms(coalition: int, n_players: int, with_pairs: bool, active_terms: NDArray[np.uint64]) -> int:
    """The terms of `coalition`, in ascending order: the constant, players, pairs."""
    active_terms[0], count = 0, 1
    for player in range(n_players):
        if coalition >> player & 1:
            active_terms[count] = 1 + player
            count += 1
    for second in range(2, count if with_pairs else 0):
        higher = np.int64(active_terms[second]) - 1
        for first in range(1, second):
            active_terms[count] = n_players + higher * (higher - 1) // 2 + np.int64(active_terms[first])
            count += 1
    return count


@summing_kernel
def predict_structured(factor: Floats, n_players: int, totals: Floats, variances: Floats) -> None:
    """Set `totals` and `variances` [2**n] to the regression's mean and variance for every coalition.

    Both are polynomials in the membership bits, so one pass of subset sums evaluates each everywhere.
    """
    terms = len(factor) - 1
    masks: Ints = np.zeros(1 + n_players * (n_players + 1) // 2, np.int64)
    for higher in range(n_players):
        masks[1 + higher] = 1 << higher
        for lower in range(higher):
            masks[1 + n_players + higher * (higher - 1) // 2 + lower] = 1 << higher | 1 << lower
    # The factor's inverse, transposed, by substitution: numba offers no LAPACK routine for triangles.
    inverse = np.zeros((terms, terms))
    reciprocals = 1 / np.diag(factor)
    totals.fill(0.0)
    variances.fill(0.0)
    for term in range(terms):
        for row in range(term, terms):
            remainder = 1.0 if row == term else 0.0
            for earlier in range(term, row):
                remainder -= factor[row, np.uint64(earlier)] * inverse[term, np.uint64(earlier)]
            inverse[term, row] = remainder * reciprocals[row]
            totals[masks[term]] += inverse[term, row] * factor[terms, row]
        for other in range(term + 1):
            covariance = 0.0
            for row in range(term, terms):
                covariance += inverse[term, np.uint64(row)] * inverse[other, np.uint64(row)]
            variances[masks[term] | masks[other]] += covariance * (1 if other == term else 2)
    sum_over_subsets(totals)
    sum_over_subsets(variances)
