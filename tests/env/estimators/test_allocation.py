import itertools

import numpy as np
import pytest
from scipy import optimize

from rscg_env.estimators.allocation import allocate_increments, compute_optimal_counts, split_alpha


def test_compute_optimal_counts_matches_enumeration():
    rng = np.random.default_rng(0)
    for total in range(3, 30):
        shares = rng.dirichlet(np.full(3, 0.5))
        plans = np.diff([(0, *cuts, total) for cuts in itertools.combinations(range(1, total), 2)])
        best, minimax = (
            compute_optimal_counts(shares, total, False),
            compute_optimal_counts(shares, total, True),
        )
        assert best.sum() == minimax.sum() == total
        assert (shares**2 / best).sum() == pytest.approx((shares**2 / plans).sum(axis=1).min())
        assert (shares / minimax).max() == pytest.approx((shares / plans).max(axis=1).min())


def test_split_alpha_is_feasible_and_optimal():
    shares, counts = np.array([0.8, 0.2]), np.array([10, 40])

    def compute_width(first):
        return shares @ np.sqrt(np.log(2 / np.array([first, 1 - 0.9 / (1 - first)])) / counts)

    alphas = split_alpha(shares, counts, 0.1)
    assert np.prod(1 - alphas) == pytest.approx(0.9)
    assert compute_width(alphas[0]) == pytest.approx(
        optimize.minimize_scalar(compute_width, bounds=(1e-6, 0.0999)).fun
    )


def test_allocate_increments_follows_priorities_within_bounds():
    current, capacity = np.array([0.0, 50, 0, 0]), np.array([5.0, 99, 99, 99])
    assert allocate_increments(
        35, np.array([9.0, 1, 1, 2]), current, capacity, np.random.default_rng(0)
    ).tolist() == [
        5,
        0,
        10,
        20,
    ]
