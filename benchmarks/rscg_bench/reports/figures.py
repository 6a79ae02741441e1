"""A section's figures: curves, sweeps, paired differences, aggregate scores and learning curves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from rscg_bench.experiments.settings import AgentConfig, Setting
from rscg_bench.reports.drawing import (
    STYLE_COUNT,
    Style,
    add_legend,
    assign_styles,
    create_panels,
    plot_band,
    plot_estimates,
    shorten_label,
)
from rscg_bench.reports.sections import Section
from rscg_bench.results import Results
from rscg_bench.statistics import Interval, compute_performance_profile, mean_interval

_MAX_PANELS = 12  # per figure
_PROFILE_POINTS = 61
_BAND_CAPTION = "Bands are 95% intervals of the mean."
_STEP_UNITS = {"belief": "Gradient steps", "policy": "Env steps"}  # by training stage


class ReportFigure(NamedTuple):
    name: str
    caption: str
    figure: Figure


def iter_figures(results: Results, section: Section) -> Iterator[ReportFigure]:
    styles = get_agent_styles(results, section)
    for start in range(0, len(section.settings), _MAX_PANELS):
        settings = section.settings[start : start + _MAX_PANELS]
        suffix = f"-{start // _MAX_PANELS + 1}" if start else ""
        for name, caption, figure in _iter_setting_figures(results, section, settings, styles):
            yield ReportFigure(name + suffix, caption, figure)
    if len(section.aggregate):
        caption = "Over all episodes, with 95% intervals. A tie counts as half an improvement."
        yield ReportFigure("aggregate", caption, _draw_aggregate(section, styles))
    if section.run_scores:
        caption = "Performance profiles: a higher curve is better. Bands are pointwise 95% intervals."
        yield ReportFigure("performance-profiles", caption, _draw_profiles(section, styles))
    if len(points := _collect_learning_curves(results, section)):
        caption = "On the validation games of training. Bands are 95% intervals over training seeds."
        yield ReportFigure("learning-curves", caption, _draw_learning_curves(section, points, styles))


def get_agent_styles(results: Results, section: Section) -> dict[str, Style]:
    """By formatted label. An agent has the same style in every part, if there are enough styles."""
    swept_labels = [agent.label for agent in section.agents if agent.swept]
    all_labels = dict.fromkeys(agent.label for _, agent in results.iter_pairings())
    styles = assign_styles(all_labels if len(all_labels) <= STYLE_COUNT else section.labels, swept_labels)
    return {section.format_label(label): styles[label] for label in section.labels}


def collect_labels(results: Results) -> set[str]:
    """The user's strings that figures may show."""
    return {*(setting.label, agent.label, *setting.metrics) for setting, agent in results.iter_pairings()}


def draw_curves(
    results: Results, section: Section, curves: list[tuple[Setting, str]], column_count: int
) -> Figure:
    """One panel for each setting and measure in `curves`."""
    styles = get_agent_styles(results, section)
    height = (2.7 if column_count > 2 else 3.3) + 0.5 * (len(styles) > 6)
    figure, panels = create_panels([_get_panel_title(setting) for setting, _ in curves], column_count, height)
    for panel, (setting, measure) in zip(panels, curves, strict=True):
        for agent in setting.agents:
            if len(table := results.compute_mean_curves(setting, agent)):
                plot_band(panel, table["round"], table, measure, styles[section.format_label(agent.label)])
        panel.set(xlabel="Round", ylabel=section.get_title(measure))
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    add_legend(figure, styles)
    return figure


def draw_first_setting(results: Results, section: Section) -> Figure:
    """Every curve of the section's first setting."""
    return draw_curves(results, section, [(section.settings[0], name) for name in _list_curves(section)], 2)


def _iter_setting_figures(
    results: Results, section: Section, settings: list[Setting], styles: dict[str, Style]
) -> Iterator[ReportFigure]:
    if len(section.settings) == 1 and section.task.curves:
        yield ReportFigure(
            "curves", f"After each round. {_BAND_CAPTION}", draw_first_setting(results, section)
        )
    for measure in _list_curves(section) if len(section.settings) > 1 else []:
        figure = draw_curves(
            results, section, [(setting, measure) for setting in settings], _count_columns(settings)
        )
        yield ReportFigure(measure, f"{section.get_title(measure)} after each round. {_BAND_CAPTION}", figure)
    if option := _find_swept_option(section):
        for measure in section.available_measures:
            caption = f"{section.get_title(measure)} at the end, against {option}. {_BAND_CAPTION}"
            yield ReportFigure(
                f"{measure}-sweep", caption, _draw_sweep(section, settings, styles, option, measure)
            )
    if len(section.paired):
        side = "Left" if section.ranking_measure.loss_sign > 0 else "Right"
        caption = f"{section.difference_title}, on the same games. {side} of the line is better."
        yield ReportFigure("differences", caption, _draw_differences(section, settings, styles))


def _draw_sweep(
    section: Section, settings: list[Setting], styles: dict[str, Style], option: str, measure: str
) -> Figure:
    """One line per sweep along `option`, and a horizontal line for each agent that is not swept."""
    members = pd.DataFrame(
        [
            (agent.label, _get_sweep_name(section, agent, option), agent.swept.get(option))
            for agent in section.agents
        ],
        columns=["agent", "sweep name", "swept value"],  # with spaces, so that no metric has these names
    ).astype({"swept value": float})
    summary = section.summary.dropna(subset=measure).merge(members, on="agent")
    first_members = members.drop_duplicates("sweep name")[["agent", "sweep name"]].to_numpy()
    styles = {name: styles[section.format_label(label)] for label, name in first_members}
    grid = np.linspace(members["swept value"].min(), members["swept value"].max(), 40)
    figure, panels = create_panels([*map(_get_panel_title, settings)], _count_columns(settings))
    for panel, setting in zip(panels, settings, strict=True):
        for name, rows in summary[summary["setting"] == setting.label].groupby("sweep name", sort=False):
            if rows["swept value"].isna().all():
                rows = rows.iloc[[0] * len(grid)].assign(**{"swept value": grid})
            rows = rows.sort_values("swept value")
            plot_band(panel, rows["swept value"], rows, measure, styles[str(name)])
        panel.set(xlabel=shorten_label(option), ylabel=section.get_title(measure))
    add_legend(figure, {name: style for name, style in styles.items() if name in set(summary["sweep name"])})
    return figure


def _draw_differences(section: Section, settings: list[Setting], styles: dict[str, Style]) -> Figure:
    reference = section.format_label(section.reference)
    styles = {label: style for label, style in styles.items() if label != reference}
    paired = section.paired.assign(agent=section.paired["agent"].map(section.format_label))
    column_count = _count_columns(settings)
    figure, panels = create_panels(
        [*map(_get_panel_title, settings)], column_count, _get_dot_plot_height(styles)
    )
    for index, (panel, setting) in enumerate(zip(panels, settings, strict=True)):
        plot_estimates(panel, paired[paired["setting"] == setting.label], "difference", styles, baseline=0)
        panel.tick_params(labelleft=index % column_count == 0)
        panel.set_xlabel(f"{section.ranking_measure.title} minus\nthat of {shorten_label(reference)}")
    return figure


def _draw_aggregate(section: Section, styles: dict[str, Style]) -> Figure:
    table = section.aggregate.assign(agent=section.aggregate["agent"].map(section.format_label))
    baselines = {"score_iqm": None, "improvement": 0.5}
    names = [name for name in baselines if table[name].notna().any()]
    figure, panels = create_panels([*map(section.get_title, names)], 2, _get_dot_plot_height(styles))
    for panel, name in zip(panels, names, strict=True):
        plot_estimates(panel, table, name, styles, baselines[name])
        panel.tick_params(labelleft=panel is panels[0])
    return figure


def _draw_profiles(section: Section, styles: dict[str, Style]) -> Figure:
    # A score has no lower bound, so the axis starts where the worst agent's curve is at 95%.
    min_score = min(float(np.nanquantile(scores, 0.05)) for scores in section.run_scores.values())
    thresholds = np.linspace(min(min_score, 0), 1, _PROFILE_POINTS)
    figure, (panel,) = create_panels([""], 1, 3.3)
    for label, scores in section.run_scores.items():
        profile = _tabulate_intervals(compute_performance_profile(scores, thresholds))
        plot_band(panel, thresholds, profile, "mean", styles[section.format_label(label)])
    panel.set(
        xlabel="Score τ (random 0, optimal 1)", ylabel="Fraction of episodes with score > τ", ylim=(0, 1.02)
    )
    add_legend(figure, styles)
    return figure


def _collect_learning_curves(results: Results, section: Section) -> pd.DataFrame:
    return pd.DataFrame(
        {"agent": section.format_label(agent.label), **point}
        for agent in section.agents
        for point in results.manifest.learning_curves.get(agent.agent, [])
    )


def _draw_learning_curves(section: Section, points: pd.DataFrame, styles: dict[str, Style]) -> Figure:
    """One panel per stage of training. A curve has the steps at which all its seeds were evaluated."""
    stages = [stage for stage in _STEP_UNITS if stage in set(points["stage"])]
    if len(stages) == 2:  # the policy's stage starts where the belief's ended
        final_points = points[points["stage"] == "belief"].groupby(["agent", "training_seed"]).tail(1)
        points = pd.concat([points, final_points.assign(stage="policy", steps=0)])
    figure, panels = create_panels([f"Training the {stage}" for stage in stages], 2, 3.3)
    for panel in panels[1:]:
        panel.sharey(panels[0])
    for panel, stage in zip(panels, stages, strict=True):
        for label, rows in points[points["stage"] == stage].groupby("agent", sort=False):
            values = rows.pivot_table("value", index="steps", columns="training_seed").dropna()
            curve = _tabulate_intervals([*map(mean_interval, values.to_numpy())])
            plot_band(panel, values.index, curve, "mean", styles[str(label)])
        panel.set(xlabel=_STEP_UNITS[stage], ylabel=section.ranking_measure.title)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    add_legend(figure, {label: styles[label] for label in points["agent"].unique()})
    return figure


def _tabulate_intervals(intervals: list[Interval]) -> pd.DataFrame:
    return pd.DataFrame(intervals, columns=["mean", "mean_low", "mean_high"], dtype=float)


def _get_dot_plot_height(styles: dict[str, Style]) -> float:
    return min(1.2 + 0.2 * len(styles), 12.0)


def _get_sweep_name(section: Section, agent: AgentConfig, option: str) -> str:
    """The label that the members of a sweep share."""
    return section.format_label(agent.label).replace(f"({option}={agent.swept.get(option)})", "")


def _list_curves(section: Section) -> list[str]:
    """The task's curves, except for measures that no agent has."""
    missing_measures = section.measures.keys() - section.available_measures
    return [curve.name for curve in section.task.curves if curve.name not in missing_measures]


def _find_swept_option(section: Section) -> str | None:
    """The option along which agents are swept, if there is exactly one and it is numeric."""
    items = [*agent.swept.items() for agent in section.agents]
    options = {option for option, _ in items}
    is_numeric = all(type(value) in (int, float) for _, value in items)
    return options.pop() if len(options) == 1 and is_numeric else None


def _count_columns(settings: list[Setting]) -> int:
    """One column per value of the last swept option, if it has 2 to 4."""
    last_values = {str(list(setting.swept.values())[-1:]) for setting in settings}
    return len(last_values) if 2 <= len(last_values) <= 4 else 3 if len(settings) in (5, 6, 9) else 4


def _get_panel_title(setting: Setting) -> str:
    return setting.label.removeprefix(f"{setting.part}: ")
