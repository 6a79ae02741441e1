import numpy as np
from numpy.testing import assert_allclose
from scipy import optimize

from rscg_env.estimators.anytime import RunningInterval


def test_running_interval_covers_at_all_sample_sizes():
    samples, running = np.random.default_rng(0).random((1000, 300)) < 0.2, RunningInterval(1000, 300, 0.2)
    for column in range(0, 300, 3):
        running.add_samples(samples[:, column : column + 3].astype(float))
        result = running.update_bounds()
    assert 800 <= ((result.lower <= 0.2) & (result.upper >= 0.2)).sum() < 1000


def test_running_interval_matches_root_finder():
    samples, bets = np.random.default_rng(0).beta(2, 5, 1000), 2.0 ** np.arange(-3, 5)
    running = RunningInterval(1, 1000, 0.05)
    running.add_samples(samples[None])

    def solve_lower_bound(values):
        def compute_capital(mean):
            return np.exp(np.log((1 + np.outer(values, bets)) / (1 + mean * bets)).sum(axis=0)).mean()

        return optimize.brentq(lambda mean: compute_capital(mean) - 40, values.mean() - 0.1, values.mean())

    assert_allclose(
        np.ravel(running.update_bounds()[1:]),
        [solve_lower_bound(samples), 1 - solve_lower_bound(1 - samples)],
        rtol=1e-8,
    )
