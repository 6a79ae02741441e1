"""Train stock DQN under `ScaledObservation`, and evaluate it on held-out games."""

from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy

import rscg_env as rs
from rscg_agents import make_agent, make_sb3_env

options = {"id": "rscg_env:RSCG-v0", "n_players": 4, "horizon": 50}
env = rs.ScaledObservation(make_sb3_env(n_envs=32, seed=0, **options))
model = DQN(
    "MlpPolicy",
    env,
    learning_rate=2e-3,
    buffer_size=30_000,
    batch_size=256,
    gamma=0.3,
    train_freq=1,
    target_update_interval=1_000,
    exploration_final_eps=0.3,
    seed=0,
    device="cpu",
).learn(30_000)

for name, source in (("DQN", model), ("random play", "random")):
    test_env = make_sb3_env(n_envs=200, seed=1, **options)
    agent = make_agent(source, test_env, seed=0)  # applies the wrappers of the model's training
    mean_return, _ = evaluate_policy(agent, test_env, n_eval_episodes=200)
    print(f"{name}: mean regret {-mean_return:.1f}")
