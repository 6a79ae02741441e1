"""A posterior for small rosters, in which every possible team has a term and a noise variance of its own.

A team's mean is the intercept of its size + Σ skills + Σ synergies + a residual. All of these are Gaussian
given the `Hyperparameters`, so they are integrated out exactly, and only the hyperparameters are sampled.
Each team's noise variance has an inverse gamma prior, and is inferred from the team's repeated scores.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import gammaln

from rscg_agents.models.teams.regression import GameSamples
from rscg_env.arrays import Bools, Floats
from rscg_env.games.coalitions import decode_membership, encode_bitmasks, get_coalition_sizes
from rscg_env.games.pairs import build_pair_matrix, get_pair_indices

_MAX_SWEEPS, _MIN_SWEEPS = 80, 12
_SWEEP_WORK = 11 * 10**7  # sweeps × multiplications for the normal equations: long logs need few sweeps
_UNSEEN_SIZE_STD = (
    0.5  # the extra std of the intercept of a size that the log lacks, over the scores' magnitude
)


class Hyperparameters(NamedTuple):
    """Standard deviations for a team of typical size, over that of the scores, and how they vary."""

    skill_std: float
    synergy_std: float
    residual_std: float
    noise_std: float
    intercept_std: float  # of each size around a smooth curve, over the magnitude of the scores
    noise_dof: float  # the degrees of freedom of the prior of a team's noise variance; high means equal noise
    residual_exponent: float  # the variance is proportional to the team's size to this power
    noise_exponent: float


# Each std x has the prior x^(shape − 1) · (1 + (x / scale)²)^(−(shape + 3) / 2). The noise's vanishes at 0,
# so that a few equal scores do not imply zero noise. Checked by benchmarks/calibration.py.
_PRIOR_SCALES = np.array([0.8, 0.8, 0.4, 0.7, 0.2])
_PRIOR_SHAPES = np.array([1.0, 1.0, 0.5, 2.0, 1.0])
# The sampler's state holds the logarithms of the first six hyperparameters, then the two exponents.
_STATE_BOUNDS = np.array([*np.log([[1e-3, 5]] * 5 + [[2, 200]]), [0, 2], [0, 2]])


class _Fit(NamedTuple):
    log_likelihood: float
    cholesky_factor: Floats  # of the effects' posterior precision
    effects: Floats  # their posterior means


def sample_tables(
    members: Bools, scores: Floats, weights: Floats, sample_count: int, rng: np.random.Generator
) -> tuple[GameSamples, Floats]:
    """Joint posterior samples of the skills and synergies, and of every team's mean [samples, 2**n].

    `members` is [rows, n]. A row of weight w counts as w scores.
    """
    model = _Model(members, scores, weights)
    sweep_count = _SWEEP_WORK // (len(model.teams) * model.features.shape[1] ** 2)
    states = _sample_states(model.compute_log_density, min(max(sweep_count, _MIN_SWEEPS), _MAX_SWEEPS), rng)
    pair_count = -(-sample_count // (2 * len(states)))
    batches = []
    for hyperparameters in map(_decode_state, states):
        noise_variances = model.sample_noise_variances(hyperparameters, rng)
        batches.append(model.sample_effects(hyperparameters, noise_variances, pair_count, rng))
    skills, synergies, intercepts, noise, tables = (
        np.concatenate(parts)[:sample_count] for parts in zip(*batches, strict=True)
    )
    return GameSamples(skills, build_pair_matrix(synergies, members.shape[1]), intercepts, noise), tables


class _Model:
    """The log, aggregated by team. Scores are in units of their std within a size."""

    def __init__(self, members: Bools, scores: Floats, weights: Floats) -> None:
        self.n_players = n = members.shape[1]
        self.teams, team_indices = np.unique(encode_bitmasks(members), return_inverse=True)
        self.all_sizes = get_coalition_sizes(n).astype(np.int64)
        self.sizes, row_sizes = self.all_sizes[self.teams], members.sum(axis=1)
        self.observed_sizes, size_indices = np.unique(row_sizes, return_inverse=True)
        self.typical_size = float(np.average(row_sizes, weights=weights))

        size_means = np.bincount(size_indices, weights * scores) / np.bincount(size_indices, weights)
        root_mean_square = np.sqrt(np.average(scores**2, weights=weights))
        magnitude = float(max(np.abs(size_means).max(), root_mean_square)) or 1.0
        variance = float(np.average((scores - size_means[size_indices]) ** 2, weights=weights))
        # The scores say little about their own std until a size has several.
        dof = max(weights.sum() - len(self.observed_sizes), 0.0)
        prior_variance = (0.3 * magnitude) ** 2 if variance < (1e-12 * magnitude) ** 2 else variance
        self.unit = float(np.sqrt((variance * weights.sum() + prior_variance) / (dof + 1)))
        self.magnitude, scores = magnitude / self.unit, scores / self.unit
        # Rounded scores hide any noise that is finer than their resolution.
        gaps = np.diff(np.unique(scores))
        self.rounding_variance = min(float(gaps.min()) if len(gaps) else 0.0, 1.0) ** 2 / 12

        self.counts = np.bincount(team_indices, weights)
        self.dofs = np.maximum(self.counts - 1, 0)
        self.means = np.bincount(team_indices, weights * scores) / self.counts
        self.sums_of_squares = np.bincount(team_indices, weights * (scores - self.means[team_indices]) ** 2)

        membership, (first, second) = decode_membership(n), get_pair_indices(n)
        has_size = self.all_sizes[:, None] == self.observed_sizes
        has_pair = membership[:, first] * membership[:, second]
        self.all_features = np.hstack([has_size, membership, has_pair], dtype=np.float64)
        self.features = self.all_features[self.teams]
        polynomials = (np.arange(n + 1)[:, None] / self.typical_size) ** np.arange(3) * [1, 1, 0.5]
        self.curve_covariance = polynomials @ polynomials.T

    def compute_log_density(self, state: Floats) -> float:
        """The log posterior of a sampler's `state`, up to a constant."""
        ratios, hyperparameters = np.exp(state[:5]) / _PRIOR_SCALES, _decode_state(state)
        log_prior = _PRIOR_SHAPES @ state[:5] - (_PRIOR_SHAPES + 3) / 2 @ np.log1p(ratios**2)
        return float(log_prior) + self.compute_log_likelihood(hyperparameters)

    def compute_log_likelihood(self, hyperparameters: Hyperparameters) -> float:
        """Up to a constant. It is exact within teams; between teams, each noise variance is an estimate."""
        dof, prior_variances = hyperparameters.noise_dof, self._compute_prior_noise(hyperparameters)
        shapes = (dof + self.dofs) / 2
        within = gammaln(shapes) - gammaln(dof / 2) - self.dofs / 2 * np.log(dof / 2)
        within -= shapes * np.log1p(self.sums_of_squares / (dof * prior_variances))
        within -= (self.counts - 1) / 2 * np.log(prior_variances)
        noise_variances = self._divide_noise_sums(hyperparameters, 2 * shapes)
        return float(within.sum()) + self._fit_effects(hyperparameters, noise_variances).log_likelihood

    def sample_noise_variances(self, hyperparameters: Hyperparameters, rng: np.random.Generator) -> Floats:
        """The variance of one score of each team in the log, given the team's repeated scores."""
        return self._divide_noise_sums(hyperparameters, rng.chisquare(hyperparameters.noise_dof + self.dofs))

    def sample_effects(
        self,
        hyperparameters: Hyperparameters,
        noise_variances: Floats,
        pair_count: int,
        rng: np.random.Generator,
    ) -> tuple[Floats, ...]:
        """Skills, synergies, intercepts, noise and tables, [2 · `pair_count`, ...], in the scores' units."""

        def sample_normals(width: int) -> Floats:
            """In antithetic pairs, so that the samples' mean has little sampling error."""
            return (rng.standard_normal((pair_count, 1, width)) * [[1], [-1]]).reshape(2 * pair_count, width)

        _, factor, mean_effects = self._fit_effects(hyperparameters, noise_variances)
        n, observed, count = self.n_players, self.observed_sizes, len(self.observed_sizes)
        effects = (
            mean_effects + solve_triangular(factor, sample_normals(len(factor)).T, lower=True, trans="T").T
        )
        tables = effects @ self.all_features.T

        # The intercept of a size that the log lacks follows the curve through the others.
        unseen = np.setdiff1d(np.arange(1, n + 1), observed)
        order = np.r_[observed, unseen]
        factor = np.linalg.cholesky(self._compute_intercept_covariance(hyperparameters)[np.ix_(order, order)])
        whitened = solve_triangular(factor[:count, :count], effects[:, :count].T, lower=True).T
        intercepts = np.zeros((2 * pair_count, n + 1))
        intercepts[:, unseen] = np.hstack([whitened, sample_normals(len(unseen))]) @ factor[count:].T
        intercepts[:, unseen] += _UNSEEN_SIZE_STD * self.magnitude * sample_normals(len(unseen))
        tables += intercepts[:, self.all_sizes]
        intercepts[:, observed] = effects[:, :count]

        variances = self._compute_residual_variances(hyperparameters)[self.all_sizes]
        gains = variances[self.teams] / (variances[self.teams] + noise_variances / self.counts)
        variances[self.teams] *= 1 - gains
        tables[:, self.teams] += gains * (self.means - tables[:, self.teams])
        tables += np.sqrt(variances) * sample_normals(len(variances))

        skills, synergies = np.split(effects[:, count:], [n], axis=1)
        noise = np.full(2 * pair_count, np.average(np.sqrt(noise_variances), weights=self.counts))
        return tuple(self.unit * part for part in (skills, synergies, intercepts, noise, tables))

    def _fit_effects(self, hyperparameters: Hyperparameters, noise_variances: Floats) -> _Fit:
        """The regression of the teams' mean scores on the intercepts, skills and synergies."""
        variances = (
            noise_variances / self.counts + self._compute_residual_variances(hyperparameters)[self.sizes]
        )
        observed, count = self.observed_sizes, len(self.observed_sizes)
        intercept_covariance = self._compute_intercept_covariance(hyperparameters)[observed][:, observed]
        effect_variances = self._compute_effect_variances(hyperparameters)
        prior_precision = np.diag(np.concatenate([np.zeros(count), 1 / effect_variances]))
        prior_precision[:count, :count] = np.linalg.inv(intercept_covariance)

        whitened = self.features / np.sqrt(variances)[:, None]
        factor = np.linalg.cholesky(whitened.T @ whitened + prior_precision)
        effects = cho_solve((factor, True), (self.means / variances) @ self.features, check_finite=False)
        deviance = ((self.means - self.features @ effects) ** 2 / variances + np.log(variances)).sum()
        deviance += effects @ prior_precision @ effects + 2 * np.log(factor.diagonal()).sum()
        deviance += np.log(effect_variances).sum() + np.linalg.slogdet(intercept_covariance)[1]
        return _Fit(-float(deviance) / 2, factor, effects)

    def _compute_effect_variances(self, hyperparameters: Hyperparameters) -> Floats:
        """The prior variance of each skill and each synergy."""
        n, size = self.n_players, self.typical_size
        synergy_variance = hyperparameters.synergy_std**2 / max(size * (size - 1) / 2, 1)
        return np.repeat([hyperparameters.skill_std**2 / size, synergy_variance], [n, n * (n - 1) // 2])

    def _compute_intercept_covariance(self, hyperparameters: Hyperparameters) -> Floats:
        """[n + 1, n + 1]: the intercepts of the sizes lie near an unknown parabola."""
        independent = hyperparameters.intercept_std**2 * np.eye(self.n_players + 1)
        return np.asarray(self.magnitude**2 * (self.curve_covariance + independent))

    def _compute_residual_variances(self, hyperparameters: Hyperparameters) -> Floats:
        """For each size, [n + 1]; 0 for the empty team."""
        sizes = np.arange(self.n_players + 1)
        growth = (sizes > 0) * (sizes / self.typical_size) ** hyperparameters.residual_exponent
        return np.asarray(hyperparameters.residual_std**2 * growth)

    def _compute_prior_noise(self, hyperparameters: Hyperparameters) -> Floats:
        """The scale of the prior of each team's noise variance, [teams]."""
        growth = (self.sizes / self.typical_size) ** hyperparameters.noise_exponent
        return np.asarray(hyperparameters.noise_std**2 * growth + self.rounding_variance)

    def _divide_noise_sums(self, hyperparameters: Hyperparameters, divisors: Floats) -> Floats:
        """Noise variances [teams]: each team's prior and observed sums of squares, over `divisors`."""
        sums = hyperparameters.noise_dof * self._compute_prior_noise(hyperparameters) + self.sums_of_squares
        return np.asarray(np.maximum(sums / divisors, self.rounding_variance))


def _decode_state(state: Floats) -> Hyperparameters:
    return Hyperparameters(*np.exp(state[:6]), *state[6:])


def _sample_states(
    compute_log_density: Callable[[Floats], float], sweep_count: int, rng: np.random.Generator
) -> Floats:
    """States [states, 8] after burn-in, by slice sampling within `_STATE_BOUNDS`: it needs no step size."""
    state = np.array([*np.log(_PRIOR_SCALES / 2), np.log(20), 1.0, 1.0])
    density, states = compute_log_density(state), np.empty((sweep_count, len(state)))
    for sweep in range(sweep_count):
        for index, (lower, upper) in enumerate(_STATE_BOUNDS):
            current, threshold = state[index], density - rng.standard_exponential()
            while True:
                state[index] = rng.uniform(lower, upper)
                if (density := compute_log_density(state)) >= threshold:
                    break
                lower, upper = (state[index], upper) if state[index] < current else (lower, state[index])
        states[sweep] = state
    return states[max(sweep_count // 9, _MIN_SWEEPS // 2) :]
