"""A bar chart of each player's Shapley value or Banzhaf index."""

from pathlib import Path

from rscg_bench.reports.drawing import create_chart, shorten_label

_MAX_BARS = 60
ValuesByName = dict[str, float]


def save_power_chart(
    path: Path,
    title: str,
    note: str,
    values: ValuesByName,
    lower: ValuesByName | None,
    upper: ValuesByName | None,
) -> None:
    """The highest values first, with their intervals if there are any."""
    names = sorted(values, key=values.__getitem__, reverse=True)[:_MAX_BARS]
    if len(names) < len(values):
        title = f"{title}: the {len(names)} highest of {len(values):,}"
    rows = range(len(names))
    with create_chart(path, (7, 1.1 + 0.22 * len(names)), names) as figure:
        axes = figure.add_subplot(title=title, xlabel=note, ylim=(len(names) - 0.4, -0.6))
        axes.barh(rows, [values[name] for name in names], color="#56b4e9")
        if lower and upper:
            axes.hlines(rows, [lower[name] for name in names], [upper[name] for name in names], "#222222")
        axes.set_yticks(rows, [shorten_label(name) for name in names])
        axes.grid(False, axis="y")
