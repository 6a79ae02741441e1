"""The observation of Teams-v0. `TeamStatistics` lists its parts; pairs follow `get_pair_indices`."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from rscg_env.arrays import Floats
from rscg_env.envs.repeated.observation import PAYOFF_BOUND
from rscg_env.games.pairs import build_pair_matrix, get_pair_indices
from rscg_env.limits import MAX_HORIZON

_FLOAT32_TOLERANCE = 1e-6  # relative; smaller differences between means are rounding errors


class TeamStatistics(NamedTuple):
    """The parts of an observation. A mean is 0 until its count is above 0."""

    counts: NDArray[Any]  # [..., n]: the rounds that each player has played
    means: NDArray[Any]  # [..., n]: the mean payoff of their teams
    pair_counts: NDArray[Any]  # [..., n, n]: the rounds in which the two shared a team
    pair_means: NDArray[Any]  # [..., n, n]: the mean payoff of those teams
    teams: NDArray[Any]  # [..., n]: each player's label in the last round, -1 before the first
    payoffs: NDArray[Any]  # [..., n]: their team's payoff in that round
    time_left: NDArray[Any]  # [...]: the fraction of the horizon


def make_observation_space(n_players: int) -> spaces.Box:
    count, payoff = (0, MAX_HORIZON), (-PAYOFF_BOUND, PAYOFF_BOUND)
    bounds = count, payoff, count, payoff, (-1, n_players), payoff, (0, 1)
    low, high = np.repeat(np.array(bounds, np.float32), _get_part_lengths(n_players), axis=0).T
    return spaces.Box(low, high, dtype=np.float32)


def get_observation_views(observations: NDArray[Any]) -> TeamStatistics:
    """Return views into `observations` [..., width], with pairs as [..., pairs] and the time as [..., 1]."""
    width = observations.shape[-1]
    n_players = math.isqrt(width) - 1
    if n_players < 1 or width != sum(_get_part_lengths(n_players)):
        raise ValueError(f"an observation of Teams-v0 has length n² + 3n + 1, got {width}")
    parts, start = [], 0
    for length in _get_part_lengths(n_players):
        parts.append(observations[..., start : start + length])
        start += length
    return TeamStatistics(*parts)


def split_teams_observation(observation: ArrayLike) -> TeamStatistics:
    """Unpack one observation of `Teams-v0` [width], or a batch [..., width].

    Returns `counts` and `means` by player [..., n], `pair_counts` and `pair_means` [..., n, n], the last
    round's labels `teams` and each player's team's `payoffs` [..., n], and the fraction `time_left` [...].
    """
    parts = get_observation_views(np.array(observation, np.float64, ndmin=1))
    n_players = parts.counts.shape[-1]
    return parts._replace(
        pair_counts=build_pair_matrix(parts.pair_counts, n_players),
        pair_means=build_pair_matrix(parts.pair_means, n_players),
        teams=parts.teams.astype(np.int64),
        time_left=parts.time_left[..., 0][()],
    )


def compute_pair_gains(statistics: TeamStatistics) -> Floats:
    """Return each pair's mean payoff less the average of its two players' means, [batch, pairs].

    `statistics` comes from `get_observation_views`. The unit is the root mean square over the observed pairs,
    and an unobserved pair gets 0.
    """
    means, is_observed = statistics.means.astype(np.float64), statistics.pair_counts > 0
    first, second = get_pair_indices(means.shape[1])
    gains = is_observed * (statistics.pair_means - (means[:, first] + means[:, second]) / 2)
    rms = np.sqrt((gains**2).sum(axis=1) / np.maximum(is_observed.sum(axis=1), 1))
    rounding_error = _FLOAT32_TOLERANCE * np.abs(means).max(axis=1) + 1e-300
    return np.asarray(gains / (rms + rounding_error)[:, None])


def _get_part_lengths(n_players: int) -> tuple[int, ...]:
    pair_count = n_players * (n_players - 1) // 2
    return n_players, n_players, pair_count, pair_count, n_players, n_players, 1
