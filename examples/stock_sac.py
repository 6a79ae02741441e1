"""SAC needs a continuous action. With `CoalitionScores` it learns to score the coalitions."""

from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy

import rscg_env as rs
from rscg_agents import make_agent, make_sb3_env

options = {"id": "rscg_env:RSCG-v0", "n_players": 3, "horizon": 50}
env = rs.CoalitionScores(rs.ScaledObservation(make_sb3_env(n_envs=32, seed=0, **options)))
model = SAC(
    "MlpPolicy",
    env,
    learning_rate=5e-3,
    buffer_size=20_000,
    gamma=0.3,
    ent_coef=0.02,
    policy_kwargs={"net_arch": [64, 64]},
    seed=0,
    device="cpu",
).learn(20_000)

for name, source in (("SAC", model), ("random play", "random")):
    test_env = make_sb3_env(n_envs=200, seed=1, **options)
    agent = make_agent(source, test_env, seed=0)  # applies the wrappers of the model's training
    mean_return, _ = evaluate_policy(agent, test_env, n_eval_episodes=200)
    print(f"{name}: mean regret {-mean_return:.1f}")
