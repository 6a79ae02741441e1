"""The base class of the public wrappers, which accept a single, vector or Stable-Baselines3 env."""

from collections.abc import Callable
from typing import Any, ClassVar, SupportsFloat

import gymnasium
from gymnasium.vector import VectorEnv

from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.wrappers.transform import Transform
from rscg_env.wrappers.vector import TransformedVectorEnv
lazy from rscg_env.wrappers.sb3 import TransformedVecEnv


class Wrapper(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Applies a `Transform`. For a vector or SB3 env, the constructor returns a wrapper of that kind."""

    transforms: ClassVar[dict[str, Callable[[AnyEnv], Transform]]]  # keyed by the `task` of the env

    def __new__(cls, env: Any = None) -> Any:
        if env is None or isinstance(env, gymnasium.Env):  # None when unpickling
            return super().__new__(cls)
        if isinstance(env, VectorEnv):
            return TransformedVectorEnv(env, cls.make_transform(env))
        if not hasattr(env, "step_wait"):
            raise ValueError(f"{cls.__name__} wraps a single, vector or Stable-Baselines3 env, got {env!r}")
        return TransformedVecEnv(env, cls.make_transform(env))

    def __init__(self, env: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self.transform = self.make_transform(env)
        self.observation_space, self.action_space = self.transform.get_wrapped_spaces(env)

    @classmethod
    def make_transform(cls, env: AnyEnv) -> Transform:
        """Build this wrapper's transform for `env`."""
        try:
            task = get_setting(env, "task")
        except AttributeError:
            raise ValueError(f"{cls.__name__} wraps the envs of rscg_env only, got {env}") from None
        if task not in cls.transforms:
            raise ValueError(f"{cls.__name__} wraps {' and '.join(cls.transforms)} envs, not {task}")
        return cls.transforms[task](env)

    def observation(self, observation: object) -> Any:
        return self.transform.apply_one("observation", observation)

    def action(self, action: object) -> Any:
        return self.transform.apply_one("action", action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.observation(observation), info

    def step(self, action: object) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(self.action(action))
        return self.observation(observation), reward, terminated, truncated, info
