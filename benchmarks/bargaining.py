"""The figures of docs/bargaining.md: `python -m benchmarks.bargaining DIRECTORY [PART ...]`.

Each trained policy is evaluated on 2,000 held-out games. Runs in DIRECTORY are reused.
"""

import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from stable_baselines3 import SAC

import rscg_env as rs
from rscg_agents import make_agent, make_sb3_env
from rscg_agents.devices import limit_torch_threads
from rscg_bench import estimate_exploitability, mean_interval, train
from rscg_bench.tasks import find_env_task
from rscg_bench.tasks.base import RunBatch

VOTING, SEEDS, RUNS = "BargainingVoting-v0", range(3), range(2_000)
FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "bargaining.png"


def train_once(directory, env, options, seed, **arguments):
    if not directory.exists():
        start_time = time.process_time()
        train(directory, env, options, seed=seed, **arguments)
        print(f"{directory.name}: trained in {time.process_time() - start_time:.0f} CPU-seconds", flush=True)
    return directory


def compute_payoffs(env, options, agent):
    return find_env_task(env).play_batch(RunBatch(options, agent, RUNS, seed=0, score_only=True))["payoff"]


def print_interval(label, interval):
    print(f"{label}: {interval.mean:.3f} ({interval.low:.3f} to {interval.high:.3f})", flush=True)


def compare_with_opponents(directory, env, opponents):
    options = {"opponents": opponents}
    baseline = compute_payoffs(env, options, opponents)
    print_interval(opponents, mean_interval(baseline))
    for seed in SEEDS:
        policy = train_once(directory / f"{opponents}-{seed}", env, options, seed)
        payoffs = compute_payoffs(env, options, policy)
        print_interval(f"seed {seed}, ratio {payoffs.mean() / baseline.mean():.2f}", mean_interval(payoffs))


def compute_expected_payoffs(agent, episode_count=10):
    """Each player's payoff per round in self-play, [episodes, games, n], and its Shapley value."""
    game_count = len(RUNS)
    source = gym.make_vec(f"rscg_env:{VOTING}", game_count)
    source.reset(seed=0)
    games = iter(source.games * episode_count)
    env = gym.make_vec(f"rscg_env:{VOTING}", game_count, game=lambda rng, n: next(games), opponents="self")
    agent, payoffs = make_agent(agent, env, seed=0), []
    for episode in range(episode_count):
        observations, _ = env.reset(seed=episode * env.num_envs)
        for _ in range(2 * env.proposals * env.horizon):
            observations, *_, info = env.step(agent.predict(observations, deterministic=True)[0])
        payoffs.append(info["cumulative_payoffs"][:: env.n_players] / env.horizon)
    return np.array(payoffs), np.array([rs.shapley(game) for game in source.games])


def measure_self_play(directory):
    """A player's expected payoff is its mean over 10 episodes of the same game."""
    policies = [train_once(directory / f"self-{seed}", VOTING, {"opponents": "self"}, seed) for seed in SEEDS]
    for agent in *policies, "myopic":
        payoffs, values = compute_expected_payoffs(agent)
        values, means = values.ravel(), payoffs.mean(axis=0).ravel()
        correlation, episode_correlation = np.corrcoef([values, means, payoffs[0].ravel()])[0, 1:]
        print(
            f"{Path(agent).name}: correlation {correlation:.3f}, on single episodes "
            f"{episode_correlation:.3f}, slope {np.polyfit(values, means, 1)[0]:.2f}",
            flush=True,
        )
        if agent == policies[0]:
            draw_payoffs(values, means)


def draw_payoffs(values, payoffs):
    figure = Figure(figsize=(4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="gray", linewidth=1)
    axes.scatter(values, payoffs, s=10, alpha=0.05, linewidths=0)
    axes.set(xlabel="Shapley value", ylabel="Payoff per round in self-play")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(FIGURE, dpi=110)


def measure_exploitability(directory):
    for policy in train_once(directory / "self-0", VOTING, {"opponents": "self"}, 0), "myopic":
        print_interval(f"exploitability of {Path(policy).name}", estimate_exploitability(policy))


def measure_stock_algorithms(directory):
    print_interval("random", mean_interval(compute_payoffs(VOTING, {}, "random")))
    policy = train_once(directory / "mlp", VOTING, {}, 0, policy="mlp")
    print_interval("PPO", mean_interval(compute_payoffs(VOTING, {}, policy)))
    env = make_sb3_env(f"rscg_env:{VOTING}", 64, seed=0)
    settings = {"learning_rate": 1e-3, "gamma": 0.9, "n_steps": 4, "policy_kwargs": {"net_arch": [64, 64]}}
    model = SAC("MlpPolicy", env, ent_coef=0.003, learning_starts=10_000, seed=0, **settings)
    print_interval("SAC", mean_interval(compute_payoffs(VOTING, {}, model.learn(400_000))))


PARTS = {
    "voting": lambda directory: compare_with_opponents(directory, VOTING, "myopic"),
    "roles": lambda directory: compare_with_opponents(directory, "Bargaining-v0", "optimistic"),
    "self-play": measure_self_play,
    "exploitability": measure_exploitability,
    "stock": measure_stock_algorithms,
}

if __name__ == "__main__":
    with limit_torch_threads(1):
        for part in sys.argv[2:] or PARTS:
            PARTS[part](Path(sys.argv[1]))
