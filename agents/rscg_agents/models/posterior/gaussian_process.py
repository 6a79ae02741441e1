"""A Gaussian process over coalitions, on the members' identities and pooled features.

It models the payoff per member, in units of the observed dispersion. The kernel is a weighted sum of

- five identity terms: a constant, equal size, shared members, shared pairs, and being the same coalition;
- two squared-exponential terms over three distances: between the members' mean features, between the
  features' stds among the members, and between the logarithms of the sizes.

Several settings of these hyperparameters are averaged, weighted by their marginal likelihoods.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import softmax

from rscg_agents.models.posterior.evidence import extract_evidence
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.games.coalitions import get_coalition_sizes

# A row has the variances of the five identity terms; then, for each squared-exponential term, its variance
# and the coefficients of the three squared distances. Each row was fitted to 7-player games of
# split="train", by the likelihood of the payoffs that `bayes` observed and of the true means.
HYPERPARAMETERS = np.array(
    [
        # microgrid
        [0.38, 0.027, 0.0065, 2.5, 0.0061, 3.3, 0.0011, 3.6, 0.091, 0.051, 0.06, 0.5, 0.45],
        # routing
        [0.1, 0.12, 0.0022, 3.0, 0.0015, 0.4, 0.0003, 400.0, 10.0, 0.84, 0.0044, 0.54, 2.7],
        # federated
        [0.064, 0.013, 0.072, 1.4, 0.18, 0.2, 0.019, 1.0, 0.34, 0.2, 1.4, 1.0, 0.23],
        # the paper's three distributions
        [0.065, 0.037, 0.051, 0.34, 1.4, 0.043, 0.02, 1.0, 0.31, 0.043, 0.5, 0.5, 0.31],
        # the six structured families
        [0.081, 0.036, 0.3, 2.6, 0.28, 0.085, 0.02, 1.0, 0.86, 0.085, 0.5, 0.5, 0.86],
    ]
)
_MIN_WEIGHT = 0.05  # a setting with a lower posterior probability is skipped
_JITTER = 1e-6  # keeps a noiseless game's covariance positive definite


class CoalitionProcess:
    """The posterior over the values of `coalitions`, the sorted bitmasks [m] of those that are allowed."""

    def __init__(self, n_players: int, coalitions: Ints) -> None:
        self.coalitions, self._all_sizes = coalitions, get_coalition_sizes(n_players)
        self._sizes = self._all_sizes[coalitions]
        self._shares = (coalitions[:, None] >> np.arange(n_players) & 1) / self._sizes[:, None]
        self._diagonal_terms = _compute_identity_terms(self._sizes, self._sizes, self._sizes)

    def predict_values(
        self, counts: Floats, sample_means: Floats, sample_stds: Floats, features: Observations | None
    ) -> tuple[Floats, Floats]:
        """The posterior means and stds [m], given statistics [2**n] and the players' `features` [n, d]."""
        evidence = extract_evidence(counts, sample_means, sample_stds, self._all_sizes)
        is_allowed = np.isin(evidence.coalitions, self.coalitions, kind="table")
        observed = np.searchsorted(self.coalitions, evidence.coalitions[is_allowed])
        targets = evidence.payoffs[is_allowed] / evidence.dispersion
        noise = np.diag(evidence.errors[is_allowed] / evidence.dispersion**2 + _JITTER)
        terms, distances = self._compute_kernel_inputs(observed, features)
        factors = np.linalg.cholesky(
            _compute_covariances(HYPERPARAMETERS, terms[:, observed], distances[:, observed]) + noise
        )
        whitened = np.array(
            [solve_triangular(factor, targets, lower=True, check_finite=False) for factor in factors]
        )
        weights = softmax(-0.5 * (whitened**2).sum(axis=1) - np.log(factors.diagonal(0, 1, 2)).sum(axis=1))
        settings = np.flatnonzero(weights >= _MIN_WEIGHT)
        covariances = _compute_covariances(HYPERPARAMETERS[settings], terms, distances)
        variances = _compute_covariances(
            HYPERPARAMETERS[settings], self._diagonal_terms, np.zeros((3, len(self._sizes)))
        )
        means = np.empty_like(variances)
        for row, setting in enumerate(settings):
            projections = solve_triangular(
                factors[setting], covariances[row].T, lower=True, check_finite=False
            )
            means[row] = whitened[setting] @ projections
            variances[row] -= (projections**2).sum(axis=0)
        weights = weights[settings] / weights[settings].sum()
        mean = weights @ means
        variance = weights @ (variances.clip(min=0) + (means - mean) ** 2)
        units = evidence.unit * self._sizes
        return units * (evidence.center + evidence.dispersion * mean), units * evidence.dispersion * np.sqrt(
            variance
        )

    def _compute_kernel_inputs(self, columns: Ints, features: Observations | None) -> tuple[Floats, Floats]:
        """Between all coalitions and those at `columns` [k]: terms [5, m, k], squared distances [3, m, k]."""
        shared = self._all_sizes[self.coalitions[:, None] & self.coalitions[columns]]
        terms = _compute_identity_terms(shared, self._sizes[:, None], self._sizes[columns])
        points = _standardize_features(np.zeros((self._shares.shape[1], 1)) if features is None else features)
        centers = self._shares @ points
        stds = np.sqrt((self._shares @ points**2 - centers**2).sum(axis=1, keepdims=True).clip(min=0))
        pooled = centers, stds, np.log(self._sizes)[:, None]
        return terms, np.array([cdist(part, part[columns], "sqeuclidean") for part in pooled])


def _compute_covariances(hyperparameters: Floats, terms: Floats, distances: Floats) -> Floats:
    """The kernel [settings, ...], for `hyperparameters`, `terms` [5, ...] and `distances` [3, ...]."""
    shape, terms, distances = terms.shape[1:], terms.reshape(5, -1), distances.reshape(3, -1)
    covariances = hyperparameters[:, :5] @ terms
    for part in hyperparameters[:, 5:9], hyperparameters[:, 9:]:
        covariances += part[:, :1] * np.exp(-part[:, 1:] @ distances)
    return covariances.reshape(len(hyperparameters), *shape)


def _compute_identity_terms(shared: Floats, first_sizes: Floats, second_sizes: Floats) -> Floats:
    """The five terms [5, ...] for coalitions of these sizes with `shared` members in common."""
    has_equal_size, per_member = first_sizes == second_sizes, shared / (first_sizes * second_sizes)
    is_same = has_equal_size & (shared == first_sizes)
    return np.array(
        [
            np.ones_like(shared),
            has_equal_size,
            per_member,
            per_member * (shared - 1) / 2,
            is_same / first_sizes,
        ]
    )


def _standardize_features(features: Floats | Observations) -> Floats:
    """Center and scale the columns of `features` [n, d], to a mean squared row length of 1."""
    centered = features - features.mean(axis=0, dtype=np.float64)
    is_varying = (features != features[0]).any(axis=0)
    scaled = centered[:, is_varying] / centered[:, is_varying].std(axis=0)
    return np.asarray(scaled / np.sqrt(max(is_varying.sum(), 1)))
