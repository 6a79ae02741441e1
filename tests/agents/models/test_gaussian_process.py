"""`CoalitionProcess` against the textbook's formulas, with the kernel written on sets of players."""

import math

import numpy as np
from scipy import stats
from scipy.special import softmax

from rscg_agents.models.posterior import gaussian_process
from rscg_agents.models.posterior.evidence import extract_evidence
from rscg_env.games.coalitions import get_coalition_sizes


def compute_reference_kernel(first, second, points, row):
    shared, sizes = len({*first} & {*second}), len(first) * len(second)
    terms = [1, len(first) == len(second), shared / sizes, math.comb(shared, 2) / sizes]
    distances = [
        math.dist(points[first].mean(axis=0), points[second].mean(axis=0)) ** 2,
        (math.sqrt(points[first].var(axis=0).sum()) - math.sqrt(points[second].var(axis=0).sum())) ** 2,
        math.log(len(first) / len(second)) ** 2,
    ]
    smooth = row[5] * math.exp(-row[6:9] @ distances) + row[9] * math.exp(-row[10:] @ distances)
    return row[:4] @ terms + row[4] * (first == second) / len(first) + smooth


def test_predict_values_matches_reference_mixture(monkeypatch):
    monkeypatch.setattr(gaussian_process, "_MIN_WEIGHT", 0.0)
    rng, coalitions = np.random.default_rng(0), np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14])
    counts, observed = np.zeros(16), [0, 2, 5, 6, 9, 10]
    counts[coalitions[observed]] = [1, 3, 2, 1, 5, 1]
    tables = counts, 3 * rng.random(16) * (counts > 0), 0.3 * (counts > 1)
    features = rng.random((4, 2)) * [1, 100]
    evidence, points = extract_evidence(*tables, get_coalition_sizes(4)), stats.zscore(features) / 2**0.5
    members = [[player for player in range(4) if coalition >> player & 1] for coalition in coalitions]
    likelihoods, means, squares = [], [], []
    for row in gaussian_process.HYPERPARAMETERS:
        kernel = np.array([[compute_reference_kernel(a, b, points, row) for a in members] for b in members])
        kernel *= evidence.dispersion**2
        covariance = kernel[np.ix_(observed, observed)] + np.diag(evidence.errors)
        gain = kernel[:, observed] @ np.linalg.inv(covariance)
        likelihoods.append(stats.multivariate_normal(cov=covariance).logpdf(evidence.payoffs))
        means.append(gain @ evidence.payoffs)
        squares.append(np.diag(kernel - gain @ kernel[observed]) + means[-1] ** 2)
    weights, units = softmax(likelihoods), evidence.unit * np.array([len(players) for players in members])
    expected = evidence.center + weights @ means, np.sqrt(weights @ squares - (weights @ means) ** 2)
    actual = gaussian_process.CoalitionProcess(4, coalitions).predict_values(*tables, features)
    np.testing.assert_allclose(actual, units * expected, rtol=1e-3)
