"""A `Transform` around a Gymnasium vector env."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from rscg_env.wrappers.transform import Transform


class TransformedVectorEnv(VectorWrapper):
    """Supports every autoreset mode, and both a dict of infos and the list of `DictInfoToList`."""

    def __init__(self, env: VectorEnv[Any, Any, Any], transform: Transform) -> None:
        super().__init__(env)
        self.transform = transform
        self.single_observation_space, self.single_action_space = transform.get_wrapped_spaces(env)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observations, info = self.env.reset(seed=seed, options=options)
        return self.transform.apply("observation", observations), info

    def step(self, actions: object) -> tuple[Any, Any, Any, Any, Any]:
        observations, rewards, terminated, truncated, info = self.env.step(
            self.transform.apply("action", actions)
        )
        self._transform_final_observations(info)
        return self.transform.apply("observation", observations), rewards, terminated, truncated, info

    def _transform_final_observations(self, info: dict[str, Any] | list[dict[str, Any]]) -> None:
        if isinstance(info, list):
            for row_info in info:
                if "final_obs" in row_info:
                    row_info["final_obs"] = self.transform.apply_one("observation", row_info["final_obs"])
        else:
            for row in np.flatnonzero(info.get("_final_obs", ())):
                info["final_obs"][row] = self.transform.apply_one("observation", info["final_obs"][row])
