"""Reading and writing users' files, at a typical size and at ten or more times that."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import rscg_env as rs
from benchmarks.speed.advice import write_log
from benchmarks.speed.commands import write_rows
from benchmarks.speed.timing import Row, measure_seconds


def write_doubles_log(path, n_players, match_count):
    rng = np.random.default_rng(0)
    players = rng.integers(n_players, size=(match_count, 1))
    players = (players + rng.integers(1, n_players // 4, (match_count, 4)).cumsum(axis=1)) % n_players
    rows = np.hstack([players, rng.integers(11, size=(match_count, 2))])
    header = "red 1,red 2,blue 1,blue 2,red score,blue score"
    np.savetxt(path, rows, "Player %d," * 4 + "%d,%d", header=header, comments="")


def measure():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        csv_path, toml_path = Path(directory, "table.csv"), Path(directory, "game.toml")
        load_csv, read_log = partial(rs.load_game, csv_path), partial(rs.read_log, csv_path)
        for n_players in 12, 16:
            count = (1 << n_players) - 1
            write_rows(csv_path, "coalition,value", range(1, count + 1), rng.random(count))
            yield Row(f"load_game, a CSV of {count:,} coalitions", measure_seconds(load_csv, 2))
            yield Row("save_game, the same", measure_seconds(partial(rs.save_game, load_csv(), toml_path), 2))
            yield Row("load_game, that TOML file", measure_seconds(partial(rs.load_game, toml_path), 2))
        for count in 200, 10_000:
            rows = (f"Holder {index},{rng.integers(1, 999)}" for index in range(count))
            csv_path.write_text("\n".join(["name,votes", *rows]))
            yield Row(f"load_game, {count:,} voters", measure_seconds(partial(load_csv, "majority"), 2))
        for count in 5_000, 50_000:
            write_log(csv_path, 100, 5, count)
            yield Row(f"read_log, {count:,} rows of 100 people", measure_seconds(read_log, 2))
        write_doubles_log(csv_path, 10_000, 10**6)
        seconds = measure_seconds(read_log, 1, warm_up=False)
        yield Row("read_log, 1,000,000 doubles matches of 10,000 people", seconds)
