"""The task of `RSCG-v0`."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from rscg_agents.registry import PAPER_STRATEGIES
from rscg_bench.driver import ActionBatch, AgentDriver, ObservationBatch
from rscg_bench.tasks.base import Columns, Measure, Options
from rscg_bench.tasks.regret import REGRET, RegretTask
from rscg_env.arrays import Floats
from rscg_env.games.applications import APPLICATIONS
from rscg_env.games.coalitions import count_table_players
from rscg_env.games.distributions import DISTRIBUTIONS
from rscg_env.games.structures import Structures
from rscg_env.solvers.core import compute_structure_epsilon

MAE = Measure("mae", "Mean absolute error")
INSTABILITY = Measure("instability", "Distance from stable")
# `beta` is held out, to evaluate a policy on a distribution that it was not trained on.
TRAINING_GAMES = [name for name in DISTRIBUTIONS if name != "beta"]
TRAINING_PLAYERS = 7
_MAX_BATCH_COALITIONS = 1 << 17  # agents keep many tables of 2**n values per run


class RepeatedTask(RegretTask):
    name = "rscg"
    measures = (REGRET, MAE, INSTABILITY)
    curves = (REGRET, MAE)
    privileged_agents: ClassVar = {"known-prior": "told the distribution"}
    agents = PAPER_STRATEGIES
    baselines = ("random", "cucb", "thompson", "bayes")

    def get_max_batch_size(self, options: Options) -> int:
        return max(1, _MAX_BATCH_COALITIONS >> int(self.resolve_options(options)["n_players"]))

    def estimate_cost(self, resolved_options: Options) -> float:
        return float(resolved_options["horizon"] << resolved_options["n_players"])

    def get_training_options(self, options: Options) -> dict[str, Any]:
        if not self.is_native:  # a user's entry point sets its own defaults
            return dict(options)
        options = {"game": TRAINING_GAMES, **self.spec.kwargs, **options}
        is_sampled = isinstance(game := options["game"], list | tuple) or (
            isinstance(game, str) and (game in DISTRIBUTIONS or game in APPLICATIONS)
        )
        return ({"n_players": TRAINING_PLAYERS} if is_sampled else {}) | options

    def get_baselines(self, options: Options) -> tuple[str, ...]:
        baselines, env = super().get_baselines(options), self.make_env(options)
        return (*baselines, "gp-ucb") if baselines and env.get_wrapper_attr("observe_features") else baselines

    def compute_random_regrets(self, env: Any) -> Floats:
        return compute_random_regret(_get_true_means(env), env.unwrapped.structures)

    def make_round_evaluator(self, env: Any, driver: AgentDriver) -> Callable[[ObservationBatch], Columns]:
        """The mean absolute error of Definition 18, over the coalitions that can form and the empty one."""
        true_means, is_feasible = _get_true_means(env), env.unwrapped.structures.block_chances > 0

        def evaluate_round(observations: ObservationBatch) -> Columns:
            if (estimates := driver.estimate_values(observations)) is None:
                return {"mae": np.full(len(true_means), np.nan)}
            if estimates.shape != true_means.shape:
                raise ValueError(f"estimate must return shape {true_means.shape}, got {estimates.shape}")
            return {
                "mae": np.abs(estimates - true_means).sum(axis=1, where=is_feasible) / (is_feasible.sum() + 1)
            }

        return evaluate_round

    def evaluate_final_round(self, env: Any, last_actions: ActionBatch) -> Columns:
        """The paper's strategies optimize stability, which regret does not measure."""
        structures = env.unwrapped.structures
        final_rounds = zip(_get_true_means(env), structures.blocks(last_actions), strict=True)
        distances = [
            compute_structure_epsilon(means, blocks, structures.allowed) for means, blocks in final_rounds
        ]
        return {"instability": np.array(distances)}


def compute_random_regret(means: Floats, structures: Structures | None = None) -> Floats:
    """The expected regret [...] of one uniformly drawn structure, for value tables [..., 2**n]."""
    structures = structures or Structures(count_table_players(means.shape[-1]))
    best_welfare = np.take_along_axis(means, structures.blocks(structures.best(means)), axis=-1).sum(axis=-1)
    regret = best_welfare - (means * structures.block_chances).sum(axis=-1)
    scale = np.abs(means).max(axis=-1, where=structures.allowed, initial=0)
    return np.where(regret > 1e-12 * scale, regret, 0.0)  # an additive game leaves only rounding error


def _get_true_means(env: Any) -> Floats:
    return np.array([game.means for game in env.unwrapped.games])
