"""The coverage of the reports' 95% intervals, by simulation: `python -m benchmarks.report_coverage`.

A simulated regret is the product of a log-normal factor per training seed, a gamma factor per game, and a
gamma factor per pair of them. The baseline is the percentile bootstrap over seeds and games together.
"""

import numpy as np
from scipy.stats import trim_mean

from rscg_bench.statistics import compute_improvement_interval, compute_iqm_interval, mean_interval

REPEAT_COUNT, GAME_COUNT, POPULATION_SIZE = 500, 100, 2_000_000
REFERENCE_SCALE = 1.3  # the second agent's regret over the first's


def sample_regrets(rng, games, seed_shape, seed_std):
    seed_factors = np.exp(rng.normal(0, seed_std, seed_shape))
    return seed_factors * games * rng.gamma(4, 1 / 4, (seed_shape[0], len(games)))


def compute_percentile_interval(rng, values, resample_count=400):
    seeds, games = (rng.integers(count, size=(resample_count, count)) for count in values.shape)
    resamples = values[seeds[:, :, None], games[:, None]].reshape(resample_count, -1)
    return np.quantile(trim_mean(resamples, 0.25, axis=1), [0.025, 0.975])


def measure_coverage(seed_count, seed_std):
    rng = np.random.default_rng(1)
    games = rng.gamma(3, 1 / 3, POPULATION_SIZE)
    first, second = sample_regrets(rng, games, (2, POPULATION_SIZE), seed_std)
    iqm = trim_mean(first, 0.25)
    expected, covered = [first.mean(), iqm, (first < REFERENCE_SCALE * second).mean(), iqm], []
    for _ in range(REPEAT_COUNT):
        games = rng.gamma(3, 1 / 3, GAME_COUNT)
        values, reference = (sample_regrets(rng, games, (seed_count, 1), seed_std) for _ in range(2))
        bounds = [
            mean_interval(values)[1:],
            compute_iqm_interval(values[None])[1:],
            compute_improvement_interval(values[None], REFERENCE_SCALE * reference[None])[1:],
            compute_percentile_interval(rng, values),
        ]
        covered.append([low <= value <= high for (low, high), value in zip(bounds, expected, strict=True)])
    return np.mean(covered, axis=0)


if __name__ == "__main__":
    print("| seeds | std of log seed factor | mean | IQM | improvement | IQM, percentile bootstrap |")
    print("|--:" * 6 + "|")
    for seed_count, seed_std in (2, 0.3), (3, 0.3), (5, 0), (5, 0.3), (5, 0.6), (10, 0.3):
        cells = (f"{fraction:.1%}" for fraction in measure_coverage(seed_count, seed_std))
        print(f"| {seed_count} | {seed_std} | {' | '.join(cells)} |", flush=True)
