"""`rscg run`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from rscg_bench.cli.options import Device, Scheduler, Workers
lazy from rscg_bench.experiments.runner import run_experiment

_SPEC_HELP = (
    "A TOML file, or leaderboard, applications, paper-epsilon, paper-strategies, estimator-sensitivity or "
    "paper-intervals."
)


def run_spec(
    spec: Annotated[str, typer.Argument(help=_SPEC_HELP)],
    out: Annotated[Path, typer.Option(help="The directory for the results.")],
    runs: Annotated[int | None, typer.Option(help="Games per setting; overrides the spec.")] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(help="Add an agent: a name, a checkpoint or module:factory. Repeatable."),
    ] = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Run an experiment. After an interruption, the same command resumes it."""
    try:
        run_experiment(spec, out, runs, workers, scheduler, agent or (), device, progress=True)
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are saved, and the same command resumes.", file=sys.stderr)
        raise
    print(f"The results are in {out}. For tables and figures: rscg report {shlex.quote(str(out))}")
