import numpy as np
import pytest

from rscg_env.io.log import read_log


def read_dated_log(write_table, cells, **options):
    return read_log(
        write_table("date,team,score\n" + "".join(f'"{cell}",A+B,1\n' for cell in cells)), **options
    )


@pytest.mark.parametrize(
    "cells",
    [
        ("2026-01-02", "2026-02-13"),
        ("2026-01-02T05:30+05:30", "2026-02-13 00:00:00Z"),
        ("2/1/2026", "13/2/2026"),
        ("1/2/26 18:00", "2/13/26 19:00"),
        ("02.01.2026", "13.02.2026"),
        ("Fri 2 Jan 2026", "Fri 13 Feb 2026"),
        ("January 2, 2026", "February 13, 2026"),
        ("2026年1月2日", "2026年2月13日"),
        ("20260102", "20260213"),
        ("46024", "46066"),
        ("1767312000", "1770940800"),
    ],
)
def test_parse_dates_infers_format(write_table, cells):
    assert np.diff(read_dated_log(write_table, cells).days()).tolist() == [42]


def test_parse_dates_raises_only_on_access(write_table):
    cells = ("1/2/2026", "1/3/2026")
    log = read_dated_log(write_table, cells)
    with pytest.raises(ValueError, match="line 2: the date '1/2/2026' is ambiguous"):
        log.days()
    assert np.diff(read_dated_log(write_table, cells, date_format="%d/%m/%Y").days()).tolist() == [28]
    with pytest.raises(ValueError, match="line 3: cannot read 'soon'"):
        read_dated_log(write_table, ("2026-01-02", "soon")).days()
    with pytest.raises(ValueError, match="no column of dates"):
        read_log(write_table("A+B,1")).days()
