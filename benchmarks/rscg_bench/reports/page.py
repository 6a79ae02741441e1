"""Writing a report: one self-contained page, and its figures and tables as separate files."""

import base64
import itertools
import os
import re
from pathlib import Path
from typing import Any

import jinja2
import tomli_w

from rscg_bench.experiments.spec import format_options
from rscg_bench.experiments.store import REPORT_DIRECTORY
from rscg_bench.reports.drawing import apply_style, encode_figure
from rscg_bench.reports.figures import collect_labels, iter_figures
from rscg_bench.reports.latex import encode_latex
from rscg_bench.reports.sections import Section, build_sections
from rscg_bench.reports.tables import build_grids, encode_csv, format_table
from rscg_bench.results import Results
from rscg_env.atomic import write_atomically

_MAX_SLUG_BYTES = 80
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rscg_bench", "reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(folder: str | os.PathLike[str], reference: str | None = None) -> Path:
    """Write `report/` in a results directory, and return its page. `reference` overrides the spec's."""
    results = Results(folder)
    return write_sections(results, build_sections(results, reference))


def write_sections(results: Results, sections: list[Section]) -> Path:
    directory, prefixes = results.directory / REPORT_DIRECTORY, _build_file_prefixes(results)
    directory.mkdir(exist_ok=True)
    with apply_style(collect_labels(results)):
        contexts = [
            _write_section(results, section, directory, prefixes[section.name]) for section in sections
        ]
    spec_text = tomli_w.dumps(_remove_none(results.manifest.spec))
    page = _TEMPLATES.get_template("page.html").render(
        spec_text=spec_text, results=results, sections=contexts
    )
    write_atomically(directory / "index.html", page.encode())
    return directory / "index.html"


def _build_file_prefixes(results: Results) -> dict[str, str]:
    """By part: a distinct slug of its name, or of its own keys if it has no name. Empty for a single part."""
    names = list(dict.fromkeys(setting.part for setting in results.settings))
    if len(names) == 1:
        return {names[0]: ""}
    prefixes: dict[str, str] = {}
    for name, part in zip(names, results.manifest.spec["parts"], strict=True):
        description = part.get("name") or format_options(part.get("options", {})) or str([*part.values()])
        words = "-".join(re.findall(r"[^\W_]+", description.casefold()))
        slug = words.encode()[:_MAX_SLUG_BYTES].decode(errors="ignore").strip("-") or "part"
        candidates = (f"{slug}-{number}-" if number > 1 else f"{slug}-" for number in itertools.count(1))
        prefixes[name] = next(prefix for prefix in candidates if prefix not in prefixes.values())
    return prefixes


def _write_section(results: Results, section: Section, directory: Path, prefix: str) -> dict[str, object]:
    """Write the section's files. Returns its variables for the page's template."""
    grids, figures = build_grids(section), []
    for name in ("overall", "summary", "paired", "aggregate"):
        if len(table := getattr(section, name)):
            notes = {"note": table["agent"].map(section.notes)} if section.notes else {}
            write_atomically(directory / f"{prefix}{name}.csv", encode_csv(table.assign(**notes)))
    for name, grid in grids.items():
        write_atomically(directory / f"{prefix}{name}.tex", encode_latex(grid))
    for name, caption, figure in iter_figures(results, section):
        png, width = encode_figure(figure, "png"), round(100 * figure.get_figwidth())
        write_atomically(directory / f"{prefix}{name}.png", png)
        write_atomically(directory / f"{prefix}{name}.pdf", encode_figure(figure, "pdf"))
        figures.append(
            {"name": name, "caption": caption, "png": base64.b64encode(png).decode(), "width": width}
        )
    setting = section.settings[0]
    return {
        "name": section.name,
        "prefix": prefix,
        "env": setting.env,
        "fixed_options": {key: value for key, value in setting.options.items() if key not in setting.swept},
        "score_description": section.task.score_description,
        "grids": grids,
        "figures": figures,
        "details": _format_details(section),
    }


def _format_details(section: Section) -> dict[str, object]:
    """Every statistic of each setting and agent, with the rows grouped by setting."""
    table = format_table(section, section.summary)
    if len(section.paired):
        paired = format_table(section, section.paired).drop(columns="Runs")
        table = table.merge(paired, how="left", on=["Setting", "Agent"]).fillna("")
    settings = table.pop("Setting").str.removeprefix(f"{section.name}: ")
    groups = {setting: rows.to_numpy().tolist() for setting, rows in table.groupby(settings, sort=False)}
    return {"headings": list(table), "groups": groups, "reference": section.format_label(section.reference)}


def _remove_none(value: Any) -> Any:
    """A spec from Python may hold None, which TOML cannot represent."""
    if isinstance(value, dict):
        return {key: _remove_none(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_remove_none(item) for item in value]
    return "None" if value is None else value
