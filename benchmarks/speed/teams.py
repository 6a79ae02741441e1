"""`best_teams` beside HiGHS on the enumerated teams, and the rounds of Teams-v0."""

import itertools
import time
from functools import partial

import gymnasium as gym
import numpy as np
from scipy import optimize, sparse

import rscg_env as rs
from benchmarks.speed.timing import Row, measure_seconds
from rscg_agents import make_agent
from rscg_env.games.pairs import PAIR_FAMILIES

_SEED = 2_000  # these games were not used for tuning


def _sample_games(n_players, count):
    rng = np.random.default_rng([_SEED, n_players])
    return [PAIR_FAMILIES["synergy"](rng, n_players) for _ in range(count)]


def solve_with_highs(game, size):
    """Return the optimal welfare and the seconds in `milp`, which exclude enumerating the teams."""
    teams = np.array(list(itertools.combinations(range(game.n_players), size)))
    incidence = sparse.csc_array((np.ones(teams.size), teams.ravel(), np.arange(0, teams.size + 1, size)))
    values, constraint = game.evaluate(incidence.T.toarray()), optimize.LinearConstraint(incidence, 1, 1)
    start_time = time.perf_counter()
    result = optimize.milp(
        -values, constraints=constraint, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}
    )
    return -result.fun, time.perf_counter() - start_time


def _measure_best_teams(n_players, size, count, peer_count=0):
    """Return a row with the mean time. With a peer, both times are of the first `peer_count` games."""
    games, rules = _sample_games(n_players, count), {"sizes": size}
    results, times = [], []
    for game in games:
        start_time = time.perf_counter()
        results.append(rs.best_teams(game, rules))
        times.append(time.perf_counter() - start_time)
    # The skills are constant across partitions, so the gap is relative to the synergies.
    gap = np.mean(
        [
            (result.bound - result.welfare) / (result.welfare - game.skills.sum())
            for result, game in zip(results, games, strict=True)
        ]
    )
    proven_count = sum(result.exact for result in results)
    job = f"best_teams, {n_players} in teams of {size} ({proven_count} of {count} proven, mean gap {gap:.1%})"
    if not peer_count:
        return Row(job, np.mean(times))
    welfares, peer_times = zip(*(solve_with_highs(game, size) for game in games[:peer_count]), strict=True)
    np.testing.assert_allclose([result.welfare for result in results[:peer_count]], welfares)
    return Row(job, np.mean(times[:peer_count]), "scipy.optimize.milp", np.mean(peer_times))


def _measure_round(name, n_players, size, horizon):
    """Return the mean seconds of a decision and its step, over one episode."""
    env = gym.make("rscg_env:Teams-v0", n_players=n_players, rules={"sizes": size}, horizon=horizon)
    agent, observation = make_agent(name, env, 0), env.reset(seed=_SEED)[0]
    start_time = time.perf_counter()
    for _ in range(horizon):
        observation = env.step(agent.predict(observation)[0])[0]
    return (time.perf_counter() - start_time) / horizon


def measure():
    _measure_round("bayes", 24, 4, 3), _measure_best_teams(24, 4, 5)  # compile
    yield _measure_best_teams(24, 4, 100, peer_count=5)
    for n_players, size, count in (40, 5, 20), (60, 5, 10), (100, 2, 20), (100, 5, 5):
        yield _measure_best_teams(n_players, size, count)
    game = _sample_games(60, 1)[0]
    yield Row("best_teams, 60 in teams of any size", measure_seconds(partial(rs.best_teams, game), 2))

    env = gym.make("rscg_env:Teams-v0", horizon=1_000)
    env.reset(seed=_SEED), env.action_space.seed(0)
    for kind, labels in ("feasible", np.arange(24) // 4), ("repaired", env.action_space.sample()):
        yield Row(
            f"Teams-v0 step, 24 players, {kind} labels", measure_seconds(partial(env.step, labels), 200)
        )
    for n_players, size in (24, 4), (40, 5), (100, 5):
        for horizon in 100, 1_000:
            job = f"bayes round, {n_players} in teams of {size}, horizon {horizon:,}"
            yield Row(job, _measure_round("bayes", n_players, size, horizon))
