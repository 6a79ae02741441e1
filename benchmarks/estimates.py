"""The figures in docs/estimates.md: `python -m benchmarks.estimates errors|peers|coverage|noise [NAME ...]`.

`peers` needs shapiq, with xgboost and lightgbm, which its best estimators use.
"""

import sys

import numpy as np
lazy from shapiq import approximator

import rscg_env as rs
from benchmarks.estimate_games import GAMES, NOISES, make_noisy_game

BUDGETS = (2_000, 10_000)
SEEDS, COVERAGE_SEEDS, NOISE_SEEDS = range(3), range(5), range(25)
CALLS_PER_PLAYER = (2, 20)
NOISE_PLAYERS, NOISE_BUDGETS = 7, (30, 100, 128, 132, 1_000)
PEERS = {"RegressionMSR": {"index": "SV"}, "OddSHAP": {}, "SVARM": {}, "LeverageSHAP": {}}


def estimate_with_peer(peer, game, calls, seed):
    estimator = getattr(approximator, peer)(game.n_players, random_state=seed, **PEERS[peer])
    result = estimator.approximate(calls, lambda members: game.fn(np.atleast_2d(members).astype(bool)))
    return np.array([result[(player,)] for player in range(game.n_players)])


def compute_mse(estimates, exact):
    return np.mean((np.array(estimates) - exact) ** 2)


def compute_coverage(results, exact):
    return np.mean([(result.lower <= exact) & (exact <= result.upper) for result in results])


def measure_errors(name):
    """Mean squared error × 10⁶, and coverage"""
    game, exact = GAMES[name]()
    for calls in BUDGETS:
        results = [rs.estimate_shapley(game, calls, seed=seed) for seed in SEEDS]
        error = compute_mse([result.estimate for result in results], exact)
        yield f"{calls:,} calls: {1e6 * error:.3g}, {compute_coverage(results, exact):.1%}"


def measure_peers(name):
    """The minimum mean squared error × 10⁶ of shapiq's estimators"""
    game, exact = GAMES[name]()
    for calls in BUDGETS:
        error, best_peer = min(
            (compute_mse([estimate_with_peer(peer, game, calls, seed) for seed in SEEDS], exact), peer)
            for peer in PEERS
        )
        yield f"{calls:,} calls: {1e6 * error:.3g} {best_peer}"


def describe_coverage(game, exact, calls, seeds):
    results = [rs.estimate_shapley(game, calls, seed=seed) for seed in seeds]
    error = np.sqrt(compute_mse([result.estimate for result in results], exact))
    half_width = np.median([result.width for result in results]) / 2
    return f"{calls:,} calls: {compute_coverage(results, exact):.1%}, {half_width / error:.1f}"


def measure_coverage(name):
    """Coverage, and the median half-width over the root mean squared error"""
    game, exact = GAMES[name]()
    for multiple in CALLS_PER_PLAYER:
        yield describe_coverage(game, exact, multiple * game.n_players, COVERAGE_SEEDS)


def measure_noise(name):
    """Coverage of the noise-free values, and the median half-width over the root mean squared error"""
    game, exact = make_noisy_game(name, NOISE_PLAYERS)
    for calls in NOISE_BUDGETS:
        yield describe_coverage(game, exact, calls, NOISE_SEEDS)


MEASUREMENTS = {
    "errors": (measure_errors, GAMES),
    "peers": (measure_peers, GAMES),
    "coverage": (measure_coverage, GAMES),
    "noise": (measure_noise, NOISES),
}

if __name__ == "__main__":
    measure, names = MEASUREMENTS[sys.argv[1]]
    print(measure.__doc__)
    for name in sys.argv[2:] or names:
        print(name, *measure(name), sep=" | ", flush=True)
