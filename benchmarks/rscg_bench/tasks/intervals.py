"""`env = "intervals"`: direct calls of `shapley_intervals`, whose agents are its methods."""

import inspect
import time
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rscg_bench.tasks.base import Columns, Measure, Options, RunBatch, Task
from rscg_env import checks
from rscg_env.envs.markov.game_source import GameOption, make_game_source
from rscg_env.estimators.intervals import shapley_intervals
from rscg_env.games.markov import MarkovGame
from rscg_env.limits import TooLarge
from rscg_env.seeding import Stream, make_generator
from rscg_env.solvers.shapley import shapley

INTERVAL_MEASURES = (
    Measure("width", "Interval width"),
    Measure("covered", "Coverage", is_binary=True),
    Measure("error", "Absolute error"),
)
_METHOD_OPTIONS = ("queries", "inner", "joint", "clip")
_ROUNDING = 1e-12


class IntervalsTask(Task):
    name = "intervals"
    measures = INTERVAL_MEASURES

    def resolve_options(self, options: Options) -> dict[str, Any]:
        return {"game": "voting", **_IntervalSetting.from_options(options).resolve_options, **options}

    def estimate_cost(self, settings: Options) -> float:
        return float(settings["queries"] * settings["n_players"])

    def validate_agent(self, batch: RunBatch) -> None:
        self.play_batch(replace(batch, runs=batch.runs[:1], score_only=True))

    def play_batch(self, batch: RunBatch) -> Columns:
        return _IntervalSetting.from_options(batch.options).play_batch(batch)


class _IntervalSetting:
    """The options of one setting. A run has the same game as in `MarkovShapley-v0`."""

    def __init__(
        self,
        game: GameOption = "voting",
        n_players: int | None = None,
        n_states: int | None = None,
        discount: float | None = None,
        quota: object = None,
        equal_weights: bool = False,
        player: int = 0,
        queries: int = 1000,
        confidence: float = 0.95,
    ) -> None:
        if not isinstance(equal_weights, bool):
            raise ValueError(f"equal_weights must be true or false, got {equal_weights!r}")
        self._sample_target, n_players, n_states = make_game_source(
            game, n_players, n_states, discount, quota
        )
        self._equal_weights, self._player = (
            equal_weights,
            checks.validate_integer("player", player, 0, n_players - 1),
        )
        self._request: dict[str, Any] = {"queries": queries, "confidence": confidence}
        self.resolve_options = {
            "n_players": n_players,
            "n_states": n_states,
            "player": player,
            **self._request,
        }

    @classmethod
    def from_options(cls, options: Options) -> _IntervalSetting:
        for option in options:
            checks.validate_choice("option", option, inspect.signature(cls).parameters)
        return cls(**options)

    def play_batch(self, batch: RunBatch) -> Columns:
        for option in batch.agent_options:
            checks.validate_choice("option of a method", option, _METHOD_OPTIONS)
        games, rows, request = [], [], {**self._request, **batch.agent_options}
        for seed in batch.env_seeds:
            games.append(self._sample_game(seed))
            start_time = time.perf_counter()
            intervals = shapley_intervals(games[-1], method=str(batch.agent), seed=seed, **request)
            bounds = (array[self._player] for array in (intervals.estimate, intervals.lower, intervals.upper))
            rows.append([*bounds, time.perf_counter() - start_time])
        estimate, lower, upper, seconds = np.array(rows).T
        columns = {
            "width": upper - lower,
            "lower": lower,
            "upper": upper,
            "estimate": estimate,
            "seconds": seconds,
        }
        return (
            columns if batch.score_only else columns | compare_with_exact_values(columns, games, self._player)
        )

    def _sample_game(self, seed: int) -> MarkovGame:
        game = self._sample_target(make_generator(seed, Stream.GAMES)).game
        if not self._equal_weights:
            return game
        return MarkovGame(
            game.stages, np.full_like(game.transitions, 1 / game.n_states), game.discount, game.start
        )


def compare_with_exact_values(columns: Columns, games: list[MarkovGame], player: int) -> Columns:
    """Return the exact value, the coverage indicator and the error; NaN if the game is too large to solve."""

    @cache  # a fixed game is the same object in every run
    def compute_exact_value(game: MarkovGame) -> float:
        try:
            return float(shapley(game)[player])
        except TooLarge:
            return np.nan

    values = np.array([compute_exact_value(game) for game in games])
    outside = np.maximum(columns["lower"] - values, values - columns["upper"])
    covered = np.where(np.isnan(values), np.nan, outside <= _ROUNDING * np.abs(values))
    return {"value": values, "covered": covered, "error": np.abs(columns["estimate"] - values)}
