"""The time of `rscg advise` on long logs, from a fresh process, and of `fit_ratings` at its limits."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.ratings import build_log
from benchmarks.speed.commands import RSCG, time_process
from benchmarks.speed.timing import Row, measure_seconds
from rscg_agents.advice import advise, fit_ratings

SCORE_LOGS = [(12, 2, 120), (40, 5, 5_000), (100, 5, 50_000)]  # players, the size of a team, rows


def write_log(path, n_players, size, row_count):
    rng = np.random.default_rng(0)
    skills, synergies = rng.normal(10, 1, n_players), np.triu(rng.normal(0, 0.5, (n_players, n_players)), 1)
    teams = np.sort(rng.random((row_count, n_players)).argsort(axis=1)[:, :size], axis=1)
    means = skills[teams].sum(axis=1) + synergies[teams[:, :, None], teams[:, None]].sum(axis=(1, 2))
    lines = (
        f"{'+'.join(f'Player {player}' for player in team)},{score:.2f}"
        for team, score in zip(teams.tolist(), rng.normal(means, 2), strict=True)
    )
    path.write_text("\n".join(["team,score", *lines]))
    return path


def simulate_doubles(n_players, match_count):
    """A log of wins and losses between random pairs."""
    rng = np.random.default_rng(0)
    players = np.sort(rng.integers(n_players - 3, size=(match_count, 4)), axis=1) + np.arange(4)
    sides = rng.permuted(players, axis=1).reshape(-1, 2, 2)
    wins = rng.logistic(rng.normal(0, 0.6, n_players)[sides].sum(axis=2) @ [1, -1]) > 0
    return build_log(sides, np.c_[wins, ~wins], n_players)


def measure():
    with tempfile.TemporaryDirectory() as directory:
        for n_players, size, row_count in SCORE_LOGS:
            path = write_log(Path(directory, "log.csv"), n_players, size, row_count)
            # The smaller logs compile every kernel that the largest needs.
            seconds = time_process(
                *RSCG, "advise", path, "--rounds-left", 10, repeats=1, warm_up=row_count < 50_000
            )
            yield Row(f"rscg advise, {row_count:,} rows of {n_players} people in teams of {size}", seconds)
    club, league = simulate_doubles(40, 2_000), simulate_doubles(10_000, 1_000_000)
    seconds = measure_seconds(lambda: advise(club, objective="balance"), repeats=1)
    yield Row("advice for even matches, 2,000 doubles of 40 people", seconds)
    seconds = measure_seconds(lambda: fit_ratings(league), repeats=1, warm_up=False)
    yield Row("fit_ratings, 1,000,000 doubles of 10,000 people", seconds)
