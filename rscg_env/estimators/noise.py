"""Repeated calls: they detect a noisy function, average out its noise, and measure the remaining error."""

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.estimators.allocation import allocate_increments
from rscg_env.estimators.calls import CallLog
from rscg_env.estimators.cross_fitting import StateEstimate, Strata
from rscg_env.games.function import CHECK_COALITIONS, bound_rounding_error

# Discrete noise often reproduces a value, so it takes `CHECK_COALITIONS` repeats to exclude. Without ties
# among at least `_MIN_DISTINCT_VALUES` values the noise, if any, is nearly continuous, and fewer suffice.
_CONTINUOUS_CHECK_REPEATS, _MIN_DISTINCT_VALUES = 16, 8
_MIN_VARIANCE_REPEATS = 16  # fewer can miss the sizes with the most noise
MAX_PROBES = 4  # the repeats that test for noise if the budget is below 2ⁿ


def is_noisy(log: CallLog) -> bool:
    """Return whether two values of any coalition differ by more than rounding error."""
    tolerance = bound_rounding_error(log.get_sample().values)
    return any(max(values) - min(values) > tolerance for values in log.values.values())


def count_required_repeats(log: CallLog) -> int:
    """Return how many repeats must agree for a fully enumerated game to be accepted as deterministic."""
    if not log.may_be_noisy:
        return 0
    values = log.get_sample().values
    is_continuous = len(np.unique(values)) == len(values) >= _MIN_DISTINCT_VALUES
    return _CONTINUOUS_CHECK_REPEATS if is_continuous else CHECK_COALITIONS


def has_sufficient_repeats(log: CallLog) -> bool:
    """Return whether the repeats measure the noise, or exclude it as far as the intervals require."""
    table_size = 2**log.stage.n_players
    if is_noisy(log):
        return log.repeat_count >= _MIN_VARIANCE_REPEATS
    if len(log.values) == table_size:
        return log.repeat_count >= count_required_repeats(log)
    # In a sparse sample, the held-out residuals include most of the noise.
    return not log.may_be_noisy or 2 * len(log.values) < table_size or log.repeat_count >= MAX_PROBES


def repeat_by_size(log: CallLog, count: int, rng: np.random.Generator) -> None:
    """Repeat `count` random sampled coalitions, cycling over the sizes, on which the noise may depend."""
    if count <= 0:
        return
    members, n = log.get_sample().members, log.stage.n_players
    sizes = members.sum(axis=1)
    cycle = [size for size in dict.fromkeys([n, 1, n // 2, 0, n - 1, *range(n)]) if size in sizes]
    repeat_sizes = np.take(cycle, log.repeat_count + np.arange(count), mode="wrap")
    log.call_coalitions(members[[rng.choice(np.flatnonzero(sizes == size)) for size in repeat_sizes]])


def repeat_by_influence(log: CallLog, count: int, rng: np.random.Generator) -> None:
    """Make `count` repeats by Neyman allocation: in proportion to each value's weight in the estimate."""
    members, counts = log.get_sample().members, _count_values(log).astype(float)
    sizes, n = members.sum(axis=1), members.shape[1]
    priorities = np.sqrt(Strata(sizes, n).influence)[sizes]
    priorities[sizes % n == 0] = 1 / n
    repeats = allocate_increments(count, priorities, counts, counts + count, rng)
    log.call_coalitions(rng.permutation(members.repeat(repeats, axis=0)))


def measure_noise_error(log: CallLog) -> StateEstimate:
    """Estimate, from the repeats, the part of the noise error that held-out residuals do not include."""
    (members, means), counts = log.get_sample(), _count_values(log)
    sizes, n = members.sum(axis=1), members.shape[1]
    scale = max(max(values) - min(values) for values in log.values.values())
    squares = np.zeros(len(means))
    for row, values in enumerate(log.values.values()):
        if len(values) > 1:
            squares[row] = np.square((np.array(values) - means[row]) / scale).sum()
    # A coalition's variance is shrunk towards that of its size, and that towards the pooled variance, each
    # by one pseudo-observation. Few repeats that happen to agree then do not give a variance of 0.
    pooled = squares.sum() / log.repeat_count
    by_size = (np.bincount(sizes, squares) + pooled) / (np.bincount(sizes, counts - 1) + 1)
    variances = (squares + by_size[sizes]) / counts
    terms: Floats = Strata(sizes, n).compute_noise_weights(members) * (variances / counts)[:, None]
    variance = terms.sum(axis=0)
    dof = np.minimum(variance**2 / (1 / counts @ terms**2), log.repeat_count)  # Satterthwaite
    return StateEstimate(np.zeros(n), scale * np.sqrt(variance), dof)


def _count_values(log: CallLog) -> Ints:
    return np.array([len(values) for values in log.values.values()])
