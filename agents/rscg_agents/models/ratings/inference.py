"""Fits the model of `design.py` to matches, and samples its posterior.

The posterior is a Gaussian variational approximation. The prior scales of the groups of coefficients
maximise the marginal likelihood times a log-normal prior, by Fisher scoring with randomised traces. Samples
come from the joint posterior, so groups of players who rarely meet keep their shared uncertainty.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rscg_agents.models.ratings.communities import find_communities
from rscg_agents.models.ratings.design import Covariate, Design, Group, Matches, build_design
from rscg_agents.models.ratings.gaussian import GaussianPosterior
from rscg_agents.models.ratings.likelihood import (
    NOISE_STD,
    Quadratic,
    expand_gaussian_likelihood,
    expand_ordinal_likelihood,
    fit_threshold,
)
from rscg_env.arrays import Floats, Ints

# The scales of these groups are fitted. Their priors are for a whole side, in log-odds.
_FITTED_GROUPS = [Group.SKILL, Group.DRIFT, Group.COMMUNITY, Group.SYNERGY]
_PRIOR_MEDIANS, _PRIOR_LOG_STD = np.array([1.0, 0.4, 1.0, 0.25]), 1.0
_COVARIATE_SCALE = 1.0
_MAX_SCALE = 300.0  # keeps the linear system well conditioned if the margins have no noise
_MIN_DRIFT_Z_SCORE = 1.5  # with weaker evidence of drift, skills are constant

# These trade accuracy for time. Tuned on simulated logs of 10,000 players and 10⁶ matches.
_MAX_SKILL_COEFFICIENTS, _MAX_PERIODS = 80_000, 48
_MAX_STEPS, _STEP_TOLERANCE = 30, 0.25  # the tolerance is in standard errors of a scale
_MIN_STEP = 0.02  # in the logarithm of a scale
_SOLVER_TOLERANCE, _SAMPLE_TOLERANCE = 2e-3, 6e-3
_FINAL_NEWTON_STEPS = 2
# Entries are those of the design matrix. Beyond the maximum, scales are fitted to a random subset of rows.
_MAX_OPTIMIZATION_ENTRIES = 10**6
_PROBE_WORK, _MAX_PROBES = 10**6, 6  # work is probes × entries
_SAMPLE_BATCH_SIZE, _MAX_BATCHES, _SINGLE_BATCH_ENTRIES = 32, 16, 5 * 10**6


class RatingSamples(NamedTuple):
    """The posterior at the time of the last match, in log-odds. Samples come in antithetic pairs."""

    skills: Floats  # [players, samples], averaging 0 over the players
    newcomer_skills: Floats  # [players, samples]: the mean skill of a newcomer to each player's community
    synergies: Floats  # [pairs, samples]
    pair_keys: Ints  # [pairs]: the pairs in `synergies`; all others have the prior
    home_advantage: Floats  # [samples]
    extra_player_advantage: Floats  # [samples]: of a side that has one more player of skill 0
    scales: Floats  # [groups]: the prior std of each `Group`
    draw_threshold: float
    margin_unit: float | None  # the margin per unit of lead, or None if the margins are ordinal


def sample_ratings(matches: Matches, rng: np.random.Generator, *, ordinal: bool) -> RatingSamples:
    """Fit and sample the model. If `ordinal`, only the order of the margins counts, not their values."""
    communities = find_communities(matches.sides, rng)
    period_count = min(max(_MAX_SKILL_COEFFICIENTS // matches.sides.shape[1], 1), _MAX_PERIODS)
    design = build_design(matches, communities, period_count)
    fit = _Fit(matches, len(design.groups), ordinal, rng)
    share = _MAX_OPTIMIZATION_ENTRIES / design.matrix.nnz
    fit.load_matches(matches, design, share)
    drift_z_score = fit.optimize_scales(_FITTED_GROUPS)
    if design.is_chained.any():
        if share < 1:  # a subset of the matches can miss a drift that matters for the intervals from all
            fit.load_matches(matches, design, 1.0)
            drift_z_score = fit.optimize_scales([Group.DRIFT])
        if drift_z_score < _MIN_DRIFT_Z_SCORE:
            fit.mean = fit.mean[~design.is_chained]
            design = build_design(matches, communities, 1)
            fit.load_matches(matches, design, share)
            fit.optimize_scales(_FITTED_GROUPS)
    fit.load_matches(matches, design, 1.0)
    return fit.sample_posterior(communities)


class _Fit:
    """The optimisation's state: the `scales`, the coefficients' `mean` and each lead's `variances`."""

    def __init__(
        self, matches: Matches, coefficient_count: int, ordinal: bool, rng: np.random.Generator
    ) -> None:
        size = matches.sides.nnz / (2 * len(matches.margins))
        self.prior_medians = _PRIOR_MEDIANS / np.sqrt([size, size, size, max(size * (size - 1) / 2, 1)])
        self.scales, self.mean = np.r_[self.prior_medians, _COVARIATE_SCALE], np.zeros(coefficient_count)
        self.margin_unit = None if ordinal else float(np.abs(matches.margins).mean() or 1) / NOISE_STD
        self.rng = rng

    def load_matches(self, matches: Matches, design: Design, share: float) -> None:
        """Fit a random `share` of the matches from here on."""
        rows = np.flatnonzero(self.rng.random(len(matches.margins)) < share)
        # Matches that share a player are made adjacent, so that their coefficients stay in the CPU's cache.
        rows = rows[np.argsort(design.matrix.indices[design.matrix.indptr[rows]], kind="stable")]
        self.design = design._replace(matrix=design.matrix[rows])
        self.margins, self.weights = matches.margins[rows], matches.weights[rows]
        self.variances = np.zeros(len(rows))
        self._update_mean()

    def optimize_scales(self, groups: list[Group]) -> float:
        """Fit `mean`, `margin_unit` and the scales of `groups`. Returns the drift variance's z-score.

        Let A be the identity minus the posterior covariance of the standardised innovations u. For a group's
        log scale, the score is |u|² − tr A over that group, and the Fisher information between two groups is
        twice the squared norm of their block of A. Products of A with random signs estimate both.
        """
        probe_count = min(_PROBE_WORK // self.design.matrix.nnz + 2, _MAX_PROBES)
        in_group = self.design.groups[:, None] == groups
        probes = self.rng.choice([-1.0, 1.0], (*in_group.shape, probe_count)) * in_group[:, :, None]
        noise_seed = self.rng.integers(2**63)  # every step has the same noise, so that the steps converge
        solutions, steps, damping = None, np.zeros(len(groups)), np.ones(len(groups))
        for _ in range(_MAX_STEPS):
            posterior = self._update_mean()
            probe_gradients = posterior.apply_likelihood(
                posterior.accumulate_innovations(probes.reshape(len(probes), -1))
            )
            sample_gradients = posterior.sample_gradients(probe_count, np.random.default_rng(noise_seed))
            solutions = posterior.solve(
                np.c_[probe_gradients, sample_gradients], _SOLVER_TOLERANCE, solutions
            )
            self._update_variances(solutions[:, -probe_count:])
            unit_step = self._update_margin_unit(posterior)

            products = (posterior.standardizer @ solutions[:, :-probe_count]).reshape(probes.shape)
            traces = np.einsum("igp,igp->g", probes, products) / probe_count
            scores = (posterior.standardizer @ self.mean) ** 2 @ in_group - traces
            information = in_group.T @ np.mean(products**2, axis=2)
            information += information.T
            previous_steps, (steps, errors) = steps, self._compute_steps(groups, scores, information)
            damping[steps * previous_steps < 0] /= 2
            steps *= damping
            self.scales[groups] *= np.exp(steps)
            tolerances = np.maximum(_STEP_TOLERANCE * errors, _MIN_STEP)
            if (np.abs(steps) < tolerances).all() and abs(unit_step) < _MIN_STEP:
                break
        index = groups.index(Group.DRIFT)
        score, precision = scores[index], information[index, index]
        return float((precision / 2 + score) / np.sqrt(precision)) if precision else 0.0

    def _compute_steps(
        self, groups: list[Group], scores: Floats, information: Floats
    ) -> tuple[Floats, Floats]:
        """The change of each log scale, and its standard error, after adding the prior."""
        scales = self.scales[groups]
        covariance = np.linalg.inv(information + np.eye(len(scales)) / _PRIOR_LOG_STD**2)
        steps = covariance @ (scores - np.log(scales / self.prior_medians[groups]) / _PRIOR_LOG_STD**2)
        # The score is nearly linear in the variance, so the step is taken there.
        steps = np.log(np.clip(1 + 2 * steps, 0.1, 30)) / 2
        return np.minimum(steps, np.log(_MAX_SCALE / scales)), np.sqrt(np.abs(covariance.diagonal()))

    def _expand_likelihood(self) -> Quadratic:
        margins, weights, leads = self.margins, self.weights, self.design.matrix @ self.mean
        if self.margin_unit is None:
            return expand_ordinal_likelihood(margins, weights, leads, self.variances)
        return expand_gaussian_likelihood(margins / self.margin_unit, weights, leads)

    def _update_mean(self) -> GaussianPosterior:
        """Take one Newton step. Returns the posterior whose precision it used."""
        gradients, precisions = self._expand_likelihood()
        posterior = GaussianPosterior(self.design, self.scales, precisions)
        prior_gradient = posterior.standardizer.T @ (posterior.standardizer @ self.mean)
        gradient = gradients @ self.design.matrix - prior_gradient
        self.mean += posterior.solve(gradient[:, None], _SOLVER_TOLERANCE)[:, 0]
        return posterior

    def _update_variances(self, deviations: Floats) -> None:
        """From zero-mean posterior samples [coefficients, samples]."""
        leads = self.design.matrix @ deviations
        self.variances = np.einsum("ij,ij->i", leads, leads) / leads.shape[1]

    def _update_margin_unit(self, posterior: GaussianPosterior) -> float:
        """Maximise the marginal likelihood over `margin_unit`. Returns the change of its logarithm."""
        if self.margin_unit is None or not self.margins.any():
            return 0.0
        gradients, precisions = self._expand_likelihood()
        innovations = posterior.standardizer @ self.mean
        sum_of_squares = gradients @ (gradients / precisions) + innovations @ innovations
        factor = float(np.sqrt(sum_of_squares / self.weights.sum()))
        self.margin_unit *= factor
        self.mean /= factor
        return float(np.log(factor))

    def sample_posterior(self, communities: sparse.csr_array) -> RatingSamples:
        design, rng, player_count = self.design, self.rng, communities.shape[0]
        posterior = self._update_mean()
        reported = np.r_[design.latest_skills, np.flatnonzero(design.groups >= Group.COMMUNITY)]
        batches = []
        for _ in range(min(math.ceil(math.sqrt(_SINGLE_BATCH_ENTRIES / design.matrix.nnz)), _MAX_BATCHES)):
            batch = posterior.solve(posterior.sample_gradients(_SAMPLE_BATCH_SIZE, rng), _SAMPLE_TOLERANCE)
            batches.append(batch[reported])
        self._update_variances(batch)
        for _ in range(_FINAL_NEWTON_STEPS):
            self._update_mean()

        deviations = np.hstack(batches)
        if design.is_chained.any():
            idle_stds = self.scales[Group.DRIFT] * np.sqrt(design.idle_times)
            deviations[:player_count] += rng.normal(0, idle_stds[:, None], deviations[:player_count].shape)
        samples = self.mean[reported, None] + np.hstack([deviations, -deviations])
        skills, offsets, synergies = np.split(samples[: -len(Covariate)], np.cumsum(communities.shape))
        offsets = communities @ offsets
        skills += offsets + np.outer(design.experience, samples[Covariate.EXPERIENCE])
        average, leads = skills.mean(axis=0), design.matrix @ self.mean
        return RatingSamples(
            skills - average,
            offsets - average,
            synergies,
            design.pair_keys,
            samples[Covariate.HOME],
            samples[Covariate.SIDE_SIZE] + average,
            self.scales,
            fit_threshold(self.margins == 0, self.weights, leads, self.variances),
            self.margin_unit,
        )
