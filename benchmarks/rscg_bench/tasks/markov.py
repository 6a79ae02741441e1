"""The task of `MarkovShapley-v0`. Its score runs from random play to play that knows the chain's path."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from rscg_bench.driver import ActionBatch, AgentDriver, AnyVectorEnv, ObservationBatch
from rscg_bench.tasks.base import Columns, EnvTask, Measure, Options, get_curve_rounds
from rscg_bench.tasks.intervals import INTERVAL_MEASURES, compare_with_exact_values
from rscg_env.arrays import Bools, Floats, Ints, Observations
from rscg_env.envs.markov.env import MarkovShapleyVectorEnv
from rscg_env.envs.markov.observation import split_budget_observation
from rscg_env.seeding import Stream, make_generator

type Policy = Callable[[ObservationBatch, Bools], ActionBatch]  # as `AgentDriver.act`


class MarkovTask(EnvTask):
    name = "markov-shapley"
    row_attributes = ("games", "seeds", "widths", "plans")
    measures = (*INTERVAL_MEASURES, Measure("known_path_width", "Width if the path were known"))
    curves = (Measure("narrowing", "Share of width removed"),)
    baselines = ("random", "equal-per-visit", "first-visit", "top-up")
    agents = (*baselines, "ppo")
    score_description = (
        "A score of 0 is the width of random play, and 1 that of an agent that knows the chain's path."
    )

    def get_training_options(self, options: Options) -> dict[str, Any]:
        """Default to the regret reward: under `narrowing`, the path's variance hides policy differences."""
        return {"reward": "regret", **options}

    def compute_gaps(self, columns: Columns) -> tuple[Floats, Floats] | None:
        if "known_path_width" not in columns:  # results of format version 1
            return None
        best_widths = columns["known_path_width"]
        return columns["width"] - best_widths, columns["random_width"] - best_widths

    def play_episodes(
        self, env: AnyVectorEnv, driver: AgentDriver, observations: ObservationBatch, score_only: bool
    ) -> Columns:
        base_env = _unwrap_env(env)  # the reference policies read unwrapped observations
        games, seeds = base_env.games, base_env.seeds
        columns = _play_episodes(env, driver.act, observations)
        for name, make_policy in (
            ("known_path_width", _make_known_path_policy),
            ("random_width", _make_random_policy),
        ):
            observations, _ = base_env.reset(seed=seeds)  # the same games and paths again
            columns[name] = _play_episodes(base_env, make_policy(base_env), observations)["width"]
        if score_only:
            return {name: columns[name] for name in ("width", "known_path_width", "random_width")}
        return columns | compare_with_exact_values(columns, games, base_env.player)


def _unwrap_env(env: AnyVectorEnv) -> MarkovShapleyVectorEnv:
    """An `EnvList` has the same attributes as the native vector env."""
    return cast(MarkovShapleyVectorEnv, env.unwrapped)


def _play_episodes(env: AnyVectorEnv, act: Policy, observations: ObservationBatch) -> Columns:
    """Play one episode per copy. Episodes end at different steps, and later episodes are ignored."""
    base_env = _unwrap_env(env)
    runs, rounds = env.num_envs, get_curve_rounds(base_env.horizon)
    bounds = {key: np.zeros(runs) for key in ("lower", "upper", "estimate")}
    initial_widths, narrowing = base_env.widths, np.zeros(runs)
    curve, point = np.zeros((runs, len(rounds))), 0
    running, starts, ended = np.ones(runs, np.bool_), np.ones(runs, np.bool_), np.zeros(runs, np.bool_)
    for step in range(1, base_env.horizon + 1):
        actions, starts = act(observations, starts), ended
        observations, _, ended, _, info = env.step(actions)
        narrowing[running] = (initial_widths - base_env.widths)[running]
        for key, values in bounds.items():
            values[running] = info[key][running]
        running &= ~ended
        if not running.any():
            break
        if step == rounds[point]:
            curve[:, point], point = narrowing, point + 1
    curve[:, point:] = narrowing[:, None]
    width = bounds["upper"] - bounds["lower"]
    return {"width": width, **bounds, "narrowing": narrowing, "narrowing_curve": curve}


def _make_known_path_policy(env: MarkovShapleyVectorEnv) -> Policy:
    """Follow the env's plan for its path. Under `anytime`, fill the open slots."""
    plans = env.plans

    def select_actions(observations: Observations, starts: Bools) -> Ints:
        fields = split_budget_observation(observations.astype(np.float64), env.n_states)
        deficits = (
            plans - fields.counts * env.queries
            if fields.open_slots is None
            else fields.open_slots * env.queries
        )
        return np.asarray(np.rint((deficits * fields.state).sum(axis=1)).clip(0, env.max_queries), np.int64)

    return select_actions


def _make_random_policy(env: MarkovShapleyVectorEnv) -> Policy:
    """Seed each run separately, so that its baseline is independent of the batch."""
    rngs = [make_generator(seed, Stream.AGENT) for seed in env.seeds]
    steps = iter(np.array([rng.integers(env.max_queries + 1, size=env.horizon) for rng in rngs]).T)
    return lambda observations, starts: next(steps)
