"""Train CoalitionPolicy with 5 players, and evaluate it with 9."""

import gymnasium as gym
from stable_baselines3 import PPO

from rscg_agents import CoalitionPolicy, make_agent, make_sb3_env

training_env = make_sb3_env("rscg_env:RSCG-v0", n_envs=32, seed=0, n_players=5, horizon=50)
model = PPO(
    CoalitionPolicy, training_env, n_steps=50, batch_size=200, n_epochs=1, gamma=1.0, learning_rate=3e-3
)
model.learn(16_000)

env = gym.make("rscg_env:RSCG-v0", n_players=9, horizon=50)
agent = make_agent(model, env, seed=0)
obs, info = env.reset(seed=1)
for _ in range(50):
    obs, reward, terminated, truncated, info = env.step(agent.predict(obs)[0])
print(f"regret {info['cumulative_regret']:.1f}")
