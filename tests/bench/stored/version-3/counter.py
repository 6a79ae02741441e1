import gymnasium as gym
import numpy as np

from rscg_agents import Agent


class SwitchCounter(gym.Wrapper):
    def reset(self, **kwargs):
        self.last_action = None
        return super().reset(**kwargs)

    def step(self, action):
        *result, info = super().step(action)
        info["switched"], self.last_action = self.last_action not in (None, action), action
        return *result, info


class Cycle(Agent):
    def __init__(self, env, seed, training_seed):
        super().__init__(env, seed)
        self.offset = training_seed

    def act(self, observations):
        return (np.rint(4 * observations[:, -1]).astype(int) + self.offset) % 5


def count_switches(env, info):
    return info["switched"]


gym.register("Counter-v0", lambda **options: SwitchCounter(gym.make("rscg_env:RSCG-v0", **options)))
