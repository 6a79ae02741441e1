"""Games given by a table of values."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.base import Game, MarginalRanges, PooledGame, make_read_only
from rscg_env.games.coalitions import validate_value_table
from rscg_env.limits import MAX_PAYOFF, MAX_STRUCTURE_PLAYERS

type PayoffSampler = Callable[[np.random.Generator, int], float]


class TableGame(PooledGame):
    """A game from its value table [2**n], indexed by bitmask."""

    def __init__(self, values: ArrayLike, names: Iterable[str] | None = None) -> None:
        self._values = make_read_only(validate_value_table(values))
        super().__init__(len(self.values).bit_length() - 1, names)

    @property
    def values(self) -> Floats:
        """Each coalition's value [2**n]. Read-only."""
        return self._values

    @cached_property
    def amounts(self) -> Ints:  # type: ignore[override]
        """Each player's bit, so that the total over a coalition is its bitmask."""
        return 1 << np.arange(self.n_players, dtype=np.int64)

    def _evaluate_totals(self, totals: Ints) -> Floats:
        return self.values[totals]

    def _build_table(self) -> Floats:
        return self.values

    def compute_marginal_ranges(self) -> MarginalRanges:
        return self._marginal_ranges

    @cached_property
    def _marginal_ranges(self) -> MarginalRanges:
        ranges = [_compute_marginal_range(self.values, bit) for bit in self.amounts]
        low, high, binary = zip(*ranges, strict=True)
        return MarginalRanges(np.array(low), np.array(high), np.array(binary))


@kernel
def _compute_marginal_range(values: Floats, bit: int) -> tuple[float, float, bool]:
    """The minimum and maximum marginal contribution of the player `bit`, and whether no other occurs."""
    low = high = values[bit]
    binary = True
    for start in range(0, len(values), 2 * bit):
        for coalition in range(start, start + bit):
            marginal = values[coalition + bit] - values[coalition]
            if marginal != low and marginal != high:
                binary = binary and low == high
                low, high = min(low, marginal), max(high, marginal)
    return low, high, binary


class StochasticGame(TableGame):
    """A game with random payoffs. Solvers and regret use the means.

    Args:
        means: Each coalition's mean payoff, [2**n].
        stds: The standard deviation of each coalition's payoff, [2**n].
        sampler: `sampler(rng, coalition)` returns one payoff, in place of a Gaussian one. Its expectation
            must be `means[coalition]`; `RSCG-v0` warns when the payoffs of an episode contradict that.
        names: The players' names.
        features: One row per player, [n, d], which `observe_features=True` adds to the observation.
    """

    _features: Floats | None = None

    def __init__(
        self,
        means: ArrayLike,
        stds: ArrayLike,
        sampler: PayoffSampler | None = None,
        names: Iterable[str] | None = None,
        *,
        features: ArrayLike | None = None,
    ) -> None:
        means = validate_value_table(means, "means", MAX_STRUCTURE_PLAYERS)
        stds = validate_value_table(stds, "stds", MAX_STRUCTURE_PLAYERS)
        if stds.shape != means.shape:
            raise ValueError(f"means has {len(means)} entries but stds has {len(stds)}")
        if stds.min() < 0:
            raise ValueError(f"stds must not be negative, but entry {stds.argmin()} is {stds.min():g}")
        if max(np.abs(means).max(), stds.max()) > MAX_PAYOFF:
            raise ValueError(f"means and stds must be within ±{MAX_PAYOFF:g}: observations are float32")
        if sampler is not None and not callable(sampler):
            raise ValueError(f"sampler must be a callable (rng, coalition) -> payoff, got {sampler!r}")
        self._set_tables(means, stds, sampler, names)
        if features is not None:
            self._features = make_read_only(_validate_features(features, self.n_players))

    @classmethod
    def from_valid_tables(cls, means: Floats, stds: Floats) -> Self:
        """A Gaussian game that takes ownership of the tables without validation, which would slow a reset."""
        game = cls.__new__(cls)
        game._set_tables(means, stds, None, None)
        return game

    def _set_tables(
        self, means: Floats, stds: Floats, sampler: PayoffSampler | None, names: Iterable[str] | None
    ) -> None:
        self._values, self._stds = make_read_only(means), make_read_only(stds)
        self.sampler = sampler
        Game.__init__(self, len(means).bit_length() - 1, names)

    @property
    def means(self) -> Floats:
        """Each coalition's mean payoff [2**n], read-only."""
        return self._values

    @property
    def stds(self) -> Floats:
        """The standard deviation of each coalition's payoff [2**n], read-only."""
        return self._stds

    @property
    def features(self) -> Floats | None:
        """The players' features [n, d], read-only, or None."""
        return self._features

    def scale_noise(self, noise: float) -> StochasticGame:
        """This game with the deviation of each payoff from its mean multiplied by `noise`."""
        if noise == 1:
            return self
        scaled = self._scale_deviations(noise)
        if noise and not self.stds.any():
            raise ValueError(
                f"noise={noise:g} multiplies the game's standard deviations, but it has none: "
                "pass nonzero stds, as in StochasticGame(means, stds)"
            )
        return scaled

    def _scale_deviations(self, noise: float) -> StochasticGame:
        if self.sampler is not None:
            raise ValueError(f"noise={noise:g} cannot scale a game that has a sampler: change the sampler")
        return StochasticGame(self.means, noise * self.stds, names=self.names, features=self.features)


def _validate_features(features: ArrayLike, n_players: int) -> Floats:
    array = checks.validate_finite_array("features", features)
    if array.ndim != 2 or array.shape[0] != n_players or array.shape[1] == 0:
        raise ValueError(
            f"features must have shape [{n_players}, d], one row per player, with d ≥ 1, got {array.shape}"
        )
    if np.abs(array).max() > MAX_PAYOFF:
        raise ValueError(f"features must be within ±{MAX_PAYOFF:g}: observations are float32")
    return array
