"""The notice about compilation."""

import sys

import numba
import pytest

from rscg_bench.cli.compiling import report_compilation


@pytest.mark.parametrize("terminal", [True, False])
def test_report_compilation_prints_once_on_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with report_compilation():
        double = numba.njit(lambda number: 2 * number)
        assert (double(1), double(0.5)) == (2, 1)
    assert capsys.readouterr().err.count("Compiling") == terminal
