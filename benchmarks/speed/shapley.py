"""Exact and sampled Shapley values, compared with other libraries, and at several sizes."""

import json
from functools import partial
from pathlib import Path

import coopgame
import numpy as np
from powerindex import powerindex

import rscg_env as rs
from benchmarks.estimate_games import make_noisy_game
from benchmarks.speed.timing import Row, measure_seconds

PUBLISHED = json.loads((Path(__file__).parents[2] / "tests/published_games.json").read_text())
COLLEGE = next(entry for entry in PUBLISHED if "electoral college" in entry["name"])
ORDERS = 100_000


def _measure_table(n):
    """Each library's game is built before the timing."""
    values = np.append(0, np.random.default_rng(n).normal(size=2**n - 1))
    job = partial(rs.shapley, rs.TableGame(values))
    peer_job = partial(coopgame.shapley, coopgame.Game(values[1:].tolist()))
    np.testing.assert_allclose(peer_job(), job(), atol=1e-9)
    label = f"exact Shapley value, table of {n} players"
    return Row(label, measure_seconds(job, 20), "coopgame-py", measure_seconds(peer_job, 3))


def _measure_college():
    weights, quota = COLLEGE["weights"], COLLEGE["quota"]
    peer_seconds = measure_seconds(lambda: powerindex.Game(quota, weights).calc_shapley_shubik(), 3)
    seconds = measure_seconds(lambda: rs.shapley(rs.VotingGame(weights, quota)), 20)
    yield Row("exact Shapley value, electoral college", seconds, "powerindex", peer_seconds)
    job = partial(rs.shapley_intervals, rs.VotingGame(weights, quota), ORDERS, seed=0)
    yield Row(f"{ORDERS:,} sampled orders, electoral college", measure_seconds(job))


def _measure_intervals(family, n_states, queries):
    game = rs.random_markov_game(family, 0, 20, n_states)
    job = partial(rs.shapley_intervals, game, queries, "pooled", seed=0)
    return Row(f"intervals on {family}, {n_states} states, {queries:,} queries", measure_seconds(job, 3))


def _measure_estimates():
    """A random network of 50 inputs keeps several surrogates in the mixture, which is the slow case."""
    rng = np.random.default_rng(0)
    hidden, last = rng.normal(size=(50, 64)) * rng.exponential(0.3, (50, 1)), rng.normal(size=64)
    game = rs.FunctionGame(lambda members: (members @ hidden).clip(0) @ last, 50)
    rs.estimate_shapley(game, 300, seed=0)
    for calls in (2_000, 10_000, 50_000):
        job = partial(rs.estimate_shapley, game, calls, seed=0)
        yield Row(f"estimate_shapley, 50 players, {calls:,} calls", measure_seconds(job, 1, warm_up=False))
    job = partial(rs.estimate_shapley, make_noisy_game("constant", 10)[0], seed=0)
    yield Row("estimate_shapley, noisy function, 10 players, 2,000 calls", measure_seconds(job))


def measure():
    yield from map(_measure_table, (16, 20))
    yield from _measure_college()
    for family in ("voting", "multiple-access"):
        for sizes in ((4, 10_000), (40, 10_000), (4, 100_000)):
            yield _measure_intervals(family, *sizes)
    yield from _measure_estimates()
