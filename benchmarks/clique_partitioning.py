"""`best_teams` on the instances of CP-Lib that have at most 100 vertices and a proven optimum.

Without rules, `best_teams` solves the clique partitioning problem. CP-Lib is by M. M. Sørensen and
A. N. Letchford (2024), https://github.com/MMSorensen/CP-Lib. It was not used for tuning.

    python -m benchmarks.clique_partitioning path/to/CP-Lib
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np

import rscg_env as rs
from rscg_env.games.pairs import build_pair_matrix
from rscg_env.limits import MAX_TEAM_PLAYERS


def load_instances(directory):
    """Yield the name, the game and the optimum of each instance that `best_teams` accepts."""
    paths = {
        path.stem.lower(): path for path in directory.glob("*/*.txt")
    }  # the optima's names differ in case
    for optimum_path in sorted(directory.glob("*/Optimal/*_opt.txt")):
        path = paths[optimum_path.stem.removesuffix("_opt").lower()]
        vertex_count, *weights = map(int, path.read_text().split())
        if vertex_count <= MAX_TEAM_PLAYERS:
            game = rs.PairGame(np.zeros(vertex_count), build_pair_matrix(weights, vertex_count))
            optimum = int(re.search(r"Optimal value: (\d+)", optimum_path.read_text())[1])
            yield f"{path.parent.name}/{path.stem}", game, optimum


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, help="a clone of CP-Lib")
    instances = list(load_instances(parser.parse_args().directory))
    if not instances:
        parser.error("directory has no file that matches */Optimal/*_opt.txt")
    rs.best_teams(instances[0][1], effort=1e-3)  # compiles or loads the kernels

    optimal_count, proven_count, cpu_seconds = 0, 0, []
    for name, game, optimum in instances:
        start_time = time.process_time()
        result = rs.best_teams(game)
        cpu_seconds.append(time.process_time() - start_time)
        assert result.welfare <= optimum <= result.bound, name
        optimal_count += result.welfare == optimum
        proven_count += result.exact
        if result.welfare < optimum:
            print(f"{name}: welfare {result.welfare:g}, optimum {optimum}")
    print(
        f"{optimal_count} of {len(instances)} optimal, {proven_count} proven; "
        f"CPU time: median {np.median(cpu_seconds):.2f} s, maximum {max(cpu_seconds):.2f} s"
    )


if __name__ == "__main__":
    main()
