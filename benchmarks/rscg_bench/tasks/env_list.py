"""Single envs with the interface of a native vector env, for a user's env id, wrappers and metrics."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from rscg_bench.driver import ActionBatch, ObservationBatch, stack_observations
from rscg_env.arrays import Bools, Floats

type SingleEnv = gym.Env[Any, Any]
type Info = dict[str, Any]
type Metric = Callable[[SingleEnv, Info], object]

# Info keys that only an `EnvList` has. A wrapper may translate actions, and take any number of inner steps.
INNER_ACTION, INNER_STEP_COUNT = "inner_action", "inner_step_count"


class EnvList(VectorEnv[Any, Any, Any]):
    """Plays one episode in each of `envs`. An env whose episode has ended is no longer stepped.

    Observations, actions and rewards pass through the wrappers. The info is that of the inner env, so no
    wrapper can change what is measured.

    Args:
        envs: Single envs, each one of ours inside any number of wrappers.
        row_attributes: The inner envs' attributes that hold one row per copy, and are concatenated. Any
            other attribute is read from the first inner env.
        metrics: Functions that are called after each step, and summed into `metric_totals`.
    """

    def __init__(
        self,
        envs: Sequence[SingleEnv],
        row_attributes: Collection[str],
        metrics: Mapping[str, Metric] = frozendict(),
    ) -> None:
        self._envs, self._recorders = zip(*map(_insert_recorder, envs), strict=True)
        self._metric_envs, self._row_attributes, self._metrics = envs, row_attributes, metrics
        self.num_envs = len(envs)
        self.single_observation_space, self.single_action_space = (
            envs[0].observation_space,
            envs[0].action_space,
        )
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metric_totals = {name: np.zeros(self.num_envs) for name in metrics}

    @cached_property
    def unwrapped(self) -> EnvList:
        """The inner envs, without wrappers or metrics."""
        return EnvList([env.unwrapped for env in self._envs], self._row_attributes)

    def __getattr__(self, name: str) -> Any:
        if name not in self._row_attributes:
            return getattr(self._envs[0].unwrapped, name)
        rows = [getattr(env.unwrapped, name) for env in self._envs]
        return np.concatenate(rows) if isinstance(rows[0], np.ndarray) else [*row for row in rows]

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[ObservationBatch, Info]:
        """`seed` is a list with one seed per env."""
        for recorder in self._recorders:
            recorder.step_count = 0
        self._observations = [
            env.reset(seed=env_seed)[0] for env, env_seed in zip(self._envs, seed, strict=True)
        ]
        self.has_ended = np.zeros(self.num_envs, np.bool_)
        return stack_observations(self.single_observation_space, self._observations), _BatchInfo(
            self._recorders
        )

    def step(self, actions: ActionBatch) -> tuple[ObservationBatch, Floats, Bools, Bools, Info]:
        """A truncated episode is reported as terminated."""
        if self.action_space.shape not in (None, np.shape(actions)):
            raise ValueError(f"expected actions of shape {self.action_space.shape}, got {np.shape(actions)}")
        rewards = np.zeros(self.num_envs)
        for row, action in enumerate(iterate(self.action_space, actions)):
            if self.has_ended[row]:
                continue
            self._observations[row], rewards[row], terminated, truncated, info = self._envs[row].step(action)
            self.has_ended[row] = terminated or truncated
            for name, metric in self._metrics.items():
                self.metric_totals[name][row] += _validate_metric(name, metric(self._metric_envs[row], info))
        observations = stack_observations(self.single_observation_space, self._observations)
        info = _BatchInfo(self._recorders)
        return observations, rewards, self.has_ended.copy(), np.zeros_like(self.has_ended), info


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Records the last action and info of the env that it wraps, and counts its steps."""

    step_count = 0
    last_action: object = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if self.step_count:
            raise ValueError(
                "a wrapper reset the inner env during an episode; a run must be one inner episode"
            )
        observation, info = self.env.reset(seed=seed, options=options)
        self.last_info = dict(info)
        return observation, info

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.step_count, self.last_action, self.last_info = self.step_count + 1, action, dict(result[-1])
        return result


class _BatchInfo(dict[str, Any]):
    """Stacks a key of the inner infos on first access, since a subclass may add keys that do not stack."""

    def __init__(self, recorders: Sequence[_Recorder]) -> None:
        self._infos = [recorder.last_info for recorder in recorders]
        self[INNER_ACTION] = [recorder.last_action for recorder in recorders]
        self[INNER_STEP_COUNT] = np.array([recorder.step_count for recorder in recorders])

    def __missing__(self, key: str) -> Any:
        return self.setdefault(key, np.array([info[key] for info in self._infos]))


def _insert_recorder(env: SingleEnv) -> tuple[SingleEnv, _Recorder]:
    """Put a `_Recorder` directly around the inner env. Returns the outermost env and the recorder."""
    if not isinstance(env, gym.Wrapper):
        recorder = _Recorder(env)
        return recorder, recorder
    env.env, recorder = _insert_recorder(env.env)
    return env, recorder


def _validate_metric(name: str, value: object) -> float:
    number = np.asarray(value)
    if number.shape or number.dtype.kind not in "biuf" or not np.isfinite(number):
        raise ValueError(f"the metric {name!r} must return a finite number, got {value!r}")
    return float(number)
