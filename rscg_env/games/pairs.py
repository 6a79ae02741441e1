"""Games of skills and synergies, which need no table and so scale to many players."""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.base import Game, MarginalRanges, make_read_only
from rscg_env.games.coalitions import build_additive_table
from rscg_env.limits import MAX_PAYOFF, MAX_PLAYERS

_SYMMETRY_TOLERANCE = 1e-6  # relative to an entry's magnitude, or to the median magnitude if that is larger


class PairGame(Game):
    """A team's mean payoff is the sum of its members' skills and of the synergies of its pairs.

    Args:
        skills: what each player earns alone, [n].
        synergies: what each pair adds, [n, n]. It is symmetric with 0 on the diagonal, and a pair counts
            once. A matrix that is filled on one side of the diagonal only is mirrored.
        noise: the standard deviation of a team's payoff about its mean. Solutions use the means.
        names: the players' names, by default "0", "1", ...
    """

    def __init__(
        self, skills: ArrayLike, synergies: ArrayLike, noise: float = 1.0, names: Iterable[str] | None = None
    ) -> None:
        self.skills: Floats = make_read_only(checks.validate_finite_array("skills", skills))
        if self.skills.ndim != 1:
            raise ValueError(f"skills must hold one number per player, got shape {self.skills.shape}")
        super().__init__(
            checks.validate_integer("the number of players", len(self.skills), 1, MAX_PLAYERS), names
        )
        self.synergies: Floats = make_read_only(_validate_synergies(synergies, self.n_players))
        self.noise = checks.validate_real("noise", noise, 0, MAX_PAYOFF)

    def shapley_value(self) -> Floats:
        """Return each player's skill plus half of their synergies, [n]. It equals the Banzhaf value."""
        return np.asarray(self.skills + self.synergies.sum(axis=1) / 2)

    def welfare(self, labels: ArrayLike) -> float:
        """Return the total mean payoff when players with equal `labels` [n] form a team."""
        labels = np.asarray(labels)
        if labels.shape != (self.n_players,):
            raise ValueError(f"expected {self.n_players} labels, one per player, got shape {labels.shape}")
        halves = self.synergies[labels[:, None] == labels] / 2
        return math.fsum(self.skills.tolist() + halves.tolist())

    def _build_table(self) -> Floats:
        table = np.zeros(1 << self.n_players)
        for player, skill in enumerate(self.skills):
            half = 1 << player
            table[half : 2 * half] = (
                table[:half] + skill + build_additive_table(self.synergies[player, :player])
            )
        return table

    def evaluate(self, coalitions: Bools) -> Floats:
        return np.asarray(((self.skills + coalitions @ self.synergies / 2) * coalitions).sum(axis=1))

    def compute_marginal_ranges(self) -> MarginalRanges:
        low = self.skills + np.minimum(self.synergies, 0).sum(axis=1)
        high = self.skills + np.maximum(self.synergies, 0).sum(axis=1)
        return MarginalRanges(low, high, np.count_nonzero(self.synergies, axis=1) <= 1)

    def compute_arrival_marginals(self, orders: Ints) -> Floats:
        marginals = self.skills[orders]
        for position in range(1, self.n_players):
            marginals[:, position] += self.synergies[orders[:, position, None], orders[:, :position]].sum(
                axis=1
            )
        return marginals

    def compute_marginals(self, coalitions: Bools, players: Ints) -> Floats:
        return np.asarray(self.skills[players] + coalitions @ self.synergies[:, players])


def compute_welfare_gain(synergies: Floats, labels: Ints, baseline_labels: Ints) -> float:
    """Return the welfare of `labels` less that of `baseline_labels`, with a single rounding.

    Subtracting two welfares would lose the small synergies next to a large one that both contain.
    """
    same_team = labels[:, None] == labels
    is_changed = same_team != (baseline_labels[:, None] == baseline_labels)
    return math.fsum(np.where(same_team, synergies, -synergies)[is_changed].tolist()) / 2


@cache
def get_pair_indices(n_players: int) -> tuple[Ints, Ints]:
    """Return the first and the second player of each pair, in the order (0, 1), (0, 2), ... (1, 2), ..."""
    first, second = np.triu_indices(n_players, 1)
    return make_read_only(first), make_read_only(second)


def build_pair_matrix(values: ArrayLike, n_players: int) -> Floats:
    """Convert `values` [..., pairs] to symmetric matrices [..., n, n] with 0 on the diagonal."""
    first, second = get_pair_indices(n_players)
    matrix = np.zeros((*np.shape(values)[:-1], n_players, n_players))
    matrix[..., first, second] = matrix[..., second, first] = values
    return matrix


def _sample_synergy_game(rng: np.random.Generator, n_players: int) -> PairGame:
    """Sample skills U(0.5, 1.5), and an independent synergy N(0, 0.5²) for each pair."""
    skills, synergies = rng.uniform(0.5, 1.5, n_players), rng.normal(0, 0.5, n_players * (n_players - 1) // 2)
    return PairGame(skills, build_pair_matrix(synergies, n_players))


def _sample_factions_game(rng: np.random.Generator, n_players: int) -> PairGame:
    """Sample three hidden factions. Skills are 1, and a synergy is 0.5 within a faction and -0.5 across."""
    factions, (first, second) = rng.integers(3, size=n_players), get_pair_indices(n_players)
    return PairGame(
        np.ones(n_players), build_pair_matrix((factions[first] == factions[second]) - 0.5, n_players)
    )


PAIR_FAMILIES: dict[str, Callable[[np.random.Generator, int], PairGame]] = {
    "synergy": _sample_synergy_game,
    "factions": _sample_factions_game,
}


def _validate_synergies(synergies: ArrayLike, n_players: int) -> Floats:
    matrix = checks.validate_finite_array("synergies", synergies)
    if matrix.shape != (n_players, n_players):
        raise ValueError(
            f"synergies must have shape ({n_players}, {n_players}), a row and a column for each skill, "
            f"got {matrix.shape}"
        )
    if matrix.diagonal().any():
        player = np.flatnonzero(matrix.diagonal())[0]
        raise ValueError(
            f"synergies must have 0 on the diagonal, but entry [{player}, {player}] is "
            f"{matrix[player, player]:g}: what a player earns alone belongs in skills"
        )
    upper, lower = np.triu(matrix), np.tril(matrix)
    if not upper.any() or not lower.any():
        return matrix + matrix.T
    magnitudes = np.maximum(np.abs(upper), np.median(np.abs(matrix[matrix != 0])))
    is_asymmetric = np.abs(upper - lower.T) > _SYMMETRY_TOLERANCE * magnitudes
    if is_asymmetric.any():
        row, column = np.argwhere(is_asymmetric)[0]
        raise ValueError(
            f"synergies must be symmetric, but entry [{row}, {column}] is {matrix[row, column]:g} "
            f"and entry [{column}, {row}] is {matrix[column, row]:g}"
        )
    return upper + upper.T
