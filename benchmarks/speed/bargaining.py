"""Stepping Bargaining-v0, resets included, and the decisions of its agents."""

import gymnasium as gym
from stable_baselines3 import PPO

from benchmarks.speed.timing import Row, measure_seconds
from rscg_agents import make_agent, make_sb3_env
from rscg_agents.bargaining.policy import BargainingPolicy
from rscg_env.registration import ENV_IDS

BARGAINING = ENV_IDS["bargaining"]


def measure_step(env, step_count):
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(11)]

    def run_steps():
        for step in range(step_count):
            if env.step(actions[step % len(actions)])[2] is True:
                env.reset()

    return measure_seconds(run_steps, repeats=3) / step_count


def measure():
    for n_players in 5, 12:
        env = gym.make(BARGAINING, n_players=n_players)
        yield Row(f"Bargaining-v0 step, {n_players} players", measure_step(env, 5_000))
    repeated = measure_step(gym.make_vec(ENV_IDS["rscg"], 1024, n_players=7), 202)
    for env_id, step_count in ("Bargaining-v0", 1_001), ("BargainingVoting-v0", 210):
        seconds = measure_step(gym.make_vec(env_id, 1024), step_count)
        yield Row(f"{env_id} vector step, 1,024 copies", seconds, "RSCG-v0, 7 players", repeated)
    env = gym.make_vec(BARGAINING, 200, opponents="self")
    observations, _ = env.reset(seed=0)
    model = PPO(BargainingPolicy, make_sb3_env(BARGAINING), device="cpu")
    for name, source in ("optimistic", "optimistic"), ("shapley", "shapley"), ("BargainingPolicy", model):
        agent = make_agent(source, env, seed=0)
        seconds = measure_seconds(lambda agent=agent: agent.predict(observations, deterministic=True))
        yield Row(f"{name}: a proposal, in a batch of 200", seconds / 200)
