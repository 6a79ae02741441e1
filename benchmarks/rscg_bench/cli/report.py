"""`rscg report`."""

from pathlib import Path
from typing import Annotated

import typer

lazy from rscg_bench.reports.page import write_sections
lazy from rscg_bench.reports.sections import build_sections
lazy from rscg_bench.reports.terminal import print_section
lazy from rscg_bench.results import Results


def report_experiment(
    directory: Annotated[Path, typer.Argument(help="The --out of rscg run or rscg compare.")],
    reference: Annotated[
        str | None, typer.Option(help="The agent that the others are compared with.")
    ] = None,
) -> None:
    """Write an experiment's report: an HTML page, figures (PNG, PDF) and tables (CSV, LaTeX)."""
    results = Results(directory)
    sections = build_sections(results, reference)
    page = write_sections(results, sections)
    for section in sections:
        print_section(section)
    if results.unfinished_warning:
        print(results.unfinished_warning)
    print(f"The report is {page}, with its figures and tables beside it.")
