"""The observation of Bargaining-v0. Players are rotated so that the observer is player 0.

It holds the scalars, then each field of the players, then the matrix of partners, then each table over
coalitions. Only this module knows the offsets.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rscg_env.arrays import Bools, Floats, Observations
from rscg_env.compiled import kernel
from rscg_env.envs.bargaining.game_source import MAX_PLAYERS, MIN_PLAYERS
from rscg_env.envs.records import Records
from rscg_env.envs.repeated.observation import PAYOFF_BOUND
from rscg_env.limits import MAX_HORIZON

MAX_PROPOSALS = 1_000
_SCALAR_COUNT, _FIELD_COUNT, _TABLE_COUNT = 5, 6, 4
_VALUE_BOUND = MAX_PLAYERS * PAYOFF_BOUND  # of a value that is imputed from the payoffs per member


class BargainingObservation(NamedTuple):
    """Views of an observation, or of a batch [...]. Flags are 0 or 1."""

    is_acting: Observations  # [...]: whether the observer's action counts in this step
    is_response_phase: Observations  # [...]
    complete_information: Observations  # [...]
    proposals_left: Observations  # [...]: in this round, after the current one
    time_left: Observations  # [...]: the fraction of the rounds that is not yet paid
    is_proposer: Observations  # [..., n]
    is_invited: Observations  # [..., n]: the members of the open proposal, including its proposer
    shares: Observations  # [..., n]: each player's fraction of its coalition's payoff
    proposed_shares: Observations  # [..., n]
    payoffs: Observations  # [..., n]: `shares` times `values`
    offers: Observations  # [..., n]: `proposed_shares` times `values`
    partners: Observations  # [..., n, n]: whether two players are in the same coalition
    allowed: Observations  # [..., 2**n]
    counts: Observations  # [..., 2**n]
    values: Observations  # [..., 2**n]: the true means under complete information, and otherwise estimates
    stds: Observations  # [..., 2**n]: sample stds


def _list_shapes(n_players: int) -> list[tuple[int, ...]]:
    return [
        *[()] * _SCALAR_COUNT,
        *[(n_players,)] * _FIELD_COUNT,
        (n_players, n_players),
        *[(1 << n_players,)] * _TABLE_COUNT,
    ]


_OFFSETS = {n: [0, *accumulate(map(math.prod, _list_shapes(n)))] for n in range(MIN_PLAYERS, MAX_PLAYERS + 1)}
_PLAYERS_BY_WIDTH = {offsets[-1]: n for n, offsets in _OFFSETS.items()}


def make_observation_space(n_players: int) -> spaces.Box:
    """The bounds depend only on `n_players`, so a model transfers between games."""
    low, high = np.zeros(_OFFSETS[n_players][-1], np.float32), np.ones(_OFFSETS[n_players][-1], np.float32)
    lower, upper = split_bargaining_observation(low), split_bargaining_observation(high)
    upper.proposals_left[...], upper.counts[...], upper.stds[...] = MAX_PROPOSALS, MAX_HORIZON, _VALUE_BOUND
    for name in "payoffs", "offers", "values":
        getattr(lower, name)[...], getattr(upper, name)[...] = -_VALUE_BOUND, _VALUE_BOUND
    return spaces.Box(low, high, dtype=np.float32)


def split_bargaining_observation(observation: ArrayLike) -> BargainingObservation:
    """Unpack an observation of `Bargaining-v0`, or a batch of them."""
    array = np.atleast_1d(np.asarray(observation, np.float32))
    if (n_players := _PLAYERS_BY_WIDTH.get(array.shape[-1])) is None:
        raise ValueError(
            f"an observation of Bargaining-v0 has length 4·2ⁿ + n² + 6n + 5, got {array.shape[-1]}"
        )
    offsets = _OFFSETS[n_players]
    return BargainingObservation._make(
        array[..., offsets[index] : offsets[index + 1]].reshape(array.shape[:-1] + shape)
        for index, shape in enumerate(_list_shapes(n_players))
    )


@kernel
def write_negotiation(observations: Observations, episodes: Records, players: Records, active: Bools) -> None:
    """Write all but the tables to `observations` [games, observers, width], in the `active` games."""
    n = players.shape[1]
    for game in range(len(active)):
        episode = episodes[game]
        for observer in range(observations.shape[1] * active[game]):
            is_proposer, is_invited = observer == episode.proposer, episode.proposal >> observer & 1
            is_acting = is_invited and not is_proposer if episode.is_response_phase else is_proposer
            observations[game, observer, 0] = is_acting
            observations[game, observer, 1] = episode.is_response_phase
            observations[game, observer, 2] = episode.complete_information
            observations[game, observer, 3] = episode.proposals - episode.proposal_index - 1
            observations[game, observer, 4] = (episode.horizon - episode.round_count) / episode.horizon
            for position in range(n):
                index = observer + position - n * (observer + position >= n)
                player, start = players[game, index], _SCALAR_COUNT + position
                observations[game, observer, np.uint64(start)] = index == episode.proposer
                observations[game, observer, np.uint64(start + n)] = episode.proposal >> index & 1
                observations[game, observer, np.uint64(start + 2 * n)] = player.share
                observations[game, observer, np.uint64(start + 3 * n)] = player.proposed_share
                observations[game, observer, np.uint64(start + 4 * n)] = player.estimated_payoff
                observations[game, observer, np.uint64(start + 5 * n)] = player.estimated_offer
                start = _SCALAR_COUNT + (_FIELD_COUNT + position) * n
                block = player.block >> observer | player.block << n - observer
                for partner in range(n):
                    observations[game, observer, np.uint64(start + partner)] = block >> partner & 1


@kernel
def write_tables(
    observations: Observations, coalitions: Records, values: Floats, allowed: Bools, n_players: int
) -> None:
    """Write the tables [2**n] of one game to its `observations` [observers, width]."""
    size = len(values)
    start = observations.shape[1] - _TABLE_COUNT * size
    for observer in range(len(observations)):
        for rotated in range(size):
            coalition = (rotated << observer | rotated >> n_players - observer) & size - 1
            statistics, index = coalitions[coalition], start + rotated
            observations[observer, index] = allowed[coalition]
            observations[observer, index + size] = statistics.count
            observations[observer, index + 2 * size] = values[coalition]
            variance = statistics.sum_of_squares / max(statistics.count - 1, 1)
            observations[observer, index + 3 * size] = np.sqrt(variance)
