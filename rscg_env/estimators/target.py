"""A long-run value, rescaled so that every method estimates a mean in [0, 1].

A marginal in a state is `low + range_width·X` with X in [0, 1]. With shares p ∝ σ·range_width, the player's
value is `base + span·μ`, where μ = Σ p·E[X].
"""

from typing import Any, NamedTuple

import numpy as np

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.markov import MarkovGame


class Bounds(NamedTuple):
    """An estimate and its interval: arrays [players], or numbers."""

    estimate: Any
    lower: Any
    upper: Any

    def clip_to_range(self, low: float | Floats = 0.0, high: float | Floats = 1.0) -> Bounds:
        return Bounds(*(np.minimum(np.maximum(field, low), high) for field in self))

    def intersect_with(self, other: Bounds) -> Bounds:
        """Intersect with `other`, or keep these bounds where the two are disjoint. Clips the estimate."""
        lower, upper = np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper)
        empty = lower > upper
        return self.clip_to_range(np.where(empty, self.lower, lower), np.where(empty, self.upper, upper))


class Target:
    """`low`, `range_width` and `shares` are [states, n]; `base`, `span` and `binary` are [n]."""

    def __init__(self, game: MarkovGame) -> None:
        self.game = game
        ranges = np.array([stage.compute_marginal_ranges() for stage in game.stages])
        self.low, self.range_width = ranges[:, 0], ranges[:, 1] - ranges[:, 0]
        self.base, self.span = game.state_weights @ self.low, game.state_weights @ self.range_width
        self.shares = game.state_weights[:, None] * self.range_width / np.where(self.span > 0, self.span, 1.0)
        self.binary: Bools = np.asarray(ranges[game.state_weights > 0, 2].all(axis=0))

    def group_players(self) -> list[Ints]:
        """Group the players whose marginals vary by identical shares, so that a group has one plan."""
        groups: dict[tuple[bytes, bool], list[int]] = {}
        for player in np.flatnonzero(self.span).tolist():
            groups.setdefault((self.shares[:, player].tobytes(), self.binary[player]), []).append(player)
        return [np.array(players) for players in groups.values()]

    def compute_relative_width(self, width: float, players: Ints) -> float:
        """Return the largest width for μ that is within `width`, in payoff units, for all `players`."""
        return min(width / float(self.span[players].max()), 1.0)

    def convert_to_payoffs(self, bounds: Bounds, players: int | Ints) -> Bounds:
        return Bounds(*(self.base[players] + self.span[players] * field for field in bounds))
