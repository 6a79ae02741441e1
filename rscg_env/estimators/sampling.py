"""Sampling of marginal contributions, in batches of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.estimators.target import Target
from rscg_env.games.base import Game
from rscg_env.games.voting import VotingGame
from rscg_env.solvers.shapley import Index

_CELLS_PER_DRAW = 1 << 16
_BINARY_TOLERANCE = 1e-6


@dataclass
class Sampler:
    """Draws independent queries. The players of one query share their coalitions.

    `calls` counts the coalition values used so far: a query for k players uses k + 1.
    """

    target: Target
    index: Index
    rng: np.random.Generator
    on_queries: Callable[[int], None] = lambda queries: None
    calls: int = 0

    def iter_marginals(
        self, stages: list[Game], players: Ints, count: int
    ) -> Iterator[tuple[list[Floats], Ints]]:
        """Yield each stage's marginals at the same coalitions, and the coalition sizes without the player.

        Each array is [batch, players]. Only `players`, in ascending order, are queried.
        """
        n = self.target.game.n_players
        batch_size = max(1, _CELLS_PER_DRAW // n)
        for completed_count in range(0, count, batch_size):
            batch = min(batch_size, count - completed_count)
            if self.index == "shapley" and len(players) == n:
                orders = self.rng.random((batch, n)).argsort(axis=1)
                sizes = np.empty_like(orders)
                np.put_along_axis(sizes, orders, np.arange(n), axis=1)
                marginals = [
                    np.take_along_axis(stage.compute_arrival_marginals(orders), sizes, 1) for stage in stages
                ]
            else:
                # Players with a uniform arrival time below a uniform threshold are a random prefix.
                threshold = self.rng.random((batch, 1)) if self.index == "shapley" else 0.5
                coalitions = self.rng.random((batch, n)) < threshold
                sizes = coalitions.sum(axis=1, keepdims=True) - coalitions[:, players]
                marginals = [stage.compute_marginals(coalitions, players) for stage in stages]
            self._record_queries(batch * len(stages), len(players))
            yield marginals, sizes

    def iter_samples(self, state: int, players: Ints, count: int) -> Iterator[tuple[Floats, Ints]]:
        """Yield batches of one state's X in [0, 1] and of the coalition sizes, both [batch, players]."""
        low, range_width = self.target.low[state, players], self.target.range_width[state, players]
        for (marginals,), sizes in self.iter_marginals([self.target.game.stages[state]], players, count):
            yield ((marginals - low) / range_width).clip(0, 1), sizes

    def sample_sequence(self, states: Ints, players: Ints) -> tuple[Floats, NDArray[np.int16]]:
        """Sample one X and one coalition size for each of `states` [length]; both [players, length]."""
        values = np.empty((len(players), len(states)))
        sizes, sorted_indices, completed_count = (
            np.empty(values.shape, np.int16),
            states.argsort(kind="stable"),
            0,
        )
        for state, count in enumerate(np.bincount(states).tolist()):
            for samples, sample_sizes in self.iter_samples(state, players, count):
                indices = sorted_indices[completed_count : completed_count + len(samples)]
                values[:, indices], sizes[:, indices] = samples.T, sample_sizes.T
                completed_count += len(samples)
        return values, sizes

    def sample_total(self, state: int, players: Ints, count: int, binary: bool) -> Floats:
        """Return the sums of X [players] over `count` queries. With `binary`, each X must be 0 or 1."""
        stage, total = self.target.game.stages[state], np.zeros(len(players))
        if isinstance(stage, VotingGame) and stage.n_rules == 1 and self.index == "shapley":
            return self._sample_pivots(stage, count, len(players))[players]
        for samples, _ in self.iter_samples(state, players, count):
            total += (_validate_binary(samples) if binary else samples).sum(axis=0)
        return total

    def sample_totals(self, counts: Ints, players: Ints, binary: bool) -> Floats:
        """Call `sample_total` with each of `counts` [states]. Returns [states, players]."""
        return np.array(
            [self.sample_total(state, players, n, binary) for state, n in enumerate(counts.tolist())]
        )

    def sample_counts(self, shares: Floats, queries: int) -> Ints:
        """Draw `queries` states independently from `shares`, and return each state's count [states]."""
        counts = np.zeros(len(shares), np.int64)
        # `multinomial` assigns rounding error to its last entry, so zero shares are excluded.
        counts[shares > 0] = self.rng.multinomial(queries, shares[shares > 0] / shares.sum())
        return counts

    def _sample_pivots(self, stage: VotingGame, count: int, player_count: int) -> Floats:
        n = stage.n_players
        pivots = np.zeros(n)
        while count:
            uniforms = self.rng.random(min(count * n * 3 // 5, _CELLS_PER_DRAW) + n)
            completed_count = _count_pivots(stage.amounts, stage.threshold, uniforms, count, pivots)
            self._record_queries(completed_count, player_count)
            count -= completed_count
        return pivots

    def _record_queries(self, queries: int, players: int) -> None:
        self.calls += queries * (players + 1)
        self.on_queries(queries * players)


def _validate_binary(samples: Floats) -> Floats:
    rounded: Floats = samples.round()
    if np.abs(samples - rounded).max() > _BINARY_TOLERANCE:
        raise ValueError(
            "a marginal fell strictly inside its range, but binomial intervals and binary=True need every "
            "marginal at one end of it: use inner='hoeffding' and binary=False"
        )
    return rounded


@kernel
def _count_pivots(weights: Ints, quota: int, uniforms: Floats, max_count: int, pivots: Floats) -> int:
    """Count the pivots of up to `max_count` random orders in `pivots`. Returns the number of orders.

    A shuffle stops at the pivot. It starts only if `uniforms` has n entries left, because discarding long
    shuffles would bias the counts.
    """
    n = len(weights)
    order = np.arange(n)
    uniform_count = completed_count = 0
    while completed_count < max_count and uniform_count + n <= len(uniforms):
        total = player = 0
        remaining_count = n
        while total < quota:
            index = np.uint64(int(uniforms[np.uint64(uniform_count)] * remaining_count))
            uniform_count += 1
            remaining_count -= 1
            player = order[index]
            order[index] = order[np.uint64(remaining_count)]
            order[np.uint64(remaining_count)] = player
            total += weights[np.uint64(player)]
        pivots[player] += 1
        completed_count += 1
    return completed_count
