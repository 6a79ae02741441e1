from fractions import Fraction

import pandas as pd
import pytest

import rscg_env as rs
from rscg_env.io.log import read_log
from tests.env.io.samples import (
    list_results,
)


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("Time", ["3:25", "12:40"], [205, 760]),
        ("result", ["3:05", "12:40.5"], [185, 760.5]),
        ("result", ["00:03:25", "26:00:01"], [205, 93_601]),
        ("took", pd.to_timedelta([205.25, 93_601], unit="s"), [205.25, 93_601]),
    ],
)
def test_read_log_converts_durations_to_seconds(heading, cells, expected):
    log = read_log(
        pd.DataFrame({"p1": ["Ana", "Cy"], "p2": ["Bo", "Ana"], heading: cells}), value=heading, costs=False
    )
    assert list_results(log) == list(zip(["Ana+Bo", "Ana+Cy"], expected, strict=True))
    assert "in seconds" in log.notes[0]


def test_read_log_rejects_text_among_durations(write_table):
    with pytest.raises(ValueError, match="line 3: 'time' must hold a number, got 'DNF'"):
        read_log(write_table("team,time\nAna+Bo,3:25\nAna+Cy,DNF\nBo+Cy,3:40"), value="time")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("player,weight\nA,1.234\nB,1", "1.234"),
        ("player;weight\nA;1,234\nB;1", "1.234"),
        ("player;weight\nA;1.234\nB;0,5", "1234"),
        ("player;weight\nA;1.234\nB;0.5", "1.234"),
        ('player,weight\nA,"1,234"\nB,"1,000,000"', "1234"),
    ],
)
def test_load_game_infers_decimal_mark(write_table, rows, expected):
    assert rs.load_game(write_table(rows), "majority").rules[0].weights[0] == Fraction(expected)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("$100.00", 100),
        ("-$5", -5),
        ("US$ 1,200.50", 1200.5),
        ("(7.50)", -7.5),
        ("7-", -7),
        ("12 EUR", 12),
        ("₹1,00,000", 1e5),
    ],
)
def test_load_game_parses_accounting_notation(write_table, cell, number):
    assert rs.load_game(write_table(f'coalition,value\nA,"{cell}"')).values[1] == number
