"""The cost of a step in each stage of `rscg train`, of `--seeds`, and of `StructureDistribution`."""

import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import pairwise

import torch

from benchmarks.speed.timing import Row, measure_seconds
from rscg_agents import StructureDistribution
from rscg_bench import train
from rscg_bench.training.seeds import train_seeds


def measure_steps(policy, options, **lengths):
    """Seconds per step of each stage: from the fastest update, which has no evaluation or compilation."""
    events = []

    def record_progress(activity, record):
        events.append((activity, time.perf_counter(), record["belief_done"] + record["done"]))

    with tempfile.TemporaryDirectory() as out:
        train(out, options=options, policy=policy, eval_runs=2, on_progress=record_progress, **lengths)
    costs = defaultdict(list)
    for (activity, start_time, start_steps), (_, end_time, end_steps) in pairwise(events):
        if end_steps > start_steps:
            costs[activity].append((end_time - start_time) / (end_steps - start_steps))
    return {activity: min(values) for activity, values in costs.items()}


def train_two_seeds(workers):
    with tempfile.TemporaryDirectory() as out:
        train_seeds(out, range(2), workers=workers, policy="mlp", steps=51_200, eval_runs=2)


def compute_policy_gradient(scores):
    distribution = StructureDistribution(scores)
    (distribution.log_prob(distribution.sample()) + distribution.entropy()).sum().backward()


def measure():
    for n_players, horizon in (7, 10), (10, 2):
        options = {"game": "energy", "n_players": n_players, "horizon": horizon}
        costs = measure_steps("structured", options | {"horizon": 100}, belief_steps=240, steps=0)
        yield Row(f"a gradient step of the belief, {n_players} players", costs["training the belief"])
        costs = measure_steps("structured", options, belief_steps=0, steps=128 * horizon)
        yield Row(f"an env step of PPO on the bonus, {n_players} players", costs["training the policy"])
    costs = measure_steps("mlp", {"game": "energy", "n_players": 7}, steps=25_600)
    yield Row("an env step of stock PPO, 7 players", costs["training the policy"])
    for workers in 1, 2:
        seconds = measure_seconds(partial(train_two_seeds, workers), repeats=1, warm_up=False)
        yield Row(f"two seeds of 51,200 stock PPO steps, {workers} workers", seconds)
    for n_players in 7, 12:
        scores = torch.randn(64, 1 << n_players, requires_grad=True)
        cost = measure_seconds(partial(compute_policy_gradient, scores))
        yield Row(f"StructureDistribution, 64 draws and their gradient, {n_players} players", cost)
