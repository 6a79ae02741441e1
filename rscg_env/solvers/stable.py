"""The most stable structures of a game, under the least core, UCB-core or δ-core."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rscg_env.arrays import Floats, Ints
from rscg_env.games.coalitions import list_members, validate_value_table
from rscg_env.games.markov import GameLike
from rscg_env.games.rules import RulesLike
from rscg_env.games.structures import Structures, get_game_structures
from rscg_env.limits import MAX_STABILITY_PLAYERS
from rscg_env.solvers.excesses import compute_nucleolus, minimize_max_excess
from rscg_env.solvers.programs import (
    Criterion,
    Program,
    build_program,
    fill_floors,
    get_singleton_values,
    make_criterion,
)
from rscg_env.solvers.ties import MAX_STORED_TIES, TieSearch
from rscg_env.solvers.welfare import get_welfare_table

_EPSILON_TOLERANCE = 8  # in resolutions; the search's own tolerances add up to less


class StableStructures:
    """The structures that are stable at the smallest ε.

    Attributes:
        epsilon: that ε, at least 0.
        count: how many structures attain it.
        resolution: an ε this close to `epsilon` counts as equal, since rounding can explain the difference.
        structures: the `Structures` that give the indices their meaning.
    """

    def __init__(self, values: Floats, counts: Floats, criterion: Criterion, structures: Structures) -> None:
        self.structures, self._game = structures, (values, counts, criterion)
        self._ties = TieSearch(values, counts, criterion, structures)
        epsilon, self.count, self.resolution = self._ties.count_ties()
        self.epsilon = epsilon if epsilon > self.resolution else 0.0

    def __repr__(self) -> str:
        return f"StableStructures(epsilon={self.epsilon:g}, count={self.count})"

    @cached_property
    def _program(self) -> Program:
        return build_program(*self._game)

    @cached_property
    def _unsorted_indices(self) -> Ints:
        return self._ties.list_ties()

    @cached_property
    def indices(self) -> Ints:
        """Their indices [count], in order. There can be millions, so they are listed only here."""
        indices = self._ties.list_ties()
        indices.sort()
        return indices

    def sample(self, rng: np.random.Generator | int | None = None) -> int:
        """The index of one, drawn uniformly."""
        uniform = np.random.default_rng(rng).random()
        if self.count > MAX_STORED_TIES:
            return self._ties.sample_tie(uniform)
        return int(self._unsorted_indices[int(uniform * self.count)])

    def __contains__(self, index: int) -> bool:
        """Whether the structure of this index is one of them. It does not list them all."""
        blocks, floors = self._get_blocks_and_floors(index)
        if self.count <= MAX_STORED_TIES:
            return index in self._unsorted_indices
        program = self._program
        if program.budgets[blocks].min() == -np.inf:
            return False
        epsilon = minimize_max_excess(program.targets, program.budgets, floors, blocks, 0.0).item(0)
        return epsilon <= self.epsilon + _EPSILON_TOLERANCE * self.resolution

    def payoffs(self, index: int) -> Floats:
        """The payoffs x [n] of a stable structure: of all those stable at `epsilon`, the nucleolus."""
        if index not in self:
            raise ValueError(f"structure {index} is not stable at ε = {self.epsilon:g}")
        program = self._program
        singleton_values = get_singleton_values(self._game[0])
        blocks, floors = self._get_blocks_and_floors(index)
        player_blocks = np.empty(len(singleton_values), np.int64)
        for block in blocks.tolist():
            player_blocks[list_members(block)] = block
        share, zeta = program.share[player_blocks], program.zeta[player_blocks]
        adjusted_payoffs = compute_nucleolus(
            program.targets, program.budgets, floors, blocks, singleton_values + share
        )
        return (adjusted_payoffs - share + zeta * singleton_values) / (1 + zeta)

    def _get_blocks_and_floors(self, index: int) -> tuple[Ints, Floats]:
        blocks, floors = np.array(self.structures.structure(index)), np.empty(self.structures.n_players)
        fill_floors(self._program.floors, blocks, floors)
        return blocks, floors


def stable_structures(
    values: GameLike,
    concept: str = "least",
    counts: ArrayLike | None = None,
    bonus_scale: float = 1.0,
    floor: str = "alone",
    rules: RulesLike = None,
) -> StableStructures:
    """Find the structures that minimize the maximum excess of any coalition.

    A search that lasts over a second shows its progress on stderr.

    Args:
        values: a game, or a value table [2**n].
        concept: "least", "ucb" or "delta".
        counts: how often each coalition was observed, [2**n]. By default never.
        bonus_scale: multiplies the UCB-core's bonus, which is in payoff units.
        floor: the least that a player may get, "alone" or "zero", as in `nucleolus`.
        rules: only the coalitions that they allow may form or leave. Indices are of `Structures(n, rules)`.
    """
    table = get_welfare_table(values, MAX_STABILITY_PLAYERS)
    structures = get_game_structures(values, table, rules)
    criterion = make_criterion(concept, bonus_scale, floor, structures)
    if counts is None:
        count_table = np.zeros(len(table))
    else:
        count_table = validate_value_table(counts, "counts", MAX_STABILITY_PLAYERS)
        if len(count_table) != len(table) or count_table.min() < 0:
            raise ValueError(f"counts must hold {len(table)} numbers of at least 0, one per coalition")
    return StableStructures(table, count_table, criterion, structures)
