"""Operations on value tables."""

import numpy as np
import pytest

from rscg_env.games.coalitions import sum_over_subsets


def test_sum_over_subsets_matches_definition():
    table = np.random.default_rng(0).random(32)
    expected = [
        sum(table[subset] for subset in range(32) if subset & coalition == subset) for coalition in range(32)
    ]
    sum_over_subsets(table)
    assert table == pytest.approx(expected)
