"""The selection of coalitions for a budget of calls.

Within a size, coalitions are drawn uniformly without replacement, so a size with enough calls is
enumerated. A pilot sample of complementary pairs estimates the variance by size, and the gain from pairing.
"""

import itertools

import numpy as np
from scipy import special

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.estimators.allocation import allocate_increments
from rscg_env.estimators.calls import CallLog, Sample
from rscg_env.estimators.models import linear
from rscg_env.estimators.models.base import Data, rescale_sizes
from rscg_env.estimators.models.products import compute_size_weights
from rscg_env.games.coalitions import decode_membership, encode_bitmasks

# Tuned on votes, maxima, coverage functions, tree ensembles and networks of 22 to 40 players.
_PILOT_FRACTION = 0.25
_MIN_PILOT_PER_PLAYER = 6  # a smaller pilot is uninformative, so smaller budgets are sampled in pairs
_EDGE_PRIORITY = 3.0  # of the sizes 1 and n − 1, which isolate each player's effect
_STD_FLOOR = 0.25  # the minimum std of a size, relative to the mean std
_SIZE_BANDWIDTH = 0.06  # in the units of `rescale_sizes`
# Pairing continues if it leaves at most this fraction of the std. It is below 1 because unpaired coalitions
# are more informative to the surrogates, which learn much of what pairing would cancel.
_PAIRED_STD_RATIO = 0.6
# Above the surrogates' row limits, pairing also halves the number of rows.
_LARGE_BUDGET, _LARGE_BUDGET_PAIRED_STD_RATIO = 5_000, 0.8


def enumerate_coalitions(log: CallLog, rng: np.random.Generator) -> None:
    """Call every coalition that is not yet in `log`, in random order."""
    n = log.stage.n_players
    missing = rng.permutation(np.setdiff1d(np.arange(2**n), encode_bitmasks(log.get_sample().members)))
    log.call_coalitions(decode_membership(n, missing))


def sample_pilot(log: CallLog, budget: int, fallback_size: int, rng: np.random.Generator) -> None:
    """Call ∅, N and the pilot pairs. A `budget` too small for a pilot gets `fallback_size` coalitions."""
    n, sizes = log.stage.n_players, log.get_sample().members.sum(axis=1)
    ends = [np.full(n, size > 0) for size in (0, n) if size not in sizes]
    log.call_coalitions(np.array(ends, np.bool_).reshape(-1, n))
    pilot_size = _get_pilot_size(budget, n) or fallback_size
    if len(log.values) < pilot_size:
        _extend_sample(log, pilot_size, _get_pilot_priorities(n), True, rng)


def sample_remainder(log: CallLog, budget: int, rng: np.random.Generator) -> None:
    """Extend the pilot in `log` to at most `budget` distinct coalitions, where `budget` < 2ⁿ."""
    n = log.stage.n_players
    priorities, paired = _get_pilot_priorities(n), True
    if _get_pilot_size(budget, n):
        stds, paired = _estimate_stds(log.get_sample(), budget)
        priorities *= stds
        priorities[[1, n - 1]] = priorities.max() * _EDGE_PRIORITY
    _extend_sample(log, budget, priorities, paired, rng)


def _get_pilot_size(budget: int, n: int) -> int:
    """Return 0 if a pilot would take more than half of `budget`."""
    size = max(int(_PILOT_FRACTION * budget), _MIN_PILOT_PER_PLAYER * n)
    return size if 2 * size <= budget else 0


def _get_pilot_priorities(n: int) -> Floats:
    priorities: Floats = np.sqrt(compute_size_weights(n))
    priorities[[1, n - 1]] *= _EDGE_PRIORITY
    return priorities


def _estimate_stds(sample: Sample, budget: int) -> tuple[Floats, bool]:
    """Estimate each size's residual std [n + 1] under a linear trend, and whether to continue in pairs."""
    members, values, n = *sample, sample.members.shape[1]
    sizes, complements = members.sum(axis=1), sample.find_complement_rows()
    values = (values - values.mean()) / (np.ptp(values) or 1.0)
    trend = members @ linear.fit_surrogate(Data(members, values, None, np.ones(len(values)))).shapley
    residuals = _regress_by_size(values, trend, sizes)
    is_interior = (sizes > 1) & (sizes < n - 1) & (np.bincount(sizes)[sizes] > 2)
    pairs = is_interior & (complements >= 0)
    if not pairs.any() or not residuals[is_interior].any():
        return np.ones(n + 1), True
    single_stds = _smooth_std(residuals[is_interior], sizes[is_interior], n)
    # A pair costs two calls and serves two sizes.
    paired_stds = _smooth_std((residuals - residuals[complements])[pairs], sizes[pairs], n) / np.sqrt(2)
    weights = np.sqrt(compute_size_weights(n))
    max_ratio = _LARGE_BUDGET_PAIRED_STD_RATIO if budget > _LARGE_BUDGET else _PAIRED_STD_RATIO
    paired = bool(weights @ paired_stds <= max_ratio * (weights @ single_stds))
    stds = paired_stds if paired else single_stds
    return stds + _STD_FLOOR * single_stds.mean(), paired


def _regress_by_size(values: Floats, trend: Floats, sizes: Ints) -> Floats:
    """Return the residuals of a separate regression of `values` on `trend` for each size."""
    counts = np.bincount(sizes)[sizes]
    values, trend = (array - np.bincount(sizes, array)[sizes] / counts for array in (values, trend))
    slopes = np.bincount(sizes, values * trend) / np.bincount(sizes, trend**2).clip(1e-300)
    return np.asarray((values - slopes[sizes] * trend) * np.sqrt(counts / (counts - 2).clip(1)))


def _smooth_std(residuals: Floats, sizes: Ints, n: int) -> Floats:
    """Return the kernel-smoothed root mean square of `residuals` at each size, [n + 1]."""
    positions, sampled_sizes = rescale_sizes(np.arange(n + 1), n), np.unique(sizes)
    kernel_weights = special.softmax(
        -0.5 * ((positions[:, None] - positions[sampled_sizes]) / _SIZE_BANDWIDTH) ** 2, axis=1
    )
    squares, counts = (np.bincount(sizes, weights)[sampled_sizes] for weights in (residuals**2, None))
    return np.asarray(np.sqrt(kernel_weights @ squares / (kernel_weights @ counts)))


def _extend_sample(
    log: CallLog, budget: int, priorities: Floats, paired: bool, rng: np.random.Generator
) -> None:
    """Add coalitions up to `budget`, with each size's count proportional to `priorities` where possible."""
    sample = log.get_sample()
    n, is_unpaired = sample.members.shape[1], sample.find_complement_rows() < 0
    paired = paired and len(is_unpaired) + int(is_unpaired.sum()) <= budget
    if paired:
        log.call_coalitions(~sample.members[is_unpaired])
        sample = log.get_sample()
    sizes = sample.members.sum(axis=1)
    counts = (
        np.bincount(sizes, minlength=n + 1),
        special.comb(n, np.arange(n + 1)).round().clip(max=2 * budget),
    )
    # Pairs are counted under their smaller size. Both halves of a middle pair are of that size.
    pairs_per_coalition = np.sign(n - 2 * np.arange(n + 1)) / 2 + 0.5 if paired else np.ones(n + 1)
    current, capacity, priorities = np.array([*counts, priorities]) * pairs_per_coalition
    increments = allocate_increments(
        max(budget - len(sizes), 0) // (1 + paired), priorities, current, capacity, rng
    )
    drawn = [
        _draw_coalitions(sample.members[sizes == size], size, count, paired, rng)
        for size, count in enumerate(increments)
    ]
    # Shuffled, so that an interrupted run leaves a representative sample.
    new = rng.permutation(np.vstack(drawn))
    log.call_coalitions(np.stack([new, ~new], axis=1).reshape(-1, n) if paired else new)


def _draw_coalitions(existing: Bools, size: int, count: int, paired: bool, rng: np.random.Generator) -> Bools:
    """Draw `count` random coalitions of `size` that are not in `existing`."""
    n = existing.shape[1]
    excluded = {coalition.tobytes() for coalition in existing}
    coalitions: list[Bools] = []
    is_dense = count and special.comb(n, size) <= 4 * (len(existing) + count)
    while len(coalitions) < count:
        if is_dense:  # rejection sampling would be slow
            players = rng.permutation(list(itertools.combinations(range(n), size)))
        else:
            players = rng.random((count, n)).argsort(axis=1)[:, :size]
        candidates = np.zeros((len(players), n), np.bool_)
        np.put_along_axis(candidates, players, True, axis=1)
        for coalition in candidates:
            if coalition.tobytes() not in excluded:
                excluded.update([coalition.tobytes(), (~coalition).tobytes()][: 1 + paired])
                coalitions.append(coalition)
    return np.array(coalitions[:count], np.bool_).reshape(-1, n)
