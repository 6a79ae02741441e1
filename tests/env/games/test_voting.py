"""`VotingGame`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rscg_env as rs


@pytest.mark.parametrize(
    ("weights", "quota", "table"),
    [
        ([0.7, 0.1], 0.8, [0, 0, 0, 1]),
        (np.array([0.7, 0.1], np.float32), 0.8, [0, 0, 0, 1]),
        ([2, 2], "majority", [0, 0, 0, 1]),
        ([2, 2], "50%", [0, 1, 1, 1]),
        ([3, 2], 2.5, [0, 1, 0, 1]),
        ([1 / 3, 1e5 / 7], 1e4, [0, 0, 1, 1]),
    ],
)
def test_voting_game_compares_quota_exactly(weights, quota, table):
    assert_array_equal(rs.VotingGame(weights, quota).table(), table)
