"""A `Transform` around a Stable-Baselines3 `VecEnv`. Importing this module loads torch."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from rscg_env.wrappers.transform import Transform


class TransformedVecEnv(VecEnvWrapper):
    def __init__(self, venv: VecEnv, transform: Transform) -> None:
        super().__init__(venv, *transform.get_wrapped_spaces(venv))
        self.transform = transform

    def reset(self) -> VecEnvObs:
        observations: VecEnvObs = self.transform.apply("observation", self.venv.reset())
        return observations

    def step_async(self, actions: object) -> None:
        self.venv.step_async(self.transform.apply("action", actions))

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        for row in np.flatnonzero(dones):
            final_observation = infos[row]["terminal_observation"]
            infos[row]["terminal_observation"] = self.transform.apply_one("observation", final_observation)
        return self.transform.apply("observation", observations), rewards, dones, infos
