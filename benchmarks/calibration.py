"""Are the probabilities of `rscg advise` calibrated? Run as `python -m benchmarks.calibration [GROUP ...]`.

Each simulated log has its own game, noise and length. The advice states the probability that its best guess
is the best grouping, and the true game determines whether it is.
"""

import sys
from typing import NamedTuple

import numpy as np

import rscg_env as rs
from rscg_agents.advice import advise, configure_round
from rscg_env.games.coalitions import decode_membership, encode_bitmasks, get_coalition_sizes
from rscg_env.io.log import Log

BIN_EDGES = np.array([0, 0.1, 0.4, 0.7, 0.9, 1])


class Scenario(NamedTuple):
    n_players: int
    sizes: int | tuple[int, int] | None
    family: str
    max_rounds: int
    n_teams: int | None = None


# For each group, the number of logs per scenario, and the scenarios.
GROUPS = {
    "small": (
        30,
        [
            Scenario(4, 2, "pairs", 60),
            Scenario(6, 3, "pairs", 100),
            Scenario(8, 4, "pairs", 300),
            Scenario(12, 2, "pairs", 300),
            Scenario(6, 2, "wins", 300),
            Scenario(5, None, "ndcs", 200),
        ],
    ),
    "unequal-noise": (100, [Scenario(9, 3, "factions", 200), Scenario(6, (2, 4), "roles", 200)]),
    "large": (
        60,
        [
            Scenario(14, 2, "pairs", 3000),
            Scenario(16, 4, "pairs", 5000),
            Scenario(16, 5, "pairs", 3000, n_teams=1),
            Scenario(15, (3, 5), "pairs", 5000),
            Scenario(15, 3, "factions", 500),
        ],
    ),
}


def sample_game(family, n_players, rng):
    """Every team's mean [2**n], and a function that samples the scores of given teams."""
    if family in ("pairs", "wins"):
        skill, synergy, noise = np.exp(rng.uniform(np.log([0.5, 0.3, 0.5]), np.log([2, 2, 3])))
        synergies = np.triu(rng.normal(0, synergy, (n_players, n_players)), 1)
        means = rs.PairGame(rng.normal(5, skill, n_players), synergies + synergies.T).table()
        stds = np.full(len(means), noise)
    else:
        game = rs.random_game(family, n_players, rng)
        # Some families have many optimal groupings, so the perturbation breaks the ties.
        means, stds = game.means + rng.normal(0, 0.2, len(game.means)), game.stds
    if family == "wins":
        means = 1 / (1 + np.exp((5 * get_coalition_sizes(n_players) - means) / 2))
        return means, lambda teams: 1.0 * (rng.random(len(teams)) < means[teams])
    return means, lambda teams: rng.normal(means[teams], stds[teams])


def run_trial(scenario, seed):
    """The stated probability, whether the best guess is optimal, and its total's error in stated stds."""
    (n_players, sizes, family, max_rounds, n_teams), rng = scenario, np.random.default_rng(seed)
    means, sample_scores = sample_game(family, n_players, rng)
    round_count = int(np.exp(rng.uniform(np.log(max_rounds / 30), np.log(max_rounds))))
    if n_teams:
        allowed = np.flatnonzero(get_coalition_sizes(n_players) == sizes)
        teams, optimum = rng.choice(allowed, 3 * round_count), means[allowed].max()
    else:
        structures = rs.Structures(n_players, {"sizes": sizes})
        teams = structures.blocks(rng.integers(structures.count, size=round_count))
        teams, optimum = teams[teams > 0], means[list(structures.structure(structures.best(means)))].sum()
    names = tuple(f"p{player}" for player in range(n_players))
    log = Log(names, decode_membership(n_players, teams), sample_scores(teams))
    advice = advise(log, configure_round(log, rs.Rules(sizes), n_teams=n_teams))
    total = means[encode_bitmasks(advice.best.teams)].sum()
    error = (advice.best.total.mean - total) / advice.best.total.deviation
    return advice.chance_best, total > optimum - 1e-9, error


def report_group(group):
    log_count, scenarios = GROUPS[group]
    trials = [run_trial(scenarios[seed % len(scenarios)], seed) for seed in range(log_count * len(scenarios))]
    stated, actual, errors = np.transpose(trials)
    print(f"\n{group}\n\n| stated probability | logs | stated, on average | actual |\n|---|---|---|---|")
    bins = np.digitize(stated, BIN_EDGES[1:-1])
    masks = {
        f"{BIN_EDGES[index]:.0%} to {BIN_EDGES[index + 1]:.0%}": bins == index for index in np.unique(bins)
    }
    for label, mask in (masks | {"all": bins >= 0}).items():
        print(f"| {label} | {mask.sum()} | {stated[mask].mean():.0%} | {actual[mask].mean():.0%} |")
    print(f"\nThe true total was within 1.96 stated deviations in {np.mean(np.abs(errors) < 1.96):.0%}.")
    for index, scenario in enumerate(scenarios):
        rows = slice(index, None, len(scenarios))
        print(f"  {scenario}: stated {stated[rows].mean():.0%}, actual {actual[rows].mean():.0%}")


if __name__ == "__main__":
    for group in sys.argv[1:] or GROUPS:
        report_group(group)
