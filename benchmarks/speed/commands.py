"""The wall time of commands, each in a new process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import rscg_env as rs
from benchmarks.speed.timing import Row, measure_seconds
from rscg_env.games.coalitions import format_coalition

N_PLAYERS, N_ROWS, SEED = 12, 100_000, 20_000
RSCG = ("-c", "from rscg_bench.cli import main; main()")
_ONE_STEP = (
    "-c",
    "import gymnasium as gym; env = gym.make('rscg_env:RSCG-v0'); env.reset(seed=0); env.step(0)",
)


def time_process(*arguments, repeats=3, warm_up=True, **environment):
    def run_process():
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)

    return measure_seconds(run_process, repeats, warm_up)


def time_cold_process(*arguments):
    with tempfile.TemporaryDirectory() as cache_directory:
        return time_process(*arguments, repeats=1, warm_up=False, NUMBA_CACHE_DIR=cache_directory)


def write_rows(path, header, coalitions, numbers):
    names = [f"Player {number}" for number in range(int(max(coalitions)).bit_length())]
    rows = (
        f"{format_coalition(int(coalition), names)},{number:.4f}"
        for coalition, number in zip(coalitions, numbers, strict=True)
    )
    path.write_text("\n".join([header, *rows]))
    return path


def measure():
    rng = np.random.default_rng(SEED)
    game = rs.random_game("ndcs", N_PLAYERS, rng)
    coalitions = rng.integers(1, 1 << N_PLAYERS, N_ROWS)
    with tempfile.TemporaryDirectory() as directory:
        payoffs = rng.normal(game.means[coalitions], game.stds[coalitions])
        log = write_rows(Path(directory, "log.csv"), "coalition,payoff", coalitions, payoffs)
        table = write_rows(
            Path(directory, "game.csv"), "coalition,value", range(1, 1 << N_PLAYERS), game.means[1:]
        )
        advise_seconds = time_process(*RSCG, "advise", log, "--rounds-left", 50)
        yield Row(f"rscg advise, {N_ROWS:,} rows of {N_PLAYERS} players", advise_seconds)
        solve_command = (*RSCG, "solve", table)
        yield Row(f"rscg solve, {N_PLAYERS} players", time_process(*solve_command))
        yield Row("the same, compiling for the first time", time_cold_process(*solve_command))
        council = Path(__file__).parents[2] / "examples/eu-council-2019.csv"
        shapley_seconds = time_process(
            *RSCG, "shapley", council, "--quota", "population=65%", "--quota", "members=55%"
        )
        yield Row("rscg shapley, the Council of the EU", shapley_seconds)
    yield Row("rscg compare, with its defaults", time_process(*RSCG, "compare", repeats=1))
    yield Row("rscg --help", time_process(*RSCG, "--help"))
    yield Row("import, gym.make and one step", time_process(*_ONE_STEP))
    yield Row("the same, compiling for the first time", time_cold_process(*_ONE_STEP))
