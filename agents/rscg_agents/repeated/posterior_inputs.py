"""`PosteriorScorer`'s inputs, for each coalition and for the episode. None has a unit or depends on n."""

from typing import NamedTuple

import numpy as np

from rscg_agents.models.posterior import Posterior
from rscg_agents.repeated.bonus import compute_moss_index, infer_bonus_factor
from rscg_env.arrays import Floats, Observations
from rscg_env.compiled import kernel
from rscg_env.envs.repeated.observation import get_time_left, read_count, read_mean, read_std
from rscg_env.games.best import fill_max_welfare
from rscg_env.games.coalitions import get_coalition_sizes
from rscg_env.games.structures import Structures

COALITION_INPUT_COUNT, EPISODE_INPUT_COUNT = 12, 8
SIZE, IS_OBSERVED = 0, 5  # indices of a coalition's inputs
TIME_LEFT, STRUCTURE = 0, 7  # indices of the episode's inputs
_FORBIDDEN_MEAN = -1e6


class PosteriorInputs(NamedTuple):
    """In float32. Scores are in units of the prior's standard deviation, less its mean per member."""

    coalitions: Observations  # [batch, 2**n, COALITION_INPUT_COUNT]
    episode: Observations  # [batch, EPISODE_INPUT_COUNT]
    means: Observations  # [batch, 2**n]
    stds: Observations
    default_bonus: Observations  # [batch, 2**n] or [batch, 1], in standard deviations
    analytic_scores: Observations  # those of the agent `bayes`
    min_scores: Observations  # the MOSS index


def encode_posterior(
    observations: Observations,
    posterior: Posterior,
    bonus: Floats,
    analytic_scores: Floats,
    structures: Structures,
) -> PosteriorInputs:
    sizes, prior_stds = (
        get_coalition_sizes(structures.n_players),
        np.maximum(posterior.pair_std, 1e-7 * posterior.unit),
    )
    min_scores = compute_moss_index(observations, posterior, int(structures.allowed.sum()))
    means, analytic_scores, min_scores = (
        (table - posterior.pair_mean[:, None] * sizes) / prior_stds[:, None]
        for table in (posterior.means, analytic_scores, min_scores)
    )
    tables = means, posterior.stds / prior_stds[:, None], bonus, analytic_scores, min_scores
    inputs = PosteriorInputs(
        np.zeros((*means.shape, COALITION_INPUT_COUNT), np.float32),
        np.zeros((len(means), EPISODE_INPUT_COUNT), np.float32),
        *(table.astype(np.float32) for table in tables),
    )
    allowed_means = np.where(structures.allowed, means, _FORBIDDEN_MEAN)
    _fill_inputs(observations, posterior, allowed_means, prior_stds, sizes, inputs)
    inputs.episode[:, TIME_LEFT] = 2 * get_time_left(observations) - 1
    inputs.episode[:, 1] = np.minimum(infer_bonus_factor(observations, posterior), 2) - 1
    return inputs


@kernel
def _apply_softsign(value: float) -> float:
    """Close to the identity near 0, and within ±3."""
    return value / (1 + abs(value) / 3)


@kernel
def _fill_inputs(
    observations: Observations,
    posterior: Posterior,
    allowed_means: Floats,
    prior_stds: Floats,
    sizes: Floats,
    inputs: PosteriorInputs,
) -> None:
    size, n_players, out, max_welfare = len(sizes), sizes[-1], inputs.coalitions, np.empty(len(sizes))
    posterior_stds, noise_stds = posterior.stds, posterior.noise_stds
    for row, observation in enumerate(observations):
        unit, prior_mean, means = posterior.unit[row], posterior.pair_mean[row], allowed_means[row]
        inverse_scale = 1 / prior_stds[row]
        fill_max_welfare(means, max_welfare)
        observed_count = optimum_std = 0.0
        for coalition in range(1, size):
            count, inverse_size = read_count(observation, coalition), 1 / sizes[coalition]
            std = posterior_stds[row, coalition] * inverse_scale
            noise_std = noise_stds[row, coalition] * inverse_scale
            # The regret of the best structure that contains this coalition.
            gap = max_welfare[-1] - means[coalition] - max_welfare[size - 1 - coalition]
            out[row, coalition, SIZE] = 2 * inverse_size - 1
            out[row, coalition, 1] = _apply_softsign(means[coalition] * inverse_size)
            out[row, coalition, 2] = _apply_softsign(2 * std * inverse_size) - 1
            out[row, coalition, 3] = 2 * std**2 / (std**2 + noise_std**2) - 1
            out[row, coalition, 4] = _apply_softsign(gap / 2) - 1
            if count > 0:
                payoff = read_mean(observation, coalition) * inverse_size
                sample_std = read_std(observation, coalition) * inverse_scale
                out[row, coalition, IS_OBSERVED] = 1.0
                out[row, coalition, 6] = count > 1
                out[row, coalition, 7] = 2 * (count - 1) / (count + 4)
                out[row, coalition, 8] = _apply_softsign((payoff - prior_mean) * inverse_scale)
                out[row, coalition, 9] = _apply_softsign(2 * payoff / unit) - 1
                out[row, coalition, 10] = _apply_softsign(sample_std / noise_std)
                out[row, coalition, 11] = _apply_softsign(2 * noise_std * inverse_size) - 1
                observed_count += 1
                optimum_std += std * (gap < 1e-3)
        episode = inputs.episode[row]
        episode[2] = 4 * observed_count / (observed_count + 20) - 2
        episode[3] = _apply_softsign(2 * np.log(prior_stds[row] / unit) + 2)
        episode[4] = _apply_softsign(3 * prior_mean / unit - 3)
        episode[5] = _apply_softsign(2 * max_welfare[-1] / n_players - 2)
        episode[6] = _apply_softsign(4 * optimum_std / n_players - 1)
        episode[STRUCTURE] = 2 * posterior.structure_probability[row]
