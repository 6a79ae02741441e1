"""The base of the tasks whose envs report regret: a fixed horizon, and a score against random play."""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from rscg_bench.driver import ActionBatch, AgentDriver, AnyVectorEnv, ObservationBatch
from rscg_bench.tasks.base import Columns, EnvTask, Measure, get_curve_rounds
from rscg_bench.tasks.env_list import INNER_ACTION, INNER_STEP_COUNT
from rscg_env.arrays import Floats, Ints

REGRET = Measure("regret", "Cumulative regret")


class RegretTask(EnvTask):
    """A subclass implements `compute_random_regrets`, and may add measures."""

    measures: ClassVar[tuple[Measure, ...]] = (REGRET,)
    curves: ClassVar[tuple[Measure, ...]] = (REGRET,)
    score_description = "A score of 0 is random play and 1 is optimal play."

    @abstractmethod
    def compute_random_regrets(self, env: Any) -> Floats:
        """The expected regret of one round of random play in each copy of the vector `env`, [runs]."""

    def make_round_evaluator(self, env: Any, driver: AgentDriver) -> Callable[[ObservationBatch], Columns]:
        """A function from the observations after a round to more measures [runs]. Each gets a curve."""
        return lambda observations: {}

    def evaluate_final_round(self, env: Any, last_actions: ActionBatch) -> Columns:
        """More measures [runs] of the finished episodes."""
        return {}

    def compute_gaps(self, columns: Columns) -> tuple[Floats, Floats]:
        return columns["regret"], columns["random_regret"]

    def play_episodes(
        self, env: AnyVectorEnv, driver: AgentDriver, observations: ObservationBatch, score_only: bool
    ) -> Columns:
        curve_rounds = get_curve_rounds(env.unwrapped.horizon)  # type: ignore[attr-defined]
        evaluate_round = self.make_round_evaluator(env, driver)
        records: list[Columns] = []
        point_counts = np.zeros(env.num_envs, np.int64)
        for step in itertools.count(1):
            actions = driver.act(observations, np.full(env.num_envs, step == 1))
            observations, _, terminated, truncated, info = env.step(actions)
            # A user's wrapper may truncate an episode, or play any number of rounds in one step.
            rounds = info.get(INNER_STEP_COUNT, np.full(env.num_envs, step))
            is_finished = (terminated | truncated).all()
            previous_counts, point_counts = point_counts, curve_rounds.searchsorted(rounds, "right")
            if not score_only and (is_finished or (point_counts > previous_counts).any()):
                records.append(
                    {"round": rounds, "regret": info["cumulative_regret"]} | evaluate_round(observations)
                )
            if is_finished:
                break
        columns = {
            "regret": info["cumulative_regret"],
            "random_regret": rounds * self.compute_random_regrets(env),
        }
        if score_only:
            return columns
        curves = build_curves(records, curve_rounds)
        final_measures = self.evaluate_final_round(env, np.asarray(info.get(INNER_ACTION, actions)))
        return (
            {name: records[-1][name] for name in records[-1] if name != "round"}
            | columns
            | final_measures
            | curves
        )


def build_curves(records: list[Columns], curve_rounds: Ints) -> Columns:
    """For each run and each of `curve_rounds`, the first record at or after that round, or else the last."""
    stacked = {name: np.stack([record[name] for record in records], axis=1) for name in records[0]}
    indices = np.array([rounds.searchsorted(curve_rounds) for rounds in stacked.pop("round")])
    indices = np.minimum(indices, len(records) - 1)
    return {f"{name}_curve": np.take_along_axis(values, indices, axis=1) for name, values in stacked.items()}
