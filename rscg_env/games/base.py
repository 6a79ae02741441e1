"""The base classes of single-state games."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.coalitions import build_additive_table, validate_names
from rscg_env.limits import MAX_TABLE_PLAYERS, TooLarge


class MarginalRanges(NamedTuple):
    """Bounds on each player's marginal contribution, known before any is sampled. Arrays [n]."""

    low: Floats
    high: Floats
    binary: Bools  # whether the marginal is always one of its two bounds


class Game(ABC):
    """A transferable-utility game. Its arrays are private copies, and read-only."""

    costs = False  # whether the values are minus the costs, so that commands show what each pays
    baseline = 0.0  # the empty coalition's value in the source file, subtracted from every value

    def __init__(self, n_players: int, names: Iterable[str] | None) -> None:
        self.n_players = n_players
        self.names = validate_names(names, n_players)

    def __setstate__(self, state: dict[str, object]) -> None:
        """NumPy makes an array writable when it copies or unpickles it."""
        for name, value in state.items():
            vars(self)[name] = make_read_only(value) if isinstance(value, np.ndarray) else value

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n_players} players>"

    def table(self, max_players: int = MAX_TABLE_PLAYERS) -> Floats:
        """The value of every coalition, [2**n]."""
        if self.n_players > max_players:
            raise TooLarge(f"too many players: this takes at most {max_players}, got {self.n_players}")
        return self._build_table()

    @abstractmethod
    def _build_table(self) -> Floats: ...

    @abstractmethod
    def evaluate(self, coalitions: Bools) -> Floats:
        """The values [batch] of coalitions given as membership [batch, n]."""

    @abstractmethod
    def compute_marginal_ranges(self) -> MarginalRanges: ...

    @abstractmethod
    def compute_arrival_marginals(self, orders: Ints) -> Floats:
        """The marginal contributions [batch, n] when players arrive in `orders` [batch, n]."""

    @abstractmethod
    def compute_marginals(self, coalitions: Bools, players: Ints) -> Floats:
        """v(C with i) − v(C without i) [batch, k], for `coalitions` [batch, n] and `players` [k]."""


class PooledGame(Game):
    """A game in which a coalition's value depends only on the sum of its members' `amounts`."""

    amounts: NDArray[Any]  # [n] or [n, rules], of integers or floats

    @abstractmethod
    def _evaluate_totals(self, totals: NDArray[Any]) -> Floats: ...

    def _build_table(self) -> Floats:
        return self._evaluate_totals(build_additive_table(self.amounts))

    def evaluate(self, coalitions: Bools) -> Floats:
        return self._evaluate_totals(coalitions @ self.amounts)

    def compute_arrival_marginals(self, orders: Ints) -> Floats:
        return np.diff(self._evaluate_totals(self.amounts[orders].cumsum(axis=1)), axis=1, prepend=0.0)

    def compute_marginals(self, coalitions: Bools, players: Ints) -> Floats:
        player_amounts = self.amounts[players]
        totals_without = (coalitions @ self.amounts)[:, None] - coalitions[:, players] * player_amounts
        return self._evaluate_totals(totals_without + player_amounts) - self._evaluate_totals(totals_without)


def make_read_only[Array: np.ndarray](array: Array) -> Array:
    """`array`, made read-only."""
    array.setflags(write=False)
    return array
