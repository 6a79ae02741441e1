"""Uniform access to the attributes of a single, vector or Stable-Baselines3 env."""

from typing import Any, Literal

import gymnasium
from gymnasium.vector import VectorEnv
lazy from stable_baselines3.common.vec_env import VecEnv

from rscg_env.envs.vector import NativeVectorEnv

type AnyEnv = gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any] | VecEnv
type SpaceKind = Literal["observation", "action"]


def get_setting(env: AnyEnv, name: str) -> Any:
    """The attribute `name` of `env`, looked up through its wrappers."""
    if hasattr(env, "get_wrapper_attr"):
        return env.get_wrapper_attr(name)
    base_env = env.unwrapped
    if hasattr(base_env, "get_attr") and not isinstance(base_env, NativeVectorEnv):
        return base_env.get_attr(name)[0]
    return getattr(base_env, name)


def get_single_space(env: AnyEnv, kind: SpaceKind) -> Any:
    """The observation or action space of one copy of `env`."""
    return getattr(env, f"single_{kind}_space" if hasattr(env, "single_action_space") else f"{kind}_space")
