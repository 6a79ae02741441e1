"""A section's tables, as formatted text and as CSV."""

import math
from typing import NamedTuple

import pandas as pd

from rscg_bench.reports.sections import Section

_MISSING = "n/a"
_HIGHER_IS_BETTER = ("score", "score_iqm")
_UNRANKED = ("ratio", "geometric_ratio")


class Cell(NamedTuple):
    text: str
    is_bold: bool = False


class Grid(NamedTuple):
    """A formatted table with one row per agent."""

    title: str
    caption: str  # the sample size, and what bold type means
    corner: str
    headings: list[str]
    rows: list[tuple[str, list[Cell]]]


def build_grids(section: Section) -> dict[str, Grid]:
    """The tables for a paper, by file name.

    With one setting, the columns are the measures. With several, each measure has a table of settings.
    """
    grids, ranking_measure, setting_count = {}, section.ranking_measure, len(section.settings)
    if len(section.overall):
        title = f"{ranking_measure.title} over all {setting_count} settings"
        grids["overall"] = _build_measure_grid(section, section.overall, title)
    if setting_count == 1:
        grids["summary"] = _build_measure_grid(section, section.summary, section.settings[0].label)
        if len(section.paired):
            title = f"{ranking_measure.title} against {section.format_label(section.reference)}"
            grids["paired"] = _build_measure_grid(section, section.paired, title)
    else:
        for name in _list_estimates(section.summary):
            file_name = "summary" if name == ranking_measure.name else f"summary-{name}"
            grids[file_name] = _build_setting_grid(section, section.summary, name, section.get_title(name))
        if len(section.paired):
            grids["paired"] = _build_setting_grid(
                section, section.paired, "difference", section.difference_title
            )
    if len(section.aggregate):
        grids["aggregate"] = _build_measure_grid(section, section.aggregate, "Over all episodes")
    return grids


def format_table(section: Section, table: pd.DataFrame) -> pd.DataFrame:
    """One of the section's tables with strings for values. Measures that no agent has are omitted."""
    columns = {"Setting": table["setting"].tolist()} if "setting" in table else {}
    columns["Agent"] = [*map(section.format_label, table["agent"])]
    columns["Runs"] = [f"{count:,}" for count in table["runs"]]
    if "training_seeds" in table:
        columns["Training seeds"] = [str(count or "") for count in table["training_seeds"]]
    for name in _list_estimates(table):
        columns[section.get_title(name)] = [cell.text for cell in _format_cells(section, table, name)]
    if "wins" in table:
        columns["Runs won"] = [f"{fraction:.1%}" for fraction in table["wins"]]
    if "seconds" in table:
        columns["µs per decision"] = [f"{1e6 * seconds:,.1f}" for seconds in table["seconds"]]
    return pd.DataFrame(columns)


def _build_measure_grid(section: Section, table: pd.DataFrame, title: str) -> Grid:
    names = _list_estimates(table)
    columns = [_format_cells(section, table, name) for name in names]
    rows = [
        (section.format_label(label), cells) for label, *cells in zip(table["agent"], *columns, strict=True)
    ]
    return Grid(title, _format_caption(section, table, rows), "Agent", [*map(section.get_title, names)], rows)


def _build_setting_grid(section: Section, table: pd.DataFrame, name: str, title: str) -> Grid:
    """An agent that lacks the measure has no row."""
    keys = zip(table["agent"], table["setting"], strict=True)
    cells = dict(zip(keys, _format_cells(section, table, name), strict=True))
    measured_labels = set(table.loc[table[name].notna(), "agent"])
    rows = [
        (
            section.format_label(label),
            [cells.get((label, setting.label), Cell(_MISSING)) for setting in section.settings],
        )
        for label in section.labels
        if label in measured_labels
    ]
    headings = [", ".join(map(str, setting.swept.values())) for setting in section.settings]
    corner = f"Agent / {', '.join(section.settings[0].swept)}"
    return Grid(title, _format_caption(section, table, rows), corner, headings, rows)


def _format_caption(section: Section, table: pd.DataFrame, rows: list[tuple[str, list[Cell]]]) -> str:
    caption = f"{_format_range(table['runs'].tolist())} runs, 95% intervals"
    if seed_counts := [len(agent.training_seeds) for agent in section.agents if agent.training_seeds]:
        caption += f" over games and {_format_range(seed_counts)} training seeds"
    if not any(cell.is_bold for _, cells in rows for cell in cells):
        return caption
    if "difference" in table:
        return f"{caption}; bold: the interval excludes 0"
    return f"{caption}; the best in bold" + ", excluding agents with extra information" * bool(section.notes)


def _format_range(counts: list[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _list_estimates(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if f"{name}_low" in table and table[name].notna().any()]


def _format_cells(section: Section, table: pd.DataFrame, name: str) -> list[Cell]:
    """The estimates of one column. An asymmetric interval is shown by its bounds."""
    measure = section.measures.get(name, section.ranking_measure)
    is_proportion = name == "improvement" or (name == measure.name and measure.is_binary)
    mean, low, high = (table[name + suffix] for suffix in ("", "_low", "_high"))
    if name == "difference":
        is_bold = (low > 0) | (high < 0)
    elif is_proportion or name in _UNRANKED or measure.better is None:
        is_bold = pd.Series(False, table.index)
    else:
        losses = mean * (-1 if name in _HIGHER_IS_BETTER else measure.loss_sign)
        losses = losses.mask(table["agent"].isin(section.notes))  # privileged agents are not ranked
        settings = table["setting"] if "setting" in table else pd.Series(0, table.index)
        is_bold = losses == losses.groupby(settings).transform("min")
        is_bold &= mean.groupby(settings).transform("nunique") > 1
    show_bounds = is_proportion or name in ("geometric_mean", "geometric_ratio")
    texts = (format_estimate(*interval, show_bounds) for interval in zip(mean, low, high, strict=True))
    return list(map(Cell, texts, is_bold, strict=True))


def format_estimate(mean: float, low: float, high: float, show_bounds: bool = False) -> str:
    """Rounded to two significant digits of the interval's half-width, and at most five of the mean."""
    half_width = (high - low) / 2
    if not math.isfinite(mean):
        return _MISSING
    if not half_width > 1e-4 * abs(mean):
        return f"{mean:.4g}"
    exponent = math.floor(math.log10(max(abs(mean), half_width)))
    decimals = min(1 - math.floor(math.log10(half_width)), 4 - exponent)
    spec = f"z,.{max(decimals, 0)}f" if -5 < exponent < 9 else ".3g"
    return (
        f"{mean:{spec}} [{low:{spec}}, {high:{spec}}]"
        if show_bounds
        else f"{mean:{spec}} ± {half_width:{spec}}"
    )


def encode_csv(table: pd.DataFrame) -> bytes:
    """At full precision. A string that a spreadsheet would evaluate gets a leading apostrophe."""

    def escape_formula(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    return table.map(escape_formula).to_csv(index=False, lineterminator="\n").encode()
