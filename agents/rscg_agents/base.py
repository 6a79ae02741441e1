"""The interface of every agent, which is Stable-Baselines3's `predict`, and a base class for it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from rscg_env.arrays import Bools, Floats, Ints, Observations
from rscg_env.envs.access import AnyEnv, get_single_space
from rscg_env.seeding import Stream, make_generator

type Observation = ArrayLike | Mapping[str, ArrayLike]  # one, or a batch
type Prediction = tuple[NDArray[Any], Any]  # the actions, and a recurrent policy's state


class Predictor(Protocol):
    """Any object with Stable-Baselines3's `predict`: an `Agent`, an SB3 model or its policy."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Bools | None = None,
        deterministic: bool = False,
    ) -> Prediction: ...


class ObservationBatch(NamedTuple):
    """Validated observations, with a batch axis."""

    statistics: Observations  # [batch, width]
    features: Observations | None  # [batch, n, d], from a Dict observation
    shape: tuple[int, ...]  # of the caller's batch: () for a single observation

    def restore_shape[T: np.generic](self, results: NDArray[T]) -> NDArray[T]:
        """`results` [batch, ...], without the batch axis if the caller gave a single observation."""
        return results.reshape(self.shape + results.shape[1:])


class Agent(ABC):
    """Subclasses implement `act`. They see observations only, and draw random numbers from `self.rng`."""

    def __init__(self, env: AnyEnv, seed: int | None = None) -> None:
        self.rng = make_generator(seed, Stream.AGENT)
        (self._width,) = get_statistics_space(get_single_space(env, "observation")).shape

    @abstractmethod
    def act(self, observations: Observations) -> Ints | Floats:
        """The actions [batch, ...] for `observations` [batch, width]: a Dict observation's statistics."""

    def act_with_features(self, observations: Observations, features: Observations) -> Ints | Floats:
        """The actions for Dict observations. Override it to use the players' `features` [batch, n, d]."""
        return self.act(observations)

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Bools | None = None,
        deterministic: bool = False,
    ) -> Prediction:
        """The action for one observation (an index is a 0-d array) or a batch, and `state` unchanged.

        A strategy's randomness is part of its definition, so `deterministic` has no effect.
        """
        statistics, features, _ = batch = self.parse_observation(observation)
        actions = self.act(statistics) if features is None else self.act_with_features(statistics, features)
        return batch.restore_shape(np.asarray(actions)), state

    def parse_observation(self, observation: Observation) -> ObservationBatch:
        """Validate one observation or a batch, of a Box or a Dict space."""
        if isinstance(observation, tuple):
            raise ValueError("got a tuple, not an observation: reset() returns (observation, info)")
        parts = observation if isinstance(observation, Mapping) else {"statistics": observation}
        if "statistics" not in parts:
            raise ValueError(f"a Dict observation must have the key 'statistics', got {list(parts)}")
        statistics = _convert_to_finite_array(parts["statistics"])
        if statistics.ndim > 2 or statistics.shape[-1] != self._width:
            raise ValueError(f"expected observations of length {self._width}, got shape {statistics.shape}")
        shape, statistics = statistics.shape[:-1], statistics.reshape(-1, self._width)
        if "features" not in parts:
            return ObservationBatch(statistics, None, shape)
        features = _convert_to_finite_array(parts["features"])
        if features.ndim < 2 or features.shape[:-2] != shape:
            raise ValueError(f"expected features [..., n, d] with batch shape {shape}, got {features.shape}")
        return ObservationBatch(statistics, features.reshape(len(statistics), *features.shape[-2:]), shape)


def get_statistics_space(space: Any) -> Any:
    """The statistics' part of a Dict observation space. Any other space is returned unchanged."""
    return space.spaces.get("statistics", space) if isinstance(space, spaces.Dict) else space


def _convert_to_finite_array(values: ArrayLike) -> Observations:
    array = np.ascontiguousarray(values, np.float32)
    if not np.isfinite(array).all():
        raise ValueError("the observation contains NaN or infinity")
    return array
