"""The Gaussian multiple-access channel as a game."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.games.base import MarginalRanges, PooledGame, make_read_only
from rscg_env.limits import MAX_PLAYERS


class MultipleAccessGame(PooledGame):
    """Senders with signal-to-noise ratios `snr` [n]; a coalition's value is ln(1 + Σ snr)."""

    def __init__(self, snr: ArrayLike, names: Iterable[str] | None = None) -> None:
        self.amounts: Floats = make_read_only(checks.validate_finite_array("snr", snr))
        if self.amounts.ndim != 1 or (self.amounts < 0).any():
            raise ValueError("snr must hold one ratio of at least 0 per player")
        super().__init__(
            checks.validate_integer("the number of players", len(self.amounts), 1, MAX_PLAYERS), names
        )

    def _evaluate_totals(self, totals: Floats) -> Floats:
        return np.log1p(totals)

    def compute_marginal_ranges(self) -> MarginalRanges:
        # The game is concave: a marginal is largest at ∅ and smallest at the grand coalition.
        interference = self.amounts.sum() - self.amounts
        low, high = np.log1p(self.amounts / (1 + interference)), np.log1p(self.amounts)
        return MarginalRanges(low, high, low == high)
