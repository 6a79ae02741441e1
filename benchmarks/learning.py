"""Learned policies on games never trained or tuned on: `python -m benchmarks.learning TABLE [GAME ...]`.

`trained` runs `rscg train` with its defaults on each game, into results/trained. The other tables play the
shipped `ppo`. Rows are printed as Markdown.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

import rscg_env as rs
from benchmarks.pretraining.held_out import HELD_OUT_KINDS
from rscg_bench import final_scores, train
from rscg_bench.statistics import compute_ratio_interval
from rscg_env.games.applications import APPLICATIONS
from rscg_env.games.distributions import DISTRIBUTIONS
from tests.easy_games import EASY_GAMES

OWN_GAME = "benchmarks.learning:sample_language_game"
GAMES_WITH_FEATURES = [*APPLICATIONS, OWN_GAME]


def sample_language_game(rng, n_players):
    """The tutorial's game. The features are the players' languages, with 10% of the entries flipped."""
    speaks = rng.random((n_players, 4)) < 0.4
    members = np.arange(2**n_players)[:, None] >> np.arange(n_players) & 1
    sizes = members.sum(axis=1)
    is_understood = (sizes == 1) | (members @ speaks == sizes[:, None]).any(axis=1)
    means = np.where(is_understood, sizes**1.5, 0.5 * sizes)
    return rs.StochasticGame(means, 0.25 * means, features=speaks ^ (rng.random(speaks.shape) < 0.1))


def compare_agents(agent, options, runs, baselines=("bayes",)):
    """The mean regrets of `agent` and `baselines`, and the paired ratio to the best baseline."""
    regrets = [final_scores("rscg", options, name, runs, seed=0) for name in (agent, *baselines)]
    return [table.mean() for table in regrets], compute_ratio_interval(
        regrets[0], min(regrets[1:], key=np.mean)
    )


def evaluate_trained(game, runs):
    has_features = game in GAMES_WITH_FEATURES
    options = {"game": game, "n_players": 7, "observe_features": has_features}
    directory = Path("results/trained", game.rpartition(":")[2])
    train(directory, options=options, eval_runs=2, resume=directory.exists())  # `eval_runs` changes no weight
    baselines = ("bayes", "gp-ucb", "greedy") if has_features else ("bayes",)
    return compare_agents(directory, options, runs, baselines)


def make_evaluator(get_game=lambda name: name, **options):
    return lambda name, runs: compare_agents("ppo", {"game": get_game(name), **options}, runs)


# Each table's function, its games and its number of runs.
TABLES = {
    "trained": (evaluate_trained, ["roles", *GAMES_WITH_FEATURES], 200),
    "held-out": (
        make_evaluator("benchmarks.pretraining.held_out:{}".format, n_players=7),
        HELD_OUT_KINDS,
        100,
    ),
    "5-players": (make_evaluator(n_players=5), list(DISTRIBUTIONS), 100),
    "10-players": (make_evaluator(n_players=10), list(DISTRIBUTIONS), 10),
    "16-players": (make_evaluator(n_players=16, rules={"sizes": (1, 3)}), ["roles", "weakest-link"], 20),
    "degenerate": (make_evaluator(EASY_GAMES.get, n_players=4), list(EASY_GAMES), 100),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("games", nargs="*")
    parser.add_argument("--runs", type=int)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    evaluate_game, games, runs = TABLES[arguments.table]
    ratios = []
    for game in arguments.games or games:
        means, (ratio, low, high) = evaluate_game(game, arguments.runs or runs)
        ratios.append(ratio)
        cells = [game, *(f"{mean:.1f}" for mean in means), f"{ratio:.2f} [{low:.2f}, {high:.2f}]"]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.3f}")
