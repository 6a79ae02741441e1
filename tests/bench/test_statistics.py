"""Confidence intervals, against SciPy and by simulation."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from rscg_bench import mean_interval
from rscg_bench.statistics import (
    compute_geometric_interval,
    compute_improvement_interval,
    compute_iqm_interval,
    compute_performance_profile,
    compute_proportion_interval,
    compute_ratio_interval,
)


def test_mean_and_proportion_intervals_agree_with_scipy():
    values = np.random.default_rng(0).exponential(size=12)
    assert mean_interval(values)[1:] == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval())
    )
    assert np.isnan(mean_interval([1.0])[1:]).all()
    for success_count in (0, 7, 12):
        expected = stats.binomtest(success_count, 12).proportion_ci()
        assert compute_proportion_interval(1.0 * (np.arange(12) < success_count))[1:] == pytest.approx(
            tuple(expected)
        )


def test_ratio_intervals_cover_95_percent_with_correlated_settings():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        reference = rng.gamma(4, size=200) * rng.gamma(20, 1 / 20, (2, 200)) * [[1], [30]]
        values = reference * rng.gamma(5, 1 / 5, 200) * [[0.5], [0.125]]
        intervals = (
            compute_ratio_interval(values[0], reference[0]),
            compute_geometric_interval(values, reference),
            compute_geometric_interval(values),
        )
        covered.append(
            [
                interval.low <= value <= interval.high
                for interval, value in zip(intervals, (0.5, 0.25, 30**0.5), strict=True)
            ]
        )
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.022)


def sample_regrets(rng, games, seed_count, seed_std):
    """Skewed regrets [seeds, games]: a factor per training seed, a factor per game, and an interaction."""
    return (
        np.exp(rng.normal(0, seed_std, (seed_count, 1)))
        * games
        * rng.gamma(4, 1 / 4, (seed_count, len(games)))
    )


@pytest.mark.parametrize(("seed_count", "seed_std"), [(1, 0), (2, 0.3), (3, 0.3), (5, 0.1)])
def test_intervals_cover_the_population_value_with_few_training_seeds(seed_count, seed_std):
    rng, size = np.random.default_rng(0), 400_000
    games = rng.gamma(3, 1 / 3, size)
    first, second = (
        np.exp(rng.normal(0, seed_std, (2, size))) * games * rng.gamma(4, 1 / 4, (2, size)) * [[1], [1.3]]
    )
    expected = (
        first.mean(),
        1 / 1.3,
        (first < second).mean(),
        (first > 1).mean(),
        stats.trim_mean(first, 0.25),
    )
    covered = []
    for _ in range(150):
        games = rng.gamma(3, 1 / 3, 60)
        values, reference = (scale * sample_regrets(rng, games, seed_count, seed_std) for scale in (1, 1.3))
        intervals = (
            mean_interval(values),
            compute_ratio_interval(values, reference),
            compute_improvement_interval(values[None], reference[None]),
            *compute_performance_profile(values[None], [1]),
            compute_iqm_interval(values[None]),
        )
        covered.append(
            [low <= value <= high for (_, low, high), value in zip(intervals, expected, strict=True)]
        )
    assert np.mean(covered, axis=0).min() > 0.9  # 95% minus three standard errors


def test_iqm_and_its_margin_over_games_agree_with_scipy():
    values = np.random.default_rng(0).exponential(size=203)
    iqm, low, high = compute_iqm_interval(np.append(values, np.nan)[None, None])
    bootstrap = stats.bootstrap([values], partial(stats.trim_mean, proportiontocut=0.25), rng=0)
    assert iqm == pytest.approx(stats.trim_mean(values, 0.25))
    assert high - low == pytest.approx(np.ptp(bootstrap.confidence_interval), rel=0.12)


def test_identical_training_seeds_add_nothing_to_an_interval():
    values = np.random.default_rng(0).exponential(size=30)
    assert mean_interval([values] * 3) == pytest.approx(mean_interval(values))


def test_seed_margin_is_the_t_interval_of_the_seed_means():
    seed_means = np.array([1.0, 2.0, 4.0])
    expected = stats.ttest_1samp(seed_means, 0).confidence_interval()
    assert mean_interval(seed_means[:, None].repeat(10, axis=1))[1:] == pytest.approx(tuple(expected))
