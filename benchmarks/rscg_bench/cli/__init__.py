"""The `rscg` command. Its modules import the library lazily, so that `--help` is fast."""

import functools
import io
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import typer

from rscg_bench.cli import advise, compare, report, run, shapley, solve, train
from rscg_bench.interrupts import unwrap_interrupts
lazy from rscg_bench.cli.compiling import report_compilation
lazy from rscg_env.paths import expand_user_path


def _wrap_command(command: Callable[..., None]) -> Callable[..., None]:
    """Expand `~` in the command's paths, which a shell does not do in `--out=~/results`."""

    @functools.wraps(command)
    def run_command(**arguments: object) -> None:
        paths = {
            name: expand_user_path(value) for name, value in arguments.items() if isinstance(value, Path)
        }
        with unwrap_interrupts(), report_compilation():
            command(**arguments | paths)

    return run_command


app = typer.Typer(
    help="Learn whom to work with, and how to share the gain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "compare": compare.compare_agents,
    "run": run.run_spec,
    "report": report.report_experiment,
    "train": train.train,
    "solve": solve.solve,
    "shapley": shapley.shapley,
    "advise": advise.advise,
}
for name, command in _COMMANDS.items():
    app.command(name)(_wrap_command(command))


def main() -> None:
    sys.path.append(str(Path.cwd()))  # for module:factory; last, so that it shadows no library
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may not encode every name
    warnings.formatwarning = lambda message, *_, **__: f"rscg: {message}\n"
    try:
        app()
    except (ValueError, OSError) as error:
        escaped_chars = (
            char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in str(error)
        )
        sys.exit(f"rscg: {''.join(escaped_chars)}")
