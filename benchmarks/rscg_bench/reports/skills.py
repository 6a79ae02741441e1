"""A chart of each person's skill and of the strongest pairs, as `rscg advise` estimates them."""

import math
from pathlib import Path
from typing import TypedDict

lazy from matplotlib.axes import Axes

lazy from rscg_bench.reports.drawing import create_chart, shorten_label

_MAX_PANEL_ROWS = 35
_NORMAL_95 = 1.96


class EstimateRow(TypedDict):
    """The skill of one person, or the synergy of two."""

    members: list[str]
    tried: int
    estimate: float
    deviation: float


def save_skill_chart(path: Path, skills: list[EstimateRow], pairs: list[EstimateRow], unit: str) -> None:
    """Plot each estimate, in `unit`, with its 95% interval. Many rows fill several panels on one scale."""
    column_count = math.ceil(len(skills) / _MAX_PANEL_ROWS)
    row_count = math.ceil(len(skills) / column_count)
    panel_count = column_count + bool(pairs)
    size = 0.6 + 3.6 * panel_count, 1.3 + 0.2 * max(row_count, len(pairs))
    with create_chart(path, size, [row["members"][0] for row in skills]) as figure:
        panels = figure.subplots(1, panel_count, squeeze=False)[0]
        for column, panel in enumerate(panels[:column_count]):
            _plot_estimates(
                panel, skills[column * row_count : (column + 1) * row_count], row_count, "#0072b2"
            )
            panel.set(
                title="Skill" + ", continued" * bool(column), xlabel=f"{unit} added, over an average person"
            )
            if column:
                panel.sharex(panels[0])
                panel.autoscale(axis="x")
        if pairs:
            _plot_estimates(panels[-1], pairs, max(row_count, len(pairs)), "#009e73")
            panels[-1].set(title="Strongest pairs", xlabel=f"{unit} added, beyond the two skills")
        figure.supxlabel("Dots are estimates, and lines are 95% intervals.", fontsize="medium")


def _plot_estimates(panel: Axes, rows: list[EstimateRow], row_capacity: int, color: str) -> None:
    positions, errors = range(len(rows)), [_NORMAL_95 * row["deviation"] for row in rows]
    panel.axvline(0, color="#7f7f7f", linewidth=0.8)
    panel.errorbar(
        [row["estimate"] for row in rows], positions, xerr=errors, fmt="o", markersize=4, color=color
    )
    panel.set_yticks(positions, [" + ".join(map(shorten_label, row["members"])) for row in rows])
    panel.set_ylim(row_capacity - 0.4, -0.6)
    panel.grid(False, axis="y")
