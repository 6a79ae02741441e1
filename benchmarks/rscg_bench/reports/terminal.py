"""A section's statistics for a terminal, or as JSON data."""

import math

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rscg_bench.reports.sections import Section
from rscg_bench.reports.tables import format_table

_MAX_SUMMARY_ROWS = 60
_REDIRECTED_WIDTH = 1000  # so that no line wraps in a file
_INTERVAL_SUFFIXES = {"mean": "", "low": "_low", "high": "_high"}


def print_section(section: Section) -> None:
    """Print the summary, or the table over all settings if the summary is too long."""
    is_long = len(section.summary) > _MAX_SUMMARY_ROWS and len(section.overall)
    hidden_columns = ["seconds"] if section.has_training_seeds else ["seconds", "iqm"]
    frame = format_table(
        section, section.overall if is_long else section.summary.drop(columns=hidden_columns)
    )
    title = section.name
    if len(section.settings) == 1:
        title = frame.pop("Setting")[0]
    elif is_long:
        title = ": ".join(filter(None, [title, f"{section.ranking_measure.title} over all settings"]))
    else:
        settings = frame["Setting"].str.removeprefix(f"{section.name}: ")
        frame["Setting"] = settings.mask(settings.duplicated(), "")
    if frame["Runs"].nunique() == 1:
        title = "; ".join(filter(None, [title, f"{frame.pop('Runs')[0]} runs, with 95% intervals"]))
    console, table = Console(), Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    # Characters that the terminal cannot encode are escaped first, so that the columns stay aligned.
    frame = frame.map(lambda cell: cell.encode(console.encoding, "backslashreplace").decode(console.encoding))
    for heading in frame.columns:
        if heading in ("Setting", "Agent"):
            table.add_column(heading, overflow="fold")
        else:  # wide enough that only the heading wraps
            width = max(map(cell_len, [*frame[heading], *heading.split()]))
            table.add_column(Text(heading), justify="right", width=width if console.is_terminal else None)
    for row in frame.to_numpy():
        table.add_row(*map(Text, row))
    if not console.is_terminal:
        console.width = _REDIRECTED_WIDTH
    console.print(Text(title))
    console.print(table)


def serialize_section(section: Section) -> dict[str, object]:
    """The statistics of a section with one setting, as strict JSON data: an undefined number is None."""
    agents: dict[str, dict[str, object]] = {}
    for table in section.summary, section.paired, section.aggregate:
        for row in table.to_dict("records"):
            agents.setdefault(row["agent"], {}).update(
                (
                    str(name),
                    {key: _replace_nan(row[f"{name}{suffix}"]) for key, suffix in _INTERVAL_SUFFIXES.items()},
                )
                for name in row
                if f"{name}_low" in row
            )
    for agent in section.agents:
        if agent.label in section.notes:
            agents[agent.label]["note"] = section.notes[agent.label]
        if agent.training_seeds:
            agents[agent.label]["training_seeds"] = agent.training_seeds
    setting = section.settings[0]
    return {
        "env": setting.env,
        "options": setting.options,
        "runs": setting.runs,
        "reference": setting.reference,
        "agents": agents,
    }


def _replace_nan(number: float) -> float | None:
    return number if math.isfinite(number) else None
