"""The task of `Teams-v0`."""

from functools import lru_cache
from typing import Any

import numpy as np

from rscg_bench.tasks.base import Options
from rscg_bench.tasks.regret import RegretTask
from rscg_env.arrays import Floats
from rscg_env.envs.teams.repair import sample_random_teams
from rscg_env.games.rules import Rules
from rscg_env.solvers.teams.search import TeamSearch

_MAX_BATCH_CELLS = 50_000  # runs × n². A Bayesian agent's memory grows with n², and with n × rounds
_RANDOM_ROUNDS = 1_000


class TeamsTask(RegretTask):
    name = "teams"
    agents = ("random", "greedy", "pair-ucb", "thompson", "bayes")
    baselines = ("random", "greedy", "pair-ucb", "bayes")
    row_attributes = (*RegretTask.row_attributes, "bests")

    def resolve_options(self, options: Options) -> dict[str, Any]:
        rules = self.make_env(options).get_wrapper_attr("rules")
        return {"rules": rules.to_dict(), **super().resolve_options(options)}

    def get_max_batch_size(self, options: Options) -> int:
        settings = self.resolve_options(options)
        n_players = int(settings["n_players"])
        return max(1, _MAX_BATCH_CELLS // (n_players * max(n_players, int(settings["horizon"]) // 10)))

    def estimate_cost(self, settings: Options) -> float:
        return float(settings["horizon"] * settings["n_players"] ** 2)

    def compute_random_regrets(self, env: Any) -> Floats:
        env = env.unwrapped
        probabilities = _compute_pair_probabilities(env.n_players, env.rules)
        terms = np.array(
            [
                game.synergies * ((best.labels[:, None] == best.labels) - probabilities) / 2
                for game, best in zip(env.games, env.bests, strict=True)
            ]
        )
        regrets = terms.sum(axis=(1, 2))
        # If all partitions tie, the sum is a rounding error.
        return np.where(regrets > 1e-12 * np.abs(terms).sum(axis=(1, 2)), regrets, 0.0)


@lru_cache(maxsize=8)
def _compute_pair_probabilities(n_players: int, rules: Rules) -> Floats | float:
    """Return the probability that random play teams up each pair: exact for one size, otherwise sampled."""
    min_size, max_size = rules.get_size_range(n_players)
    is_symmetric = not (rules.apart or rules.together) and rules.graph is None
    if is_symmetric and min_size == max_size:
        return (min_size - 1) / max(n_players - 1, 1)
    search, rng = TeamSearch(n_players, rules), np.random.default_rng(0)
    labels = np.array([sample_random_teams(search, rng) for _ in range(_RANDOM_ROUNDS)])
    probabilities: Floats = (labels[:, :, None] == labels[:, None]).mean(axis=0)
    return (
        float((probabilities.sum() - n_players) / (n_players * (n_players - 1)))
        if is_symmetric
        else probabilities
    )
