"""Reading a results directory."""

import logging
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rscg_bench.experiments.settings import AgentConfig, Setting
from rscg_bench.experiments.store import get_shard_name, read_manifest, read_shard
from rscg_bench.statistics import compute_half_width, compute_margin
from rscg_bench.tasks import TASKS
from rscg_bench.tasks.base import Columns, get_curve_rounds
from rscg_env.paths import expand_user_path


class Results:
    """The finished shards of an experiment, read for one setting and agent at a time."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = expand_user_path(directory)
        self.manifest = read_manifest(self.directory)
        self.settings = self.manifest.settings
        self.episode_count = sum(setting.episode_count for setting in self.settings)
        self._setting_indices = {setting.label: index for index, setting in enumerate(self.settings)}

    @cached_property
    def finished_count(self) -> int:
        return sum(len(self.read_runs(*pairing)) for pairing in self.iter_pairings())

    @property
    def unfinished_warning(self) -> str:
        """Empty if every episode has been played."""
        if self.finished_count == self.episode_count:
            return ""
        return (
            f"Unfinished: {self.finished_count:,} of {self.episode_count:,} episodes. "
            "To resume, repeat the command that wrote these results."
        )

    def iter_pairings(self) -> Iterator[tuple[Setting, AgentConfig]]:
        return ((setting, agent) for setting in self.settings for agent in setting.agents)

    def read_runs(self, setting: Setting, agent: AgentConfig) -> pd.DataFrame:
        """One row per finished episode."""
        shards = [_select_scalars(shard) for shard in self._iter_shards(setting, agent)]
        return pd.DataFrame(_concatenate_columns(shards))

    def read_samples(self, setting: Setting, agent: AgentConfig) -> Columns:
        """Arrays [training seeds, runs] of the runs that every training seed has finished, if any."""
        return _concatenate_columns(list(self._iter_batches(setting, agent, _select_scalars)), axis=1)

    def read_run_curves(self, setting: Setting, agent: AgentConfig) -> pd.DataFrame:
        """One row per finished episode and round."""
        shards = [shard for shard in self._iter_shards(setting, agent) if _select_curves(shard)]
        if not shards:
            return pd.DataFrame()
        columns, rounds = _concatenate_columns(shards), get_curve_rounds(setting.options["horizon"])
        index = {
            name: columns[name].repeat(len(rounds)) for name in ("training_seed", "run") if name in columns
        }
        curves = {name: values.ravel() for name, values in _select_curves(columns).items()}
        return pd.DataFrame(index | {"round": np.tile(rounds, len(columns["run"]))} | curves)

    def compute_mean_curves(self, setting: Setting, agent: AgentConfig) -> pd.DataFrame:
        """One row per round, with each curve's `mean_interval`. Only one batch is in memory at a time."""
        run_count = 0
        origins: Columns = {}
        seed_sums: Columns = {}
        squares: Columns = {}
        for batch in self._iter_batches(setting, agent, _select_curves):
            for name, values in batch.items():  # [training seeds, runs, rounds]
                offsets = values - origins.setdefault(
                    name, values[0, 0]
                )  # avoids cancellation in the variance
                seed_sums[name] = seed_sums.get(name, 0) + offsets.sum(axis=1)
                squares[name] = squares.get(name, 0) + (offsets.mean(axis=0) ** 2).sum(axis=0)
            run_count += max((values.shape[1] for values in batch.values()), default=0)
        columns: Columns = {"round": get_curve_rounds(setting.options["horizon"])} if origins else {}
        for name, origin in origins.items():
            seed_means, margin = seed_sums[name] / run_count, np.full(len(origin), np.nan)
            offset = seed_means.mean(axis=0)
            if run_count > 1:
                variance = np.maximum(squares[name] - run_count * offset**2, 0) / (run_count - 1)
                margin = np.hypot(compute_half_width(variance, run_count), compute_margin(seed_means))
            mean = origin + offset
            columns |= {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
        return pd.DataFrame(columns)

    def _iter_shards(self, setting: Setting, agent: AgentConfig) -> Iterator[Columns]:
        for training_seed in agent.replicates:
            for first_run in range(0, setting.runs, setting.batch):
                if shard := self._read_shard(setting, agent, training_seed, first_run):
                    yield shard

    def _iter_batches(
        self, setting: Setting, agent: AgentConfig, select: Callable[[Columns], Columns]
    ) -> Iterator[Columns]:
        """The selected columns, stacked over training seeds, of each batch that all of them have finished."""
        for first_run in range(0, setting.runs, setting.batch):
            shards = [self._read_shard(setting, agent, seed, first_run) for seed in agent.replicates]
            if all(shards):
                selected = [select(shard) for shard in shards]
                yield {name: np.stack([columns[name] for columns in selected]) for name in selected[0]}

    def _read_shard(
        self, setting: Setting, agent: AgentConfig, training_seed: int | None, first_run: int
    ) -> Columns:
        indices = self._setting_indices[setting.label], setting.agents.index(agent)
        path = self.directory / get_shard_name(*indices, training_seed, first_run)
        return read_shard(path, self.manifest.format) or {}


def load_results(folder: str | os.PathLike[str], timing: bool = False) -> pd.DataFrame:
    """One row per episode. `timing` adds the `seconds` per decision, which are not reproducible.

    `training_seed` is missing (`pd.NA`) for an agent without training seeds. An unfinished experiment gives
    its finished episodes and logs a warning, and `attrs["complete"]` is False.
    """
    results = Results(folder)
    frame = _concatenate_pairings(results, results.read_runs, "training_seed").astype(
        {"training_seed": "Int64"}
    )
    frame.attrs["complete"] = len(frame) == results.episode_count
    if not frame.attrs["complete"]:
        logging.getLogger(__name__).warning(
            "%s is unfinished: %d of %d episodes", folder, len(frame), results.episode_count
        )
    return frame if timing else frame.drop(columns="seconds", errors="ignore")


def load_curves(folder: str | os.PathLike[str], per_run: bool = False) -> pd.DataFrame:
    """One row per setting, agent and round, with means and 95% intervals. `per_run` gives each episode's."""
    results = Results(folder)
    return _concatenate_pairings(results, results.read_run_curves if per_run else results.compute_mean_curves)


def describe_pairing(setting: Setting, agent: AgentConfig) -> dict[str, Any]:
    """The columns that identify a pairing. An option that is a list or a table becomes a string."""
    columns: dict[str, object] = {"part": setting.part} if setting.part else {}
    columns |= {"setting": setting.label, "agent": agent.label}
    if note := TASKS[setting.task].privileged_agents.get(agent.agent):
        columns["note"] = note
    options = setting.options | agent.swept
    return columns | {
        key: str(value) if isinstance(value, list | dict) else value for key, value in options.items()
    }


def _concatenate_pairings(
    results: Results, read_frame: Callable[[Setting, AgentConfig], pd.DataFrame], *required_names: str
) -> pd.DataFrame:
    descriptions, frames = [], []
    for pairing in results.iter_pairings():
        descriptions.append(describe_pairing(*pairing))
        if len(frame := read_frame(*pairing)):
            frames.append(frame.assign(**descriptions[-1]))
    combined = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    names = [*description for description in descriptions] + [*required_names, *combined.columns]
    return combined.reindex(columns=list(dict.fromkeys(names)))


def _concatenate_columns(shards: list[Columns], axis: int = 0) -> Columns:
    return {
        name: np.concatenate([shard[name] for shard in shards], axis)
        for name in (shards[0] if shards else ())
    }


def _select_scalars(shard: Columns) -> Columns:
    return {name: values for name, values in shard.items() if values.ndim == 1}


def _select_curves(shard: Columns) -> Columns:
    return {
        name.removesuffix("_curve"): values.astype(np.float64)
        for name, values in shard.items()
        if values.ndim == 2
    }
