import numpy as np
import pytest

from benchmarks.intervals import (
    compute_undercoverage_p_value,
)
from rscg_env.estimators.betting import compute_betting_bounds


@pytest.mark.parametrize("length", [8, 200])
def test_betting_bounds_cover_on_skewed_strata(length):
    rng, probabilities, covered_count = np.random.default_rng(0), np.array([[0.9], [0.1]]), 0
    for _ in range(1000):
        states = (rng.random(length) < 0.1).astype(int)
        samples = np.where(states, 0.9, rng.random(length) < 0.05)
        result = compute_betting_bounds(samples, states, 0 * states, probabilities, 0.2)
        covered_count += result.lower <= 0.9 * 0.05 + 0.1 * 0.9 <= result.upper
    assert compute_undercoverage_p_value(covered_count, 1000, 0.8) > 1e-3
