"""The logic of a wrapper, independent of the kind of env that it wraps."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from rscg_env.envs.access import AnyEnv, SpaceKind, get_single_space


class Transform(ABC):
    """Converts batches between one of an env's spaces and the agent's. A subclass is built from the env.

    It has no state between calls and no reference to the env, so an agent can also apply it directly.
    """

    kind: ClassVar[SpaceKind]
    env_space: spaces.Space[Any]  # of one copy of the unwrapped env
    agent_space: spaces.Space[Any]

    @abstractmethod
    def __call__(self, batch: Any, /) -> Any:
        """Convert the env's observations to the agent's, or the agent's actions to the env's."""

    def apply(self, kind: SpaceKind, batch: Any) -> Any:
        """Convert `batch` if `kind` is this transform's, and otherwise return it unchanged."""
        if kind != self.kind:
            return batch
        return self(batch if isinstance(batch, dict) else np.asarray(batch))

    def apply_one(self, kind: SpaceKind, item: Any) -> Any:
        """`apply` for one observation or action."""
        if kind != self.kind:
            return item
        if not isinstance(item, dict):
            return self(np.asarray(item)[None])[0]
        batch = self({key: np.asarray(array)[None] for key, array in item.items()})
        return {key: array[0] for key, array in batch.items()}

    def get_wrapped_spaces(self, env: AnyEnv) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
        """The observation space and the action space of one copy of `env` under this transform."""
        if (space := get_single_space(env, self.kind)) != self.env_space:
            raise ValueError(f"this wrapper needs the env's own {self.kind} space, got {space}")
        if self.kind == "observation":
            return self.agent_space, get_single_space(env, "action")
        return get_single_space(env, "observation"), self.agent_space
