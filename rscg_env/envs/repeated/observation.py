"""The observation of RSCG-v0: the statistics, alone or in a dict with the players' features.

The statistics are the counts, sample means and sample stds of coalitions 1 … 2ⁿ−1, then the time left. Only
this module knows the offsets. Kernels use the `read_*` and `write_*` functions.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rscg_env.arrays import Floats, Observations
from rscg_env.compiled import kernel
from rscg_env.limits import MAX_HORIZON, MAX_PAYOFF

PAYOFF_BOUND = 100 * MAX_PAYOFF  # leaves room for Gaussian noise at the largest mean and std


class FeatureObservation(TypedDict):
    """The observation under `observe_features=True`."""

    statistics: Observations  # [..., width]
    features: Observations  # [..., n, d]


type AnyObservation = Observations | FeatureObservation


class Statistics(NamedTuple):
    """Value tables [..., 2**n], and the fraction of the horizon left [...]."""

    counts: Floats
    means: Floats
    stds: Floats
    time_left: Any


def make_statistics_space(n_players: int) -> spaces.Box:
    lengths = [(1 << n_players) - 1] * 3 + [1]
    low = np.repeat(np.array([0, -PAYOFF_BOUND, 0, 0], np.float32), lengths)
    high = np.repeat(np.array([MAX_HORIZON, PAYOFF_BOUND, 2 * PAYOFF_BOUND, 1], np.float32), lengths)
    return spaces.Box(low, high, dtype=np.float32)


def add_feature_space(statistics: spaces.Box, n_players: int, feature_count: int) -> spaces.Box | spaces.Dict:
    """The `Dict` space of `statistics` and the features, or `statistics` itself if `feature_count` is 0."""
    if feature_count == 0:
        return statistics
    features = spaces.Box(-MAX_PAYOFF, MAX_PAYOFF, (n_players, feature_count), np.float32)
    return spaces.Dict(statistics=statistics, features=features)


def infer_player_count(width: int) -> int:
    """The number of players whose statistics have the length `width`."""
    n_players = ((width + 2) // 3).bit_length() - 1
    if n_players < 1 or width != 3 * (1 << n_players) - 2:
        raise ValueError(f"an observation of RSCG-v0 has length 3·(2ⁿ − 1) + 1, got {width}")
    return n_players


def split_features(observation: Any) -> tuple[Any, Any]:
    """The statistics [..., width], and the features [..., n, d] or None.

    `observation` is one observation or a batch, of arrays or tensors, or the observation space.
    """
    if not isinstance(observation, np.ndarray) and isinstance(observation, Mapping):  # the ABC check is slow
        return observation["statistics"], observation["features"]
    return observation, None


def split_observation(observation: ArrayLike | FeatureObservation) -> Statistics:
    """Unpack the statistics of an `RSCG-v0` observation, or of a batch, into tables indexed by bitmask."""
    array = np.atleast_1d(split_features(observation)[0])
    size, batch_shape = 1 << infer_player_count(array.shape[-1]), array.shape[:-1]
    tables = np.zeros((3, *batch_shape, size))
    for index, table in enumerate(tables):
        table[..., 1:] = array[..., index * (size - 1) : (index + 1) * (size - 1)]
    return Statistics(tables[0], tables[1], tables[2], get_time_left(array).astype(np.float64)[()])


def join_observation(
    counts: ArrayLike, means: ArrayLike, stds: ArrayLike, time_left: ArrayLike
) -> Observations:
    """The inverse of `split_observation`."""
    parts = [np.asarray(table)[..., 1:] for table in (counts, means, stds)]
    return np.concatenate([*parts, np.asarray(time_left)[..., None]], axis=-1, dtype=np.float32)


def get_time_left(statistics: Any) -> Any:
    """The fraction of the horizon left [...], as a view of an array or a tensor [..., width]."""
    return statistics[..., -1]


# The kernels below take the statistics of one copy [width], and a nonempty coalition.


@kernel
def read_count(observation: Observations, coalition: int) -> np.float32:
    return np.float32(observation[coalition - 1])


@kernel
def read_mean(observation: Observations, coalition: int) -> np.float32:
    return np.float32(observation[len(observation) // 3 + coalition - 1])


@kernel
def read_std(observation: Observations, coalition: int) -> np.float32:
    return np.float32(observation[len(observation) // 3 * 2 + coalition - 1])


@kernel
def read_time_left(observation: Observations) -> np.float32:
    return np.float32(observation[-1])


@kernel
def write_statistics(observation: Observations, coalition: int, count: int, mean: float, std: float) -> None:
    length = len(observation) // 3
    observation[coalition - 1] = count
    observation[length + coalition - 1] = mean
    observation[2 * length + coalition - 1] = std


@kernel
def write_time_left(observation: Observations, fraction: float) -> None:
    observation[-1] = fraction
