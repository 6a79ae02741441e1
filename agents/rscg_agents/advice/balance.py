"""Searches for the teams whose matches are the most even."""

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.games.pairs import build_pair_matrix
from rscg_env.solvers.teams.search import TeamSearch

_RESTART_WORK, _MIN_RESTARTS, _MAX_RESTARTS = 6000, 30, 400  # work is restarts × players
_START_EFFORT = 0.05


def pair_teams(strengths: Floats) -> Ints:
    """The pairs [matches, 2] of an even number of teams that minimise the squared differences in strength."""
    return np.argsort(-strengths, kind="stable").reshape(-1, 2)


def find_balanced_labels(
    search: TeamSearch, skills: Floats, synergies: Floats, size_terms: Floats, rng: np.random.Generator
) -> Ints:
    """Feasible labels [n] with a low sum over the matches of the squared difference in strength.

    A team's strength is Σ `skills` [n] + Σ `synergies` [n, n] + its entry of `size_terms` [n + 1].
    The result is the best of many descents from random feasible teams.
    """
    n_players = search.n_players
    descent = _SwapDescent(search, skills, synergies, size_terms)
    results = []
    for _ in range(min(max(_RESTART_WORK // n_players, _MIN_RESTARTS), _MAX_RESTARTS)):
        # The skills of this random game outweigh its synergies, so as many as possible play.
        noise = build_pair_matrix(rng.random(n_players * (n_players - 1) // 2) / n_players, n_players)
        labels = search.find_best_labels(2 + rng.random(n_players), noise, rng, _START_EFFORT)
        results.append((np.sum(labels < 0), *descent.minimize_cost(labels)))
    return min(results, key=lambda result: result[:2])[2]


class _SwapDescent:
    """Steepest descent that swaps two *units* of equal size. A unit is players who must stay together."""

    def __init__(self, search: TeamSearch, skills: Floats, synergies: Floats, size_terms: Floats) -> None:
        n_players, units = search.n_players, search.rules.list_units(search.n_players)
        membership = np.array([np.isin(np.arange(n_players), unit) for unit in units], np.float64)
        apart = np.zeros((n_players, n_players))
        for group in search.rules.apart:
            apart[np.ix_(list(group), list(group))] = 1
        self._first_members, self._unit_indices = membership.argmax(axis=1), membership.argmax(axis=0)
        self._sizes, self._size_terms = membership.sum(axis=1), size_terms
        self._synergies, self._apart = (membership @ matrix @ membership.T for matrix in (synergies, apart))
        self._skills = membership @ skills + self._synergies.diagonal() / 2
        np.fill_diagonal(self._synergies, 0)
        np.fill_diagonal(self._apart, 0)

    def minimize_cost(self, start: Ints) -> tuple[float, Ints]:
        """The cost and the labels [n] of a local minimum that is reached from the feasible labels `start`."""
        labels, team_count = start[self._first_members], start.max() + 1
        while True:
            # The last column stands for label -1. It is empty, and is its own opponent.
            in_team = 1.0 * (labels[:, None] == np.arange(team_count + 1))
            values = (
                self._skills[:, None] + self._synergies @ in_team
            )  # [units, teams]: what a unit would add
            strengths = (in_team * (values + self._skills[:, None])).sum(axis=0) / 2
            strengths += self._size_terms[(self._sizes @ in_team).astype(np.int64)]
            first, second = pair_teams(strengths[:-1]).T
            opponents = np.full(team_count + 1, -1)
            opponents[first], opponents[second] = second, first
            leads = strengths - strengths[opponents]
            cost = float(leads @ leads / 2)

            # gains[u, v]: the change in the strength of u's team if v replaces u.
            gains = values[:, labels].T - self._synergies - values[np.arange(len(labels)), labels][:, None]
            gains[labels < 0] = 0
            changes = gains * (2 * leads[labels, None] + gains)
            changes = changes + changes.T - 2 * gains * gains.T * (opponents[labels, None] == labels)
            is_conflict = self._apart < (self._apart @ in_team)[:, labels].T
            is_excluded = is_conflict | is_conflict.T | (labels[:, None] == labels)
            changes[is_excluded | (self._sizes[:, None] != self._sizes)] = 0
            one, other = np.unravel_index(changes.argmin(), changes.shape)
            if changes[one, other] >= -1e-9 * cost - np.finfo(float).eps * np.abs(values).max() ** 2:
                return cost, labels[self._unit_indices]
            labels[one], labels[other] = labels[other], labels[one]
