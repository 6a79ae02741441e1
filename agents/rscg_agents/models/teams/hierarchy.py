"""A Gibbs sampler for the hyperparameters: the noise, the prior scales, the size effects and the clusters.

    payoff  = effect of the team's size + Σ skills + Σ synergies + noise
    skill   ~ Normal(0, skill_std²)
    synergy ~ Normal(contrast · (½ within a cluster, -½ across), pair_std²)

The two stds and the contrast have Cauchy priors, so each can vanish or dominate. A sweep interweaves two
updates: a non-centred one, given the standardized effects, which mixes well on few payoffs; and a centred
one, given the effects themselves, which mixes well on many.
"""

from typing import NamedTuple

import numpy as np

from rscg_agents.models.teams.design import Design, Indices, get_effect_indices
from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel, summing_kernel

# Priors, in units of the payoffs' std. A scale is that of the total over a typical team.
_SKILL_SCALE, _PAIR_SCALE, _CONTRAST_SCALE = 0.4, 0.6, 0.3
_NOISE_PRIOR_VARIANCE, _NOISE_PRIOR_DOF = 0.25, 2.0  # of a scaled inverse chi-squared prior
_CLUSTER_COUNT, _CLUSTER_CONCENTRATION = 8, 0.4

SKILL_STD, PAIR_STD, CONTRAST = range(3)


class Hyperparameters(NamedTuple):
    """States of the chain, one a row, in the design's units."""

    noise: Floats  # [states]
    scales: Floats  # [states, 3]: indexed by SKILL_STD, PAIR_STD and CONTRAST; a std's sign is arbitrary
    size_effects: Floats  # [states, basis size]: the coefficients of the columns of `size_basis`
    clusters: Ints  # [states, n]

    def select_states(self, indices: Ints | slice) -> Hyperparameters:
        return Hyperparameters(
            self.noise[indices], self.scales[indices], self.size_effects[indices], self.clusters[indices]
        )


class GibbsSampler:
    """A Markov chain that resumes from its last state, also on a design with more rows."""

    def __init__(self, n_players: int, rng: np.random.Generator) -> None:
        self._effect_indices, self._rng = get_effect_indices(n_players), rng
        self._effects = np.zeros(n_players * (n_players + 1) // 2)  # standardized
        self._scales, self._clusters = np.full(3, 0.3), rng.integers(3, size=n_players)
        self._noise = 0.7

    def sample_states(
        self, design: Design, size_basis: Floats, state_count: int, thinning: int = 1
    ) -> Hyperparameters:
        """Sample `state_count` more states, `thinning` sweeps apart.

        A size's effect is its row of `size_basis` [n + 1, basis size] times standard normal coefficients.
        """
        size = max(float(design.weights @ design.sizes / design.weights.sum()), 2.0)
        pairs = size * (size - 1) / 2
        priors = np.array([_SKILL_SCALE**2 / size, _PAIR_SCALE**2 / pairs, _CONTRAST_SCALE**2 / pairs])
        samples = Hyperparameters(
            np.empty(state_count),
            np.empty((state_count, 3)),
            np.empty((state_count, size_basis.shape[1])),
            np.empty((state_count, len(self._clusters)), np.int64),
        )
        state = self._effects, self._scales, self._clusters, self._noise
        _run_sweeps(design, self._effect_indices, size_basis, priors, *state, thinning, samples, self._rng)
        self._noise = samples.noise[-1]
        return samples


@summing_kernel
def _run_sweeps(
    design: Design,
    effect_indices: Ints,
    size_basis: Floats,
    priors: Floats,
    effects: Floats,
    scales: Floats,
    clusters: Ints,
    noise: float,
    thinning: int,
    samples: Hyperparameters,
    rng: np.random.Generator,
) -> None:
    n_players, rows = len(clusters), len(design.sizes)
    starts, effect_rows = _transpose_design(design, len(effects))
    residuals, variances, payoff_count = np.empty(rows), np.empty(3), 0.0
    features, cluster_counts = np.empty((3 + size_basis.shape[1], rows)), np.empty((rows, _CLUSTER_COUNT))
    for row in range(rows):
        payoff_count += design.weights[row]
    for sweep in range(len(samples.noise) * thinning):
        state = sweep // thinning
        # A Cauchy prior is a scale mixture of normals: sample the variance.
        for scale_index in range(3):
            variances[scale_index] = (priors[scale_index] + scales[scale_index] ** 2) / (
                2 * rng.standard_exponential()
            )
        _fill_features(design, size_basis, effects, clusters, features, cluster_counts)
        _sample_scales(
            design, features, noise, variances, scales, samples.size_effects[state], residuals, rng
        )
        # Record the state now, while the size effects are conditioned on the current clusters.
        samples.noise[state] = noise
        for scale_index in range(3):
            samples.scales[state, scale_index] = scales[scale_index]
        for player in range(n_players):
            samples.clusters[state, player] = clusters[player]

        _sample_effects(
            design.weights, starts, effect_rows, n_players, scales, noise, effects, residuals, rng
        )
        _sample_clusters(
            design, starts, effect_rows, scales[CONTRAST], noise, clusters, cluster_counts, residuals, rng
        )
        square_sum = design.sum_of_squares + _NOISE_PRIOR_VARIANCE * _NOISE_PRIOR_DOF
        for row in range(rows):
            square_sum += design.weights[row] * residuals[row] ** 2
        noise = np.sqrt(square_sum / rng.chisquare(payoff_count + _NOISE_PRIOR_DOF))
        _resample_centred_scales(effect_indices, starts, variances, effects, scales, clusters, rng)


@kernel
def _transpose_design(design: Design, n_effects: int) -> tuple[Ints, Indices]:
    """Transpose the design: return each effect's start [effects + 1] in an array of rows, and that array."""
    ends, rows = np.zeros(n_effects + 2, np.int64), np.empty(len(design.effects), np.uint32)
    for effect in design.effects:
        ends[effect + 2] += 1
    for effect in range(n_effects):
        ends[effect + 2] += ends[effect + 1]
    for row in range(len(design.sizes)):
        for position in range(design.starts[row], design.starts[row + 1]):
            rows[ends[design.effects[position] + 1]] = row
            ends[design.effects[position] + 1] += 1
    return ends[:-1], rows


@kernel
def _fill_features(
    design: Design,
    size_basis: Floats,
    effects: Floats,
    clusters: Ints,
    features: Floats,
    cluster_counts: Floats,
) -> None:
    """Fill the regressors `features` [3 + basis size, rows], and `cluster_counts` [rows, clusters]."""
    for row in range(len(design.sizes)):
        start, size = design.starts[row], design.sizes[row]
        skills = pairs = within_count = 0.0
        for cluster in range(_CLUSTER_COUNT):
            cluster_counts[row, cluster] = 0.0
        for index in range(size):
            player = design.effects[np.uint64(start + index)]
            skills += effects[player]
            within_count += cluster_counts[row, np.uint64(clusters[player])]
            cluster_counts[row, np.uint64(clusters[player])] += 1
        for position in range(start + size, design.starts[row + 1]):
            pairs += effects[design.effects[np.uint64(position)]]
        features[SKILL_STD, row], features[PAIR_STD, row] = skills, pairs
        features[CONTRAST, row] = within_count - size * (size - 1) / 4
        for column in range(size_basis.shape[1]):
            features[3 + column, row] = size_basis[size, column]


@summing_kernel
def _sample_scales(
    design: Design,
    features: Floats,
    noise: float,
    variances: Floats,
    scales: Floats,
    size_effects: Floats,
    residuals: Floats,
    rng: np.random.Generator,
) -> None:
    """Sample `scales` and `size_effects` jointly, since the payoffs are linear in them; set `residuals`."""
    width, rows = features.shape
    precision, information = np.zeros((width, width)), np.zeros(width)
    for first in range(width):
        for second in range(first + 1):
            total = 0.0
            for row in range(rows):
                total += design.weights[row] * features[first, row] * features[second, row]
            precision[first, second] = precision[second, first] = total / noise**2
        precision[first, first] += 1 / variances[first] if first < 3 else 1.0
        precision[first, first] *= 1 + 1e-12  # with a single team size the basis is collinear
        total = 0.0
        for row in range(rows):
            total += design.weights[row] * features[first, row] * design.targets[row]
        information[first] = total / noise**2
    sample = _sample_normal(precision, information, rng)

    for row in range(rows):
        residuals[row] = design.targets[row]
    for first in range(width):
        if first < 3:
            scales[first] = sample[first]
        else:
            size_effects[first - 3] = sample[first]
        for row in range(rows):
            residuals[row] -= sample[first] * features[first, row]


@kernel
def _sample_normal(precision: Floats, information: Floats, rng: np.random.Generator) -> Floats:
    """Sample from Normal(precision⁻¹ · information, precision⁻¹)."""
    lower, sample = np.linalg.cholesky(precision), information.copy()
    for first in range(len(information)):
        for second in range(first):
            sample[first] -= lower[first, second] * sample[second]
        sample[first] /= lower[first, first]
    for first in range(len(information) - 1, -1, -1):
        sample[first] += rng.standard_normal()
        for second in range(first + 1, len(information)):
            sample[first] -= lower[second, first] * sample[second]
        sample[first] /= lower[first, first]
    return sample


@kernel
def _sample_effects(
    weights: Floats,
    starts: Ints,
    effect_rows: Indices,
    n_players: int,
    scales: Floats,
    noise: float,
    effects: Floats,
    residuals: Floats,
    rng: np.random.Generator,
) -> None:
    """Sample each observed effect given the others, and update `residuals`."""
    for effect in range(len(effects)):
        start, end = np.uint64(starts[effect]), np.uint64(starts[effect + 1])
        if start < end:
            std = scales[SKILL_STD if effect < n_players else PAIR_STD]
            weight = information = 0.0
            for position in range(start, end):
                weight += weights[effect_rows[position]]
                information += weights[effect_rows[position]] * residuals[effect_rows[position]]
            variance = noise**2 / (noise**2 + weight * std**2)
            mean = variance * std / noise**2 * (information + weight * std * effects[effect])
            change = mean + np.sqrt(variance) * rng.standard_normal() - effects[effect]
            effects[effect] += change
            for position in range(start, end):
                residuals[effect_rows[position]] -= std * change


@summing_kernel
def _sample_clusters(
    design: Design,
    starts: Ints,
    effect_rows: Indices,
    contrast: float,
    noise: float,
    clusters: Ints,
    cluster_counts: Floats,
    residuals: Floats,
    rng: np.random.Generator,
) -> None:
    """Sample each player's cluster given the payoffs, and update `cluster_counts` and `residuals`."""
    log_likelihoods, weights = np.zeros(_CLUSTER_COUNT), design.weights
    for player in range(len(clusters)):
        old, teams = clusters[player], effect_rows[starts[player] : starts[player + 1]]
        clusters[player] = -1
        log_likelihoods[:] = 0.0
        for row in teams:
            base_residual = residuals[row] + contrast * (cluster_counts[row, old] - 1)
            for cluster in range(_CLUSTER_COUNT):
                added = contrast * (cluster_counts[row, cluster] - (cluster == old))
                log_likelihoods[cluster] += weights[row] * added * (base_residual - added / 2)
        for cluster in range(_CLUSTER_COUNT):
            log_likelihoods[cluster] /= noise**2
        clusters[player] = new = _sample_cluster(log_likelihoods, clusters, rng)
        if new != old:
            for row in teams:
                cluster_counts[row, old] -= 1
                residuals[row] += contrast * (cluster_counts[row, old] - cluster_counts[row, new])
                cluster_counts[row, new] += 1


@kernel
def _sample_cluster(log_likelihoods: Floats, clusters: Ints, rng: np.random.Generator) -> int:
    """Sample a cluster for the player marked -1 in `clusters`. Overwrites `log_likelihoods`."""
    max_log_likelihood, total = -np.inf, 0.0
    for cluster in range(_CLUSTER_COUNT):
        max_log_likelihood = max(max_log_likelihood, log_likelihoods[cluster])
    for cluster in range(_CLUSTER_COUNT):
        member_count = 0
        for player in range(len(clusters)):
            member_count += clusters[player] == cluster
        total += (member_count + _CLUSTER_CONCENTRATION) * np.exp(
            log_likelihoods[cluster] - max_log_likelihood
        )
        log_likelihoods[cluster] = total
    threshold, cluster = rng.random() * total, 0
    while cluster < _CLUSTER_COUNT - 1 and log_likelihoods[cluster] <= threshold:
        cluster += 1
    return cluster


@summing_kernel
def _resample_centred_scales(
    effect_indices: Ints,
    starts: Ints,
    variances: Floats,
    effects: Floats,
    scales: Floats,
    clusters: Ints,
    rng: np.random.Generator,
) -> None:
    """Resample the clusters and the stds, and adjust `effects` so that no skill or synergy changes."""
    n_players, step = len(clusters), scales[CONTRAST] / scales[PAIR_STD]
    log_likelihoods = np.zeros(_CLUSTER_COUNT)
    for player in range(n_players):
        old = clusters[player]
        clusters[player] = -1
        log_likelihoods[:] = 0.0
        for second in range(n_players):
            pair = effect_indices[player, second]
            if second != player and starts[pair] < starts[pair + 1]:
                effects[pair] += step * (clusters[second] == old)
                log_likelihoods[clusters[second]] += step * (effects[pair] - step / 2)
        new = _sample_cluster(log_likelihoods, clusters, rng)
        for second in range(n_players):
            pair = effect_indices[player, second]
            if clusters[second] == new and starts[pair] < starts[pair + 1]:
                effects[pair] -= step
        clusters[player] = new

    for scale_index, first, last in ((SKILL_STD, 0, n_players), (PAIR_STD, n_players, len(effects))):
        observed_count, square_sum = 0, 0.0
        for effect in range(first, last):
            if starts[effect] < starts[effect + 1]:
                observed_count, square_sum = observed_count + 1, square_sum + effects[effect] ** 2
        if observed_count > 1:
            # A Metropolis step: propose from the likelihood, and accept by the prior ratio.
            factor = np.sqrt(square_sum / rng.chisquare(observed_count - 1))
            if rng.standard_exponential() > scales[scale_index] ** 2 * (factor**2 - 1) / (
                2 * variances[scale_index]
            ):
                scales[scale_index] *= factor
                for effect in range(first, last):
                    effects[effect] /= factor
