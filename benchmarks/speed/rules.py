"""What rules cost: the best structure with and without them. Each timing includes counting the structures."""

import itertools

import numpy as np

import rscg_env as rs
from benchmarks.speed.timing import Row, measure_seconds


def _build_rules(n_players):
    grid = [(player, player + 1) for player in range(n_players) if (player + 1) % 4]
    grid += [(player, player + 4) for player in range(n_players - 4)]
    return {
        "no rules": None,
        "one pair apart": {"apart": [(0, 1)]},
        "a 4-wide grid": {"graph": grid},
        "sizes 2 to 4": {"sizes": (2, 4)},
        "pairs": {"sizes": 2},
    }


def _solve_uncached(means, rules, labels):
    """Tables are kept for each set of rules and names, so new names make every solve a first one."""
    n_players = len(means).bit_length() - 1
    names = [f"player {next(labels)}" for _ in range(n_players)]
    return rs.Structures(n_players, rules, names).best(means)


def measure():
    rng, labels = np.random.default_rng(0), itertools.count()
    for n_players in (12, 20):
        means = rs.random_game("ndcs", n_players, rng).means
        for name, rules in _build_rules(n_players).items():
            first = measure_seconds(lambda: _solve_uncached(means, rules, labels), repeats=2)  # noqa: B023
            later = measure_seconds(lambda: rs.optimal_structure(means, rules), repeats=2)  # noqa: B023
            yield Row(f"best structure, {n_players} players, {name}: first game", first)
            yield Row(f"best structure, {n_players} players, {name}: each further game", later)
