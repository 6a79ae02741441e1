"""Formatting estimates."""

import numpy as np
import pytest

from rscg_bench.reports.tables import format_estimate


@pytest.mark.parametrize(
    ("interval", "text"),
    [
        ((1234.56, 1222.2, 1246.9), "1,235 ± 12"),
        ((0.5, 0.4877, 0.5123), "0.500 ± 0.012"),
        ((2, np.nan, np.nan), "2"),
    ],
)
def test_format_estimate_rounds_to_the_interval_precision(interval, text):
    assert format_estimate(*interval) == text
