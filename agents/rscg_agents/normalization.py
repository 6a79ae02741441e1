"""The statistics of Stable-Baselines3's `VecNormalize`: reading, restoring and applying them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
lazy from stable_baselines3.common.running_mean_std import RunningMeanStd
lazy from stable_baselines3.common.vec_env import VecEnv, VecNormalize, unwrap_vec_normalize

from rscg_env.arrays import Floats, Observations
from rscg_env.envs.access import AnyEnv

_BOX_KEY = ""  # stands for the key of a Dict observation, in an observation that has none
_RUNNING_FIELDS = ("mean", "var", "count")


class Moments(NamedTuple):
    """The statistics of one array of an observation, under `VecNormalize`'s names."""

    mean: Floats
    var: Floats
    count: Floats  # type: ignore[assignment]
    clip_obs: Floats
    epsilon: Floats

    def normalize_array(self, values: Observations) -> Observations:
        scaled = (values - self.mean) / np.sqrt(self.var + self.epsilon)
        return np.asarray(scaled.clip(-self.clip_obs, self.clip_obs), np.float32)


type ObservationMoments = Mapping[str, Moments]  # by key; empty if observations are not normalized


def get_observation_moments(env: AnyEnv | None) -> ObservationMoments:
    """A copy of the statistics with which a `VecNormalize` around `env` normalizes its observations."""
    if (normalizer := _find_normalizer(env)) is None or not normalizer.norm_obs:
        return {}
    return {
        key: Moments(*map(np.array, (rms.mean, rms.var, rms.count, normalizer.clip_obs, normalizer.epsilon)))
        for key, rms in _get_running_moments(normalizer).items()
    }


def get_reward_moments(env: AnyEnv) -> dict[str, float]:
    """The statistics and settings with which a `VecNormalize` around `env` normalizes its rewards."""
    if (normalizer := _find_normalizer(env)) is None or not normalizer.norm_reward:
        return {}
    settings = {"gamma": float(normalizer.gamma), "clip_reward": float(normalizer.clip_reward)}
    return settings | {name: float(getattr(normalizer.ret_rms, name)) for name in _RUNNING_FIELDS}


def restore_normalizer(
    env: VecEnv, moments: ObservationMoments, reward_moments: Mapping[str, float]
) -> VecEnv:
    """`env` under a `VecNormalize` with these statistics. If it has one already, that one receives them."""
    if not moments and not reward_moments:
        return env
    if (normalizer := _find_normalizer(env)) is None or (moments and not normalizer.norm_obs):
        keys = [key for key in moments if key != _BOX_KEY] or None
        norm_reward = bool(reward_moments) and normalizer is None
        env = normalizer = VecNormalize(
            env, norm_obs=bool(moments), norm_reward=norm_reward, norm_obs_keys=keys
        )
    for key, (mean, var, count, clip_obs, epsilon) in moments.items():
        rms = _get_running_moments(normalizer)[key]
        rms.mean, rms.var, rms.count = mean.copy(), var.copy(), count.item()
        normalizer.clip_obs, normalizer.epsilon = clip_obs.item(), epsilon.item()
    for name, value in reward_moments.items():
        setattr(normalizer.ret_rms if name in _RUNNING_FIELDS else normalizer, name, np.float64(value))
    return env


def normalize_observations(observations: Any, moments: ObservationMoments) -> Any:
    """A batch of Box or Dict `observations`, as a `VecNormalize` with frozen `moments` returns it."""
    if _BOX_KEY in moments:
        return moments[_BOX_KEY].normalize_array(observations)
    return observations | {key: moments[key].normalize_array(observations[key]) for key in moments}


def has_equal_moments(first: ObservationMoments, second: ObservationMoments) -> bool:
    return first.keys() == second.keys() and all(
        all(map(np.array_equal, first[key], second[key], strict=True)) for key in first
    )


def has_normalized_history(model: object, scaled_task: str | None) -> bool:
    """Whether the last observations that Stable-Baselines3 saved with `model` were normalized.

    They are the only trace of a `VecNormalize` in a `.zip` file. Standardized values have both signs, so
    they leave the observation space. If the model is under the `ScaledObservation` of `scaled_task`, they
    leave the narrower ranges of its last entry, the time left, and on `RSCG-v0` of its transformed counts.
    """
    saved = getattr(model, "__dict__", {})
    last, original, space = map(saved.get, ("_last_obs", "_last_original_obs", "observation_space"))
    if last is None or original is None:
        return False
    if isinstance(space, spaces.Dict) and "statistics" in space.spaces:
        last, space = last["statistics"], space["statistics"]
    if not isinstance(space, spaces.Box):
        return False
    low, high = space.low.copy(), space.high.copy()
    if scaled_task == "rscg":
        low[len(low) // 2 :] = 0
    if scaled_task is not None:
        low[-1], high[-1] = -1, 1
    return bool((last < low).any() or (last > high).any())


def _find_normalizer(env: Any) -> VecNormalize | None:
    return unwrap_vec_normalize(env) if hasattr(env, "venv") else None  # other envs need no import of torch


def _get_running_moments(normalizer: VecNormalize) -> dict[str, RunningMeanStd]:
    return normalizer.obs_rms if isinstance(normalizer.obs_rms, dict) else {_BOX_KEY: normalizer.obs_rms}
