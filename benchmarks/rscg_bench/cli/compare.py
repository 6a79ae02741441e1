"""`rscg compare`: an experiment with one setting, given on the command line."""

import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from rscg_bench.cli.formatting import print_json
from rscg_bench.cli.options import AsJson, Device, Scheduler, Workers, add_env_options
lazy from rscg_bench.experiments.runner import run_experiment
lazy from rscg_bench.experiments.store import CURVES_FILE
lazy from rscg_bench.reports.drawing import apply_style, encode_figure
lazy from rscg_bench.reports.figures import collect_labels, draw_first_setting
lazy from rscg_bench.reports.sections import build_sections
lazy from rscg_bench.reports.terminal import print_section, serialize_section
lazy from rscg_bench.results import Results
lazy from rscg_bench.tasks import DEFAULT_ENV, find_env_task
lazy from rscg_env.atomic import write_atomically


@add_env_options
def compare_agents(
    env: str | None,
    options: dict[str, object],
    agents: Annotated[
        str | None,
        typer.Option(
            help="Names, checkpoints, training directories or module:factory, separated by commas.",
            show_default="the paper's five strategies; on another env, its own agents",
        ),
    ] = None,
    wrappers: Annotated[
        str | None, typer.Option(help="Wrappers of your own agents, as in a spec, separated by commas.")
    ] = None,
    runs: Annotated[int, typer.Option(help="Games that every agent plays.")] = 100,
    seed: Annotated[int, typer.Option(help="Seeds the games and the agents.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="Save the results here, with a figure of the curves.")
    ] = None,
    as_json: AsJson = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Play agents on the same games, and print their results with 95% intervals."""
    env = env or DEFAULT_ENV
    with redirect_stdout(sys.stderr):  # a user's module may print
        names = list(find_env_task(env, options).agents)
    if agents is not None:
        names = [name.strip() for name in agents.split(",") if name.strip()]
    # A spec sweeps over a list, so a mixture of games is nested in one.
    options = {key: [value] if isinstance(value, list) else value for key, value in options.items()}
    spec = {"name": "compare", "env": env, "runs": runs, "seed": seed, "options": options, "agents": names}
    if wrappers is not None:
        spec["wrappers"] = [name.strip() for name in wrappers.split(",")]
    with tempfile.TemporaryDirectory(prefix="rscg-") as scratch_directory:
        directory = out or scratch_directory
        results = Results(
            run_experiment(spec, directory, None, workers, scheduler, device=device, progress=True)
        )
        (section,) = build_sections(results)
    if as_json:
        print_json({"seed": seed} | serialize_section(section))
    else:
        print_section(section)
    if out:
        with apply_style(collect_labels(results)):
            write_atomically(out / CURVES_FILE, encode_figure(draw_first_setting(results, section), "png"))
        print(f"The curves are in {out / CURVES_FILE}", file=sys.stderr)
