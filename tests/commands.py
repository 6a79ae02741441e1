"""The `rscg` command, run in this process."""

from typer.testing import CliRunner

from rscg_bench.cli import app


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
