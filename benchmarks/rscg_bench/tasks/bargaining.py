"""The task of `Bargaining-v0`."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from rscg_bench.driver import AgentDriver, AnyVectorEnv, ObservationBatch
from rscg_bench.tasks.base import Columns, EnvTask, Measure, Options, RunBatch, get_curve_rounds
from rscg_bench.tasks.env_list import INNER_STEP_COUNT, SingleEnv
from rscg_bench.tasks.regret import build_curves
from rscg_env.arrays import Floats
from rscg_env.envs.bargaining.game_source import compute_superadditive_cover
from rscg_env.solvers.shapley import shapley

PAYOFF = Measure("payoff", "Payoff per round", better="higher")
# The last three describe all players together, so no agent is the best at them.
WELFARE_REGRET = Measure("welfare_regret", "Regret of the welfare", better=None)
CORE_DISTANCE = Measure("core_distance", "Distance from the core", better=None)
SHAPLEY_DISTANCE = Measure("shapley_distance", "Distance from the Shapley value", better=None)


class BargainingTask(EnvTask):
    """The agent is player 0. With `opponents="self"`, it is evaluated among copies of itself."""

    name = "bargaining"
    measures = (PAYOFF, WELFARE_REGRET, CORE_DISTANCE, SHAPLEY_DISTANCE)
    curves = (PAYOFF, WELFARE_REGRET)
    agents = ("random", "myopic", "optimistic", "shapley")
    baselines = ("random", "myopic", "optimistic")

    def make_env(self, options: Options) -> SingleEnv:
        return super().make_env(_replace_self_play(options))

    def get_validation_options(self, options: Options) -> dict[str, Any]:
        """Self-play is validated against fixed opponents, since its mean payoff does not measure skill."""
        return _replace_self_play(super().get_validation_options(options))

    def count_rows_per_env(self, options: Options) -> int:
        return int(self.resolve_options(options)["n_players"]) if _is_self_play(options) else 1

    def resolve_options(self, options: Options) -> dict[str, Any]:
        return ({"opponents": "myopic"} if self.is_native else {}) | super().resolve_options(options)

    def estimate_cost(self, resolved_options: Options) -> float:
        return float(
            resolved_options["horizon"] * resolved_options["proposals"] << resolved_options["n_players"]
        )

    def play_batch(self, batch: RunBatch) -> Columns:
        if _is_self_play(batch.options):
            opponents = self._build_agent(batch, batch.first_agent_seed + 1)
            batch = dataclasses.replace(batch, options={**batch.options, "opponents": opponents})
        return super().play_batch(batch)

    def play_episodes(
        self, env: AnyVectorEnv, driver: AgentDriver, observations: ObservationBatch, score_only: bool
    ) -> Columns:
        inner_env: Any = env.unwrapped
        records: list[Columns] = []
        curve_rounds, point_counts = get_curve_rounds(inner_env.horizon), np.zeros(env.num_envs, np.int64)
        for step in itertools.count(1):
            actions = driver.act(observations, np.full(env.num_envs, step == 1))
            observations, _, terminated, truncated, info = env.step(actions)
            rounds = info.get(INNER_STEP_COUNT, np.full(env.num_envs, step)) // (2 * inner_env.proposals)
            previous_counts, point_counts = point_counts, curve_rounds.searchsorted(rounds, "right")
            is_finished = (terminated | truncated).all()
            if is_finished or (point_counts > previous_counts).any():
                payoffs = info["cumulative_payoffs"] / np.maximum(rounds, 1)[:, None]
                records.append(
                    {"round": rounds, "payoff": payoffs[:, 0], "welfare_regret": info["cumulative_regret"]}
                )
            if is_finished:
                break
        if score_only:
            return {"payoff": payoffs[:, 0]}
        return {
            "payoff": payoffs[:, 0],
            "welfare_regret": info["cumulative_regret"],
            "core_distance": info["core_distance"],
            "shapley_distance": np.abs(payoffs - compute_shapley_values(inner_env)).mean(axis=1),
        } | build_curves(records, curve_rounds)


def compute_shapley_values(env: Any) -> Floats:
    """The Shapley values [copies, n] of each game's superadditive cover, which sum to the optimal welfare."""
    allowed = env.structures.allowed.copy()
    return np.array([shapley(compute_superadditive_cover(game.means.copy(), allowed)) for game in env.games])


def _replace_self_play(options: Options) -> dict[str, Any]:
    return {**options, "opponents": "myopic"} if _is_self_play(options) else dict(options)


def _is_self_play(options: Options) -> bool:
    return bool(options.get("opponents") == "self")
