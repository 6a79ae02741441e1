"""A confidence sequence: an interval that is valid at all sample sizes simultaneously.

Against a candidate mean m, a bet of size ρ multiplies the capital by (1 + ρX)/(1 + ρm) at
each sample. If m is the true mean, the average capital over several ρ ever reaches 2/δ with probability
at most δ/2 (Ville's inequality). The upper bound is the lower bound of 1 − X.
"""

import math
from functools import partial

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.estimators.request import BoundsResult, Method, Request, compute_group_bounds
from rscg_env.estimators.sampling import Sampler
from rscg_env.estimators.target import Bounds, Target
from rscg_env.limits import MAX_QUERIES

_MAX_EXPONENT = 4  # the largest bet is 2**4
_SAMPLES_PER_LOG = 64  # their product, at most 17**64, is far from overflow
_FIRST_BATCH, _BATCH_GROWTH = 16, 0.05


class RunningInterval:
    """Bounds on the means of i.i.d. samples in [0, 1], tuned for up to about `planned_count` samples."""

    def __init__(self, n_players: int, planned_count: int, alpha: float) -> None:
        self._bets, self._alpha = _make_bet_sizes(planned_count), alpha
        self._log_gains = np.zeros((2, n_players, len(self._bets)))
        self._totals, self.count = np.zeros(n_players), 0
        self.bounds = Bounds(np.full(n_players, 0.5), np.zeros(n_players), np.ones(n_players))

    def add_samples(self, samples: Floats) -> None:
        """Accumulate `samples` [players, batch]."""
        _add_log_gains(np.ascontiguousarray(samples), self._bets, self._log_gains)
        self._totals += samples.sum(axis=1)
        self.count += samples.shape[1]

    def add_binary(self, successes: Floats, count: int) -> None:
        """Accumulate `count` binary samples, of which `successes` [players] equal 1."""
        self._log_gains += np.multiply.outer([successes, count - successes], np.log1p(self._bets))
        self._totals += successes
        self.count += count

    def update_bounds(self) -> Bounds:
        """Intersect `bounds` with the interval of the samples so far. Requires `count` > 0."""
        lower, mirrored_lower = _compute_lower_bounds(self._log_gains, self._bets, self.count, self._alpha)
        latest = Bounds(None, lower, 1 - mirrored_lower)
        self.bounds = self.bounds._replace(estimate=self._totals / self.count).intersect_with(latest)
        return self.bounds


def _estimate_max_queries(width: float, alpha: float) -> int:
    """Estimate the sample count that reaches `width` at the maximum variance, ¼."""
    queries = 1
    for _ in range(3):
        # Bet sizes a factor 2 apart lose at most an eighth of the best growth rate.
        queries = math.ceil(
            2.25 * math.log(2 * len(_make_bet_sizes(queries)) / alpha) / max(width, 1e-12) ** 2
        )
    return queries


def _count_queries_for_width(target: Target, width: float, alpha: float) -> int:
    relative_widths = (target.compute_relative_width(width, players) for players in target.group_players())
    return max((_estimate_max_queries(relative, alpha) for relative in relative_widths), default=0)


def _bound_mean(sampler: Sampler, players: Ints, request: Request) -> BoundsResult:
    """Sample until every interval is within `request.width`, or until `request.queries` are used."""
    target, alpha = request.target, request.alpha
    shares, binary = target.shares[:, players[0]], target.binary[players[0]]
    widths = None if request.width is None else request.width / target.span[players]
    limit = request.queries if widths is None else MAX_QUERIES
    running = RunningInterval(
        len(players), limit if widths is None else _estimate_max_queries(widths.min(), alpha), alpha
    )
    while running.count < limit:
        batch = limit if widths is None else max(_FIRST_BATCH, int(_BATCH_GROWTH * running.count))
        counts = sampler.sample_counts(shares, min(batch, limit - running.count))
        for state, count in enumerate(counts.tolist()):
            if binary:
                running.add_binary(sampler.sample_total(state, players, count, binary), count)
            else:
                for samples, _ in sampler.iter_samples(state, players, count):
                    running.add_samples(samples.T)
        bounds = running.update_bounds()
        if widths is not None and (bounds.upper - bounds.lower <= widths).all():
            return bounds, running.count
    if widths is not None:
        raise ValueError(
            f"the interval was still wider than width={request.width:g} at the limit of {limit:,} queries"
        )
    return running.bounds, running.count


METHOD = Method(partial(compute_group_bounds, _bound_mean), _count_queries_for_width)


def _make_bet_sizes(planned_count: int) -> Floats:
    """Return powers of 2, down to the optimal bet for `planned_count` samples of maximum variance."""
    min_exponent = min(math.floor(2 - math.log2(planned_count) / 2), 0)
    return np.array([2.0**exponent for exponent in range(min_exponent, _MAX_EXPONENT + 1)])


@kernel
def _add_log_gains(samples: Floats, bet_sizes: Floats, log_gains: Floats) -> None:
    """Add Σ ln(1 + ρX) to `log_gains[0]` [players, ρ], and Σ ln(1 + ρ(1 − X)) to `log_gains[1]`."""
    players, length = samples.shape
    for player in range(players):
        for start in range(0, length, _SAMPLES_PER_LOG):
            for bet in range(len(bet_sizes)):
                lower_gain = upper_gain = 1.0
                for sample in samples[player, start : start + _SAMPLES_PER_LOG]:
                    lower_gain *= 1 + bet_sizes[bet] * sample
                    upper_gain *= 1 + bet_sizes[bet] * (1 - sample)
                log_gains[0, player, bet] += np.log(lower_gain)
                log_gains[1, player, bet] += np.log(upper_gain)


@kernel
def _compute_lower_bounds(log_gains: Floats, bet_sizes: Floats, count: int, alpha: float) -> Floats:
    """Return the largest m [2, players] at which the average capital equals 2/δ, or 0.

    Log capital is convex and decreasing in m, so Newton's method from below never overshoots the root.
    """
    log_threshold = np.log(2 * len(bet_sizes) / alpha)
    bounds = np.zeros(log_gains.shape[:2])
    for side, player in np.ndindex(bounds.shape):
        gains, mean = log_gains[side, player], 0.0
        for bet in range(len(bet_sizes)):
            mean = max(mean, np.expm1((gains[bet] - log_threshold) / count) / bet_sizes[bet])
        for _ in range(5):
            capital = slope = 0.0
            for bet in range(len(bet_sizes)):
                term = np.exp(gains[bet] - count * np.log1p(bet_sizes[bet] * mean) - log_threshold)
                capital += term
                slope += term * count * bet_sizes[bet] / (1 + bet_sizes[bet] * mean)
            mean += max(np.log(capital), 0.0) * capital / slope
        bounds[side, player] = mean
    return bounds
