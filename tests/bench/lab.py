"""A researcher's module: env ids, wrappers, metrics and agents. Tests copy it to their directory as `lab`."""

import gymnasium as gym
import numpy as np

import rscg_env  # noqa: F401 - registers the ids

SWITCHING_COST = 2.0


class SwitchingCost(gym.Wrapper):
    """Subtracts a cost from the reward whenever the action changes, and corrupts the regret in the info."""

    def reset(self, **kwargs):
        self.last_action = None
        return super().reset(**kwargs)

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        switched = self.last_action is not None and not np.array_equal(action, self.last_action)
        self.last_action = action
        info.update(switched=switched, cumulative_regret=-1.0)
        return observation, reward - SWITCHING_COST * switched, terminated, truncated, info


class NoisyObservation(gym.ObservationWrapper):
    def observation(self, observation):
        return observation * self.np_random.uniform(0.5, 1, observation.shape).astype(np.float32)


class TimeOnly(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Dict(time=gym.spaces.Box(0, 1, (1,)))

    def observation(self, observation):
        return {"time": observation[-1:]}


class ReversedAction(gym.ActionWrapper):
    def action(self, action):
        return self.action_space.n - 1 - action


class RepeatAction(gym.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        return result if result[2] else self.env.step(action)


class RestartEpisode(gym.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        self.env.reset()
        return result


class Clock:
    """Plays the time left, in tenths. It takes one observation at a time, with or without `TimeOnly`."""

    def __init__(self, env, seed, training_seed=0):
        self.action_count, self.offset = int(env.action_space.n), training_seed

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        time_left = (observation["time"] if isinstance(observation, dict) else observation)[-1]
        return (round(10 * float(time_left)) + self.offset) % self.action_count, state


def count_switches(env, info):
    return info["switched"]


def return_nan(env, info):
    return np.nan


def make_lab(base_id, **options):
    return SwitchingCost(gym.make(base_id, **options))


def make_time_only(**options):
    return TimeOnly(gym.make("RSCG-v0", **options))


gym.register("Lab-v0", make_lab, kwargs={"base_id": "RSCG-v0"})
gym.register("LabTeams-v0", "lab:make_lab", kwargs={"base_id": "Teams-v0"})
gym.register("LabMarkov-v0", make_lab, kwargs={"base_id": "MarkovShapley-v0"})
gym.register("LabShort-v0", make_lab, kwargs={"base_id": "RSCG-v0"}, max_episode_steps=4)
gym.register("LabTimeOnly-v0", make_time_only)
