"""The statistics of a report: one section per part of the experiment."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rscg_bench.experiments.settings import AgentConfig, Setting
from rscg_bench.results import Results
from rscg_bench.statistics import (
    TIE_TOLERANCE,
    UNDEFINED,
    Interval,
    compute_geometric_interval,
    compute_improvement_interval,
    compute_iqm_interval,
    compute_proportion_interval,
    compute_ratio_interval,
    compute_sum_interval,
    mean_interval,
)
from rscg_bench.tasks import TASKS
from rscg_bench.tasks.base import Columns, Measure, Task
from rscg_env import checks
from rscg_env.arrays import Floats

type Row = dict[str, object]


@dataclass
class Section:
    """In each table, an estimate `x` has its 95% interval in the columns `x_low` and `x_high`.

    `samples` holds arrays [training seeds, runs] by setting label and agent label, for each pairing that
    has finished runs.
    """

    settings: list[Setting]
    reference: str
    samples: dict[tuple[str, str], Columns]

    @property
    def name(self) -> str:
        return self.settings[0].part

    @property
    def task(self) -> Task:
        return TASKS[self.settings[0].task]

    @property
    def agents(self) -> tuple[AgentConfig, ...]:
        return self.settings[0].agents

    @property
    def labels(self) -> list[str]:
        return [agent.label for agent in self.agents]

    @property
    def has_training_seeds(self) -> bool:
        return any(agent.training_seeds for agent in self.agents)

    @property
    def ranking_measure(self) -> Measure:
        return self.task.measures[0]

    @functools.cached_property
    def measures(self) -> dict[str, Measure]:
        """The task's measures and the user's metrics, by name."""
        metrics = (Measure(name, name, better=None) for name in self.settings[0].metrics)
        return {measure.name: measure for measure in (*self.task.measures, *metrics)}

    @property
    def available_measures(self) -> list[str]:
        """The names of the measures that at least one agent has."""
        return [name for name in self.measures if self.summary[name].notna().any()]

    @functools.cached_property
    def notes(self) -> dict[str, str]:
        """By label, the information that a privileged agent gets."""
        privileged_agents = self.task.privileged_agents
        return {agent.label: note for agent in self.agents if (note := privileged_agents.get(agent.agent))}

    @property
    def difference_title(self) -> str:
        return f"{self.ranking_measure.title} minus that of {self.format_label(self.reference)}"

    def format_label(self, label: str) -> str:
        return f"{label} ({self.notes[label]})" if label in self.notes else label

    def get_title(self, name: str) -> str:
        """The heading of an estimate or a curve."""
        reference = self.format_label(self.reference)
        titles = {
            "score": "Score",
            "iqm": f"IQM of {self.ranking_measure.title.lower()}",
            "score_iqm": "IQM of score",
            "improvement": f"Probability of improvement over {reference}",
            "difference": "Difference",
            "ratio": f"Ratio to {reference}",
            "geometric_mean": "Geometric mean",
            "geometric_ratio": f"Ratio to {reference}",
        }
        return (
            titles | {measure.name: measure.title for measure in (*self.measures.values(), *self.task.curves)}
        )[name]

    @functools.cached_property
    def summary(self) -> pd.DataFrame:
        """One row per setting and agent."""
        rows = []
        for (setting, label), columns in self.samples.items():
            seed_count, run_count = columns["run"].shape
            row: Row = {"setting": setting, "agent": label, "runs": run_count}
            if self.has_training_seeds:
                row["training_seeds"] = seed_count if "training_seed" in columns else 0
            for name, measure in self.measures.items():
                compute_interval = compute_proportion_interval if measure.is_binary else mean_interval
                # Results of an earlier format lack the measures that were added since.
                row |= _expand_interval(
                    name, compute_interval(columns[name]) if name in columns else UNDEFINED
                )
            if score := self.task.compute_score(columns):
                row |= _expand_interval("score", score)
            row |= _expand_interval("iqm", compute_iqm_interval(columns[self.ranking_measure.name][None]))
            rows.append(row | {"seconds": np.median(columns["seconds"])})
        return pd.DataFrame(rows)

    @functools.cached_property
    def paired(self) -> pd.DataFrame:
        """One row per setting and agent other than the reference, compared with it on the same games."""
        rows, sign = [], self.ranking_measure.loss_sign
        for setting, label in self.samples:
            if label != self.reference and (pair := self._get_paired_samples(label, [setting])):
                (values,), (reference,) = pair
                losses = sign * values[:, None], sign * reference
                wins = np.less(*losses) & ~np.isclose(*losses, rtol=TIE_TOLERANCE, atol=0)
                rows.append(
                    {"setting": setting, "agent": label, "reference": self.reference, "runs": values.shape[1]}
                    | _expand_interval("difference", compute_sum_interval(values, -reference))
                    | _expand_interval("ratio", compute_ratio_interval(values, reference))
                    | {"wins": wins.mean()}
                )
        return pd.DataFrame(rows)

    @functools.cached_property
    def overall(self) -> pd.DataFrame:
        """One row per agent, with geometric means over the settings. Empty for a single setting or agent."""
        rows = []
        for label in self.labels if len(self.settings) > 1 else []:
            if pair := self._get_paired_samples(label, self._setting_labels):
                ratio = (
                    Interval(1.0, 1.0, 1.0) if label == self.reference else compute_geometric_interval(*pair)
                )
                rows.append(
                    {"agent": label, "reference": self.reference, "runs": pair[0].shape[2]}
                    | _expand_interval("geometric_mean", compute_geometric_interval(pair[0]))
                    | _expand_interval("geometric_ratio", ratio)
                )
        if len(rows) < 2:
            return pd.DataFrame()
        is_ascending = self.ranking_measure.loss_sign > 0
        return pd.DataFrame(rows).sort_values("geometric_mean", ascending=is_ascending, kind="stable")

    @functools.cached_property
    def aggregate(self) -> pd.DataFrame:
        """One row per agent: the IQM of `run_scores`, and the probability of improvement."""
        rows, sign = [], self.ranking_measure.loss_sign
        for label in self.labels:
            if pair := self._get_paired_samples(label, self._setting_labels):
                values, reference = pair
                iqm = compute_iqm_interval(self.run_scores[label]) if label in self.run_scores else UNDEFINED
                is_reference = label == self.reference
                improvement = (
                    UNDEFINED
                    if is_reference
                    else compute_improvement_interval(sign * values, sign * reference)
                )
                rows.append(
                    {"agent": label, "reference": self.reference, "runs": values.shape[2]}
                    | _expand_interval("score_iqm", iqm)
                    | _expand_interval("improvement", improvement)
                )
        table = pd.DataFrame(rows)
        return (
            table if rows and table[["score_iqm", "improvement"]].notna().any(axis=None) else pd.DataFrame()
        )

    @functools.cached_property
    def run_scores(self) -> dict[str, Floats]:
        """By agent label, each episode's score [settings, training seeds, runs].

        A game in which random play is optimal has no score, and gives NaN.
        """
        scores = {}
        for label in self.labels:
            samples = self._select_common_runs((setting, label) for setting in self._setting_labels)
            if gaps := [pair for columns in samples if (pair := self.task.compute_gaps(columns))]:
                agent_gaps, random_gaps = np.stack(gaps, axis=1)
                if (random_gaps > 0).any():
                    scores[label] = 1 - agent_gaps / np.where(random_gaps > 0, random_gaps, np.nan)
        return scores

    @property
    def _setting_labels(self) -> list[str]:
        return [setting.label for setting in self.settings]

    def _get_paired_samples(self, label: str, settings: list[str]) -> tuple[Floats, Floats] | None:
        """The agent's and the reference's ranking measure, [settings, training seeds, common runs]."""
        keys = [(setting, agent) for agent in (label, self.reference) for setting in settings]
        values = [columns[self.ranking_measure.name] for columns in self._select_common_runs(keys)]
        return (np.stack(values[: len(settings)]), np.stack(values[len(settings) :])) if values else None

    def _select_common_runs(self, keys: Iterable[tuple[str, str]]) -> list[Columns]:
        """The samples of `keys`, restricted to the runs that all have finished. Empty if there are none."""
        samples = [self.samples.get(key, {"run": np.zeros((1, 0))}) for key in keys]
        runs = functools.reduce(np.intersect1d, (columns["run"][0] for columns in samples))
        masks = [np.isin(columns["run"][0], runs) for columns in samples]
        return [
            {name: values[:, mask] for name, values in columns.items()}
            for columns, mask in zip(samples, masks, strict=True)
            if len(runs)
        ]


def build_sections(results: Results, reference: str | None = None) -> list[Section]:
    """`reference` overrides the spec's in the parts that have an agent with that label."""
    if reference is not None:
        all_labels = dict.fromkeys(agent.label for _, agent in results.iter_pairings())
        checks.validate_choice("reference agent", reference, all_labels)
    sections = []
    for _, group in itertools.groupby(results.settings, lambda setting: setting.part):
        settings = list(group)
        samples = {
            (setting.label, agent.label): columns
            for setting in settings
            for agent in setting.agents
            if (columns := results.read_samples(setting, agent))
        }
        has_reference = any(agent.label == reference for agent in settings[0].agents)
        if samples:
            sections.append(
                Section(settings, str(reference) if has_reference else settings[0].reference, samples)
            )
    if not sections:
        raise ValueError(f"{results.directory} has no finished runs yet")
    return sections


def _expand_interval(name: str, interval: Interval) -> Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))
