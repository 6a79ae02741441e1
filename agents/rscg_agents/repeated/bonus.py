"""What an observation implies: the posterior, the remaining rounds, and the exploration bonuses."""

import numpy as np

from rscg_agents.models.posterior import Posterior, compute_posterior
from rscg_env.arrays import Floats, Observations
from rscg_env.compiled import summing_kernel
from rscg_env.envs.repeated.observation import (
    get_time_left,
    infer_player_count,
    read_count,
    split_observation,
)
from rscg_env.games.coalitions import get_coalition_sizes

_DEFAULT_HORIZON = 100.0  # assumed in the first round, whose observation does not determine the horizon
# Tuned on the paper's three distributions, at 5 to 10 players and 30 to 1,000 rounds.
_LOG_BONUS, _ROOT_LOG_BONUS = 0.4, 0.86
_LONG_TAIL_SKEWNESS = 1.5  # from this skewness on, the bonus keeps growing like the logarithm
# The MOSS index applies until a coalition's count is its equal share of the remaining rounds, over this.
_SHARE_DIVISOR = 3.0  # tuned on the tests' easy games


def infer_posterior(observations: Observations) -> Posterior:
    """The analytic posterior for each of `observations` [batch, width]."""
    return compute_posterior(*split_observation(observations)[:3])


def infer_round_counts(observations: Observations) -> tuple[Floats, Floats]:
    """The rounds played and the horizon [batch], which follow from the counts and the time left."""
    sizes = get_coalition_sizes(infer_player_count(observations.shape[1]))
    played = _count_played_rounds(observations, sizes)
    fraction_played = np.maximum(1 - get_time_left(observations).astype(np.float64), 1e-7)
    return played, np.where(played > 0, np.maximum(played / fraction_played, 1), _DEFAULT_HORIZON)


def count_remaining_rounds(observations: Observations) -> Floats:
    """The rounds that remain after this one, [batch]."""
    played, horizon = infer_round_counts(observations)
    return np.maximum(horizon - played - 1, 0)


@summing_kernel
def _count_played_rounds(observations: Observations, sizes: Floats) -> Floats:
    """Each round adds n to Σ count · size."""
    played = np.zeros(len(observations))
    for row, observation in enumerate(observations):
        memberships = 0.0
        for coalition in range(1, len(sizes)):
            memberships += read_count(observation, coalition) * sizes[coalition]
        played[row] = memberships / sizes[-1]
    return played


def compute_bonus_factor(
    horizon: Floats | float, time_left: Floats | Observations | float, skewness: Floats | float = 0.0
) -> Floats:
    """The bonus in posterior stds: 0.4 · ln(horizon + 1) · √(fraction left after this round).

    Past 100 rounds it grows only like a Gaussian quantile, √ln, unless the payoffs have a long upper tail.
    """
    log_horizon = np.log(horizon + 1)
    excess = np.maximum(_LOG_BONUS * log_horizon - _ROOT_LOG_BONUS * np.sqrt(log_horizon), 0)
    factor = _LOG_BONUS * log_horizon - np.clip(_LONG_TAIL_SKEWNESS - skewness, 0, 1) * excess
    return np.asarray(factor * np.sqrt(np.maximum(time_left - 1 / horizon, 0)))


def infer_bonus_factor(observations: Observations, posterior: Posterior) -> Floats:
    """`compute_bonus_factor` for each of `observations`, [batch]."""
    horizon = infer_round_counts(observations)[1]
    return compute_bonus_factor(horizon, get_time_left(observations), posterior.skewness)


def compute_moss_index(observations: Observations, posterior: Posterior, allowed_count: int) -> Floats:
    """A lower bound [batch, 2**n] on each coalition's score, in case the model is misspecified.

    The MOSS index depends on a coalition's count, not on its posterior std. It is unbounded in the horizon,
    so a few low payoffs or misleading neighbours cannot exclude a coalition permanently. It is −∞ unless
    the remaining rounds far outnumber the `allowed_count` coalitions.
    """
    scores = np.full(posterior.means.shape, -np.inf)
    target_counts = count_remaining_rounds(observations) / (_SHARE_DIVISOR * allowed_count)
    if target_counts.max() > 1:
        counts, _, stds = (table[:, 1:] for table in split_observation(observations)[:3])
        next_counts, means = counts + 1, posterior.means[:, 1:]
        sizes = get_coalition_sizes(infer_player_count(observations.shape[1]))[1:]
        variances = sizes**2 * ((means / sizes).var(axis=1) + posterior.pair_std**2)[:, None]
        # A few equal payoffs, such as consecutive losses, do not bound a coalition's noise.
        min_noise_stds = ((counts > 1) & (stds == 0)) * stds.max(axis=1, keepdims=True)
        variances += np.maximum(posterior.noise_stds[:, 1:], min_noise_stds) ** 2
        ratios = np.maximum(target_counts[:, None] / next_counts, 1)
        indices = means + np.sqrt(2 * variances * np.log(ratios) / next_counts)
        scores[:, 1:] = np.where(ratios > 1, indices, -np.inf)
    return scores
