"""Rules as arrays that kernels can read."""

from typing import NamedTuple, Self

import numpy as np

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.rules import Rules


class TeamConstraints(NamedTuple):
    """Players who must be together form a *unit*, and searches move whole units. Most hold one player."""

    player_units: Ints  # [n], numbered in the order of the units' lowest members
    unit_sizes: Ints  # [units]
    apart: Bools  # [units, units]
    edges: Bools  # [n, n], all True without a graph
    min_size: int
    max_size: int
    has_graph: bool
    has_apart: bool

    @classmethod
    def from_rules(cls, rules: Rules, n_players: int) -> Self:
        """Convert resolved `rules`."""
        units = rules.list_units(n_players)
        player_units = np.empty(n_players, np.int64)
        for unit, players in enumerate(units):
            player_units[players] = unit
        apart = np.zeros((len(units), len(units)), np.bool_)
        for group in rules.apart:
            apart[np.ix_(player_units[list(group)], player_units[list(group)])] = True
        np.fill_diagonal(apart, False)
        has_graph = rules.graph is not None
        edges = np.full((n_players, n_players), not has_graph)
        for first, second in rules.graph or ():
            edges[first, second] = edges[second, first] = True
        size_range = rules.get_size_range(n_players)
        return cls(
            player_units, np.bincount(player_units), apart, edges, *size_range, has_graph, bool(rules.apart)
        )

    def fix_pairs(self, together: Bools, apart: Bools) -> Self:
        """Add the pairs of players that the symmetric masks `together` and `apart` [n, n] select."""
        merged = self.player_units.copy()
        for first, second in np.argwhere(together).tolist():
            merged[merged == merged[second]] = merged[first]
        player_units = canonicalize_labels(merged)
        first_units, second_units = player_units[np.array(np.nonzero(apart | self.get_apart_players()))]
        unit_sizes = np.bincount(player_units)
        apart_units = np.zeros((len(unit_sizes), len(unit_sizes)), np.bool_)
        apart_units[first_units, second_units] = True
        return self._replace(
            player_units=player_units,
            unit_sizes=unit_sizes,
            apart=apart_units,
            has_apart=len(first_units) > 0,
        )

    def get_apart_players(self) -> Bools:
        """Return the mask [n, n] of the pairs of players whose units must be apart."""
        return self.apart[self.player_units][:, self.player_units]

    def get_variable_pairs(self) -> Bools:
        """Return the mask [n, n] of the pairs that neither a unit, `apart` nor `max_size` decides."""
        units, sizes = self.player_units, self.unit_sizes[self.player_units]
        fits = sizes[:, None] + sizes <= self.max_size
        return np.asarray((units[:, None] != units) & fits & ~self.get_apart_players())

    def get_unit_labels(self, labels: Ints) -> Ints:
        """Convert feasible `labels` [n] to labels [units]."""
        unit_labels = np.empty(len(self.unit_sizes), np.int64)
        unit_labels[self.player_units] = labels
        return unit_labels

    def aggregate_game(self, skills: Floats, synergies: Floats) -> tuple[Floats, Floats]:
        """Return a copy of the game between units. A unit's skill includes the synergies inside it."""
        if len(self.unit_sizes) == len(self.player_units):
            return np.array(skills, np.float64), np.array(synergies, np.float64, order="C")
        membership = np.eye(len(self.unit_sizes))[self.player_units]
        totals = membership.T @ synergies @ membership
        return skills @ membership + totals.diagonal() / 2, totals - np.diag(totals.diagonal())

    def compute_unit_adjacency(self) -> Bools:
        """Return the mask [units, units] of the units that the graph joins."""
        return self.aggregate_game(np.zeros(len(self.edges)), self.edges.astype(np.float64))[1] > 0


@kernel
def count_extra_components(constraints: TeamConstraints, unit_labels: Ints, team: int, queue: Ints) -> int:
    """Count the connected components of `team` in the graph, less one. `queue` [n] is scratch space."""
    size = 0
    for player in range(len(constraints.player_units)):
        if unit_labels[constraints.player_units[player]] == team:
            queue[size] = player
            size += 1
    # Breadth-first search: the members reached so far are moved to the front of `queue`.
    reached_count, extra_count = 1, 0
    for head in range(size):
        if head == reached_count:
            extra_count, reached_count = extra_count + 1, reached_count + 1
        for index in range(reached_count, size):
            if constraints.edges[queue[head], queue[index]]:
                queue[index], queue[reached_count] = queue[reached_count], queue[index]
                reached_count += 1
    return extra_count


@kernel
def is_feasible(constraints: TeamConstraints, labels: Ints) -> bool:
    """Check `labels` [n], each below n, against `constraints`. The label -1 is unassigned."""
    n_players, player_units = len(labels), constraints.player_units
    unit_labels, sizes = np.zeros(len(constraints.unit_sizes), np.int64), np.zeros(n_players, np.int64)
    for player in range(n_players):
        unit_labels[player_units[player]] = labels[player]
    for player in range(n_players):
        if unit_labels[player_units[player]] != labels[player]:
            return False
        if labels[player] >= 0:
            sizes[labels[player]] += 1
    for unit in range(len(unit_labels) if constraints.has_apart else 0):
        for other in range(unit):
            if constraints.apart[unit, other] and unit_labels[unit] == unit_labels[other] >= 0:
                return False
    queue = np.empty(n_players, np.int64)
    for team in range(n_players):
        if sizes[team] and (
            not constraints.min_size <= sizes[team] <= constraints.max_size
            or (constraints.has_graph and count_extra_components(constraints, unit_labels, team, queue))
        ):
            return False
    return True


@kernel
def canonicalize_labels(labels: Ints) -> Ints:
    """Number the teams of `labels`, each below n, from 0 in the order of their lowest members. -1 is kept."""
    new_labels, team_count = np.full(len(labels), -1), 0
    result = np.full(len(labels), -1)
    for player in range(len(labels)):
        if labels[player] >= 0:
            if new_labels[labels[player]] < 0:
                new_labels[labels[player]], team_count = team_count, team_count + 1
            result[player] = new_labels[labels[player]]
    return result
