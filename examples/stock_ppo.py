"""Train stock PPO with `SharedScorePolicy`, and evaluate it on held-out games."""

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import rscg_env as rs
from rscg_agents import BonusReward, SharedScorePolicy, make_agent, make_sb3_env

options = {"id": "rscg_env:RSCG-v0", "n_players": 4, "horizon": 50}
env = rs.ScaledObservation(BonusReward(make_sb3_env(n_envs=32, seed=0, **options)))
model = PPO(
    SharedScorePolicy,
    VecNormalize(env, norm_obs=False, gamma=0.0),
    learning_rate=5e-3,
    n_steps=50,
    batch_size=400,
    n_epochs=2,
    gamma=0.0,
    seed=0,
    device="cpu",
).learn(16_000)

for name, source in (("PPO", model), ("random play", "random")):
    test_env = make_sb3_env(n_envs=200, seed=1, **options)
    agent = make_agent(source, test_env, seed=0)  # applies the wrappers of the model's training
    mean_return, _ = evaluate_policy(agent, test_env, n_eval_episodes=200)
    print(f"{name}: mean regret {-mean_return:.1f}")
