"""Games defined by a function."""

import reprlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.base import Game, MarginalRanges
from rscg_env.games.coalitions import decode_membership
from rscg_env.games.table import TableGame
from rscg_env.limits import MAX_PLAYERS

type Values = NDArray[np.floating]  # in the precision that the function returned

CHECK_COALITIONS = 64  # noise that changes one repeated value in ten is detected with probability 99.9%
_CELLS_PER_CALL = 1 << 20


def bound_rounding_error(values: Values) -> float:
    """Bound the effect of rounding on a difference of `values`, such as that of another summation order."""
    return 16 * float(np.finfo(values.dtype).eps * np.abs(values).max())


class FunctionGame(Game):
    """A game from `fn`, which maps membership (bool [batch, n]) to values [batch], or yields them in order.

    `fn(∅)` need not be 0: it is subtracted from every value. If `fn` is noisy, intervals are for the game of
    its expected values.

    Args:
        marginal_range: Bounds on every marginal contribution, noise included. `shapley_intervals` needs them.
        binary: Declares that every marginal equals one of those two bounds, which narrows the intervals.
        deterministic: Declares that `fn` has no noise, which saves the calls that would test for it.
    """

    def __init__(
        self,
        fn: Callable[[Bools], ArrayLike | Iterator[float]],
        n_players: int,
        marginal_range: tuple[float, float] | None = None,
        names: Iterable[str] | None = None,
        binary: bool = False,
        deterministic: bool = False,
    ) -> None:
        super().__init__(checks.validate_integer("n_players", n_players, 1, MAX_PLAYERS), names)
        if not callable(fn):
            raise ValueError(f"fn must be callable, got {fn!r}")
        if marginal_range is not None:
            bounds = checks.validate_finite_array("marginal_range", marginal_range)
            if bounds.shape != (2,) or bounds[0] > bounds[1]:
                raise ValueError(f"marginal_range must be (low, high) with low ≤ high, got {marginal_range}")
            marginal_range = (float(bounds[0]), float(bounds[1]))
        self.fn, self.marginal_range = fn, marginal_range
        self.binary, self.deterministic = binary, deterministic

    def call_function(
        self, coalitions: Bools, on_values: Callable[[Floats], None] = lambda values: None
    ) -> Values:
        """Return `fn(coalitions)`, validated.

        `on_values` gets the values before a NaN is rejected, and those yielded before an exception.
        """
        result = self.fn(coalitions)
        if isinstance(result, Iterator):
            yielded = []
            try:
                for value in result:
                    yielded.append(value)
            except BaseException:
                on_values(_convert_values(yielded, min(len(yielded), len(coalitions))).astype(np.float64))
                raise
            result = yielded
        values = _convert_values(result, len(coalitions))
        on_values(values.astype(np.float64, copy=False))
        if not np.isfinite(values).all():
            members = [self.names[i] for i in np.flatnonzero(coalitions[np.isfinite(values).argmin()])]
            raise ValueError(
                f"fn returned NaN, None or infinity for the coalition {reprlib.repr(members)}; "
                "every coalition needs a finite value"
            )
        return values

    def is_repeatable(self, rng: np.random.Generator) -> bool:
        """Evaluate `CHECK_COALITIONS` random coalitions of all sizes twice. Returns whether all agree."""
        sizes = np.linspace(0, self.n_players, CHECK_COALITIONS).round()
        coalitions = rng.permuted(np.arange(self.n_players) < sizes[:, None], axis=1)
        first, second = (self.call_function(coalitions.copy()) for _ in range(2))
        return bool(np.abs(first - second).max() <= bound_rounding_error(first))

    def _call_in_chunks(self, count: int, build_coalitions: Callable[[Ints], Bools]) -> Values:
        """Evaluate `count` coalitions, which are built from their row indices one chunk at a time."""
        step = max(1, _CELLS_PER_CALL // self.n_players)
        chunks = (np.arange(start, min(start + step, count)) for start in range(0, count, step))
        return np.concatenate([self.call_function(build_coalitions(rows)) for rows in chunks])

    def _build_table(self) -> Floats:
        values = self._call_in_chunks(1 << self.n_players, partial(decode_membership, self.n_players))
        table: Floats = np.subtract(values, values[0], dtype=np.float64)
        if self.marginal_range is not None:
            self._validate_marginals(np.array(TableGame(table).compute_marginal_ranges()[:2]), values)
        return table

    def evaluate(self, coalitions: Bools) -> Floats:
        values = self.call_function(np.vstack([np.zeros(self.n_players, np.bool_), coalitions]))
        return np.asarray(values[1:], np.float64) - float(values[0])

    def compute_marginal_ranges(self) -> MarginalRanges:
        if self.marginal_range is None:
            raise ValueError(
                "guaranteed intervals need FunctionGame(..., marginal_range=(low, high)). "
                "estimate_shapley needs no range"
            )
        low, high, n = *self.marginal_range, self.n_players
        return MarginalRanges(np.full(n, low), np.full(n, high), np.full(n, self.binary))

    def compute_arrival_marginals(self, orders: Ints) -> Floats:
        positions, prefix_count = orders.argsort(axis=1).astype(np.int16), self.n_players + 1

        def build_prefixes(rows: Ints) -> Bools:
            return np.less(positions[rows // prefix_count], (rows % prefix_count).astype(np.int16)[:, None])

        values = self._call_in_chunks(len(orders) * prefix_count, build_prefixes).reshape(-1, prefix_count)
        return self._validate_marginals(np.diff(values.astype(np.float64), axis=1), values)

    def compute_marginals(self, coalitions: Bools, players: Ints) -> Floats:
        variant_count = len(players) + 1

        def build_variants(rows: Ints) -> Bools:
            flipped, variant = coalitions[rows // variant_count], rows % variant_count
            changed = np.flatnonzero(variant)
            flipped[changed, players[variant[changed] - 1]] ^= True
            return flipped

        values = self._call_in_chunks(len(coalitions) * variant_count, build_variants)
        values = values.reshape(-1, variant_count)
        change = np.subtract(values[:, 1:], values[:, :1], dtype=np.float64)
        return self._validate_marginals(np.where(coalitions[:, players], -change, change), values)

    def _validate_marginals(self, marginals: Floats, values: Values) -> Floats:
        """Return `marginals`, which must be in `marginal_range` up to the rounding error of `values`."""
        assert self.marginal_range is not None
        low, high = self.marginal_range
        tolerance = 1e-9 * (high - low) + bound_rounding_error(values)
        for extreme in (marginals.min(), marginals.max()):
            if not low - tolerance <= extreme <= high + tolerance:
                raise ValueError(
                    f"a marginal of {extreme:g} is outside marginal_range ({low:g}, {high:g}). "
                    "Widen it, or use estimate_shapley, which needs no range"
                )
        return marginals.clip(low, high)


def _convert_values(result: ArrayLike, count: int) -> Values:
    """Convert a function's `result` to `count` floats. A scalar is a batch of one, and None is NaN."""
    values = np.array(result, ndmin=1)
    if values.dtype == object:
        values = np.array([np.nan if value is None else value for value in values])
    if values.shape != (count,) or values.dtype.kind not in "biuf":
        raise ValueError(
            f"fn must return one number per coalition, shape ({count},), "
            f"got {values.dtype} of shape {np.shape(result)}"
        )
    return values if values.dtype.kind == "f" else values.astype(np.float64)
