"""An agent of your own. Benchmark it with: rscg compare --agents bayes,examples.my_agent:Optimist"""

import numpy as np

import rscg_env as rs
from rscg_agents import Agent


class Optimist(Agent):
    """Assumes that an unobserved coalition has the value `hope` per member, and plays the best structure."""

    def __init__(self, env, seed=None, hope=1.5):
        super().__init__(env, seed)
        self.hope = hope
        self.structures = env.unwrapped.structures  # those that the env's rules allow

    def estimate(self, obs):
        statistics = rs.split_observation(obs)
        sizes = np.bitwise_count(np.arange(statistics.counts.shape[-1]))
        return np.where(statistics.counts > 0, statistics.means, self.hope * sizes)

    def act(self, observations):
        return self.structures.best(self.estimate(observations))


if __name__ == "__main__":
    import gymnasium as gym

    env = gym.make("rscg_env:RSCG-v0")
    agent = Optimist(env)
    obs, info = env.reset(seed=0)
    for _ in range(100):
        obs, reward, terminated, truncated, info = env.step(agent.predict(obs)[0])
    print(f"regret {info['cumulative_regret']:.1f}")
