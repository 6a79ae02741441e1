"""Posterior samples of the game among the players present, and the best teams in those samples."""

from abc import ABC, abstractmethod

import numpy as np

from rscg_agents.models.teams.regression import GameSamples
from rscg_agents.repeated.bonus import compute_bonus_factor
from rscg_agents.teams.bayesian import compute_thompson_scale
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.coalitions import encode_bitmasks, list_members
from rscg_env.games.pairs import get_pair_indices
from rscg_env.games.structures import Structures, list_allowed_coalitions
from rscg_env.solvers.teams.search import TeamSearch

_MAX_EFFORT = 40  # a thorough search has an effort of 1 per player, up to this
_VERIFICATION_WORK, _MAX_VERIFICATIONS = 12_000, 12  # work is thorough searches × players²
_MIN_REDISCOVERY_RATE = 0.25  # labels that this share of searches finds, and none beats, count as optimal


class Belief(ABC):
    """Samples from a posterior. Labels are those of `search`: equal labels are one team, and -1 sits out."""

    def __init__(self, search: TeamSearch, rng: np.random.Generator) -> None:
        self.search, self.rng = search, rng

    @abstractmethod
    def compute_values(self, teams: Bools) -> Floats:
        """The mean score [samples, teams] of each of `teams` [teams, players] in each sample."""

    @abstractmethod
    def find_best_labels(self) -> Ints:
        """The labels with the highest expected total."""

    @abstractmethod
    def find_optimistic_labels(self, horizon: float, time_left: float, best: Ints) -> Ints:
        """The labels to explore while the fraction `time_left` of `horizon` rounds remains."""

    @abstractmethod
    def sample_best_labels(self) -> Ints:
        """The best labels in one random sample."""

    @abstractmethod
    def evaluate_labels(self, labels: Ints) -> tuple[float, Floats]:
        """The probability that `labels` are optimal, and their shortfall in each sample, [samples]."""


class TableBelief(Belief):
    """For few players: each sample is a row of `tables` [samples, 2**players], and is solved exactly."""

    def __init__(self, tables: Floats, search: TeamSearch, rng: np.random.Generator) -> None:
        super().__init__(search, rng)
        self._tables = tables

    def compute_values(self, teams: Bools) -> Floats:
        return self._tables[:, encode_bitmasks(teams)]

    def find_best_labels(self) -> Ints:
        return self._solve_table(self._tables.mean(axis=0))

    def find_optimistic_labels(self, horizon: float, time_left: float, best: Ints) -> Ints:
        bonus = compute_bonus_factor(horizon, time_left) * self._tables.std(axis=0)
        return self._solve_table(self._tables.mean(axis=0) + bonus)

    def sample_best_labels(self) -> Ints:
        return self._solve_table(self._tables[self.rng.integers(len(self._tables))])

    def evaluate_labels(self, labels: Ints) -> tuple[float, Floats]:
        optima = np.take_along_axis(self._tables, self._find_best_blocks(self._tables), axis=1)
        values = self.compute_values(labels == np.arange(labels.max() + 1)[:, None])
        # Equal teams are summed in the same order, so that their shortfall is exactly 0.
        shortfalls = np.asarray(sum(optima.T) - sum(values.T))
        return float(np.mean(shortfalls <= 0)), shortfalls

    def _solve_table(self, table: Floats) -> Ints:
        return convert_blocks_to_labels(
            self._find_best_blocks(table[None])[0].tolist(), self.search.n_players
        )

    def _find_best_blocks(self, tables: Floats) -> Ints:
        """The best teams of each table, as bitmasks [tables, ...] ordered by lowest member, padded with 0."""
        search = self.search
        if search.n_teams is None:
            structures = Structures(search.n_players, search.rules)
            return structures.blocks(structures.best(tables))
        allowed = np.isin(np.arange(tables.shape[1]), list_allowed_coalitions(search.n_players, search.rules))
        return _find_best_packings(np.ascontiguousarray(tables), allowed, search.n_teams)


def convert_blocks_to_labels(blocks: list[int], n_players: int) -> Ints:
    """The labels [n] of the bitmasks `blocks`. A player who is in no block gets -1."""
    labels = np.full(n_players, -1)
    for label, block in enumerate(blocks):
        labels[list_members(block)] = label
    return labels


@kernel
def _find_best_packings(tables: Floats, allowed: Bools, n_teams: int) -> Ints:
    """For each of `tables` [samples, 2**n], the `n_teams` disjoint `allowed` teams of highest total."""
    size = tables.shape[1]
    packings = np.empty((len(tables), n_teams), np.int64)
    # For a set of players and a number of teams: the highest total, and the team of the set's lowest member.
    totals, choices = np.full((size, n_teams + 1), -np.inf), np.zeros((size, n_teams + 1), np.int64)
    totals[:, 0] = 0.0
    for sample, values in enumerate(tables):
        for players in range(1, size):
            lowest = players & -players
            others = partners = players - lowest
            for count in range(1, n_teams + 1):
                totals[players, count], choices[players, count] = totals[others, count], 0
            while partners >= 0:
                team = lowest + partners
                if allowed[team]:
                    for count in range(1, n_teams + 1):
                        total = values[team] + totals[players - team, count - 1]
                        if total > totals[players, count]:
                            totals[players, count], choices[players, count] = total, team
                partners = (partners - 1) & others if partners else -1
        players = size - 1
        for index in range(n_teams):
            while not choices[players, n_teams - index]:
                players &= players - 1
            packings[sample, index] = choices[players, n_teams - index]
            players -= packings[sample, index]
    return packings


def evaluate_teams(games: GameSamples, teams: Bools) -> Floats:
    """The mean score [samples, teams] of each of `teams` [teams, players] in each of `games`."""
    first, second = get_pair_indices(teams.shape[1])
    synergies = games.synergies[:, first, second] @ (1.0 * (teams[:, first] & teams[:, second])).T
    return np.asarray(games.skills @ teams.T + synergies + games.size_terms[:, teams.sum(axis=1)])


class PairBelief(Belief):
    """For many players: each sample is skills, synergies and a term per size, and is searched locally."""

    def __init__(self, games: GameSamples, search: TeamSearch, rng: np.random.Generator) -> None:
        super().__init__(search, rng)
        self._games, self._sample_count = games, len(games.skills)
        self._effort: float = min(search.n_players, _MAX_EFFORT)
        self._means = games.skills.mean(axis=0), games.synergies.mean(axis=0), games.size_terms.mean(axis=0)

    def compute_values(self, teams: Bools) -> Floats:
        return evaluate_teams(self._games, teams)

    def find_best_labels(self) -> Ints:
        return self._solve_game(*self._means, self._effort)

    def find_optimistic_labels(self, horizon: float, time_left: float, best: Ints) -> Ints:
        scale = compute_thompson_scale(max(time_left - 1 / horizon, 0))
        if scale == 0:
            return best
        (skills, synergies, size_terms), sample = self._means, self.rng.integers(self._sample_count)
        # One sample would seldom favour a size that is not in the log, so sizes get a bonus as well.
        return self._solve_game(
            skills + scale * (self._games.skills[sample] - skills),
            synergies + scale * (self._games.synergies[sample] - synergies),
            size_terms + compute_bonus_factor(horizon, time_left) * self._compute_size_stds(),
            self._effort,
            best,
        )

    def sample_best_labels(self) -> Ints:
        return self._solve_sample(int(self.rng.integers(self._sample_count)), self._effort)

    def evaluate_labels(self, labels: Ints) -> tuple[float, Floats]:
        """A quick search can miss better labels, so some samples where it finds none are searched again."""
        candidates = [
            labels,
            *(self._solve_sample(sample, 1.0, labels) for sample in range(self._sample_count)),
        ]
        verification_count = min(max(_VERIFICATION_WORK // len(labels) ** 2, 2), _MAX_VERIFICATIONS)
        # The first pass finds the main alternatives. The second measures how many are still missed.
        for _ in range(2):
            unbeaten = np.flatnonzero(self._compute_shortfalls(candidates) == 0)
            verified = self.rng.permutation(unbeaten)[:verification_count]
            solutions = [self._solve_sample(sample, self._effort) for sample in verified]
            candidates += solutions
        shortfalls = self._compute_shortfalls(candidates)
        if not solutions:
            return 0.0, shortfalls
        # A search that seldom finds `labels` again is too weak to show that nothing is better.
        rediscovery_rate = np.mean([np.array_equal(solution, labels) for solution in solutions])
        confirmed_share = min(np.mean(shortfalls[verified] == 0), rediscovery_rate / _MIN_REDISCOVERY_RATE)
        return len(unbeaten) / self._sample_count * float(confirmed_share), shortfalls

    def _compute_shortfalls(self, candidates: list[Ints]) -> Floats:
        """In each sample, the highest total among `candidates` minus that of the first."""
        labels, indices = np.unique(candidates, axis=0, return_inverse=True)
        is_playing, (skills, synergies, size_terms, _) = labels >= 0, self._games
        teammates = (labels[:, :, None] == labels[:, None]) & is_playing[:, None]
        size_counts = [
            np.bincount(np.bincount(row[row >= 0]), minlength=size_terms.shape[1]) for row in labels
        ]
        totals = skills @ is_playing.T + size_terms @ np.transpose(size_counts)
        totals += synergies.reshape(len(skills), -1) @ teammates.reshape(len(labels), -1).T / 2
        return np.asarray(totals.max(axis=1) - totals[:, indices[0]])

    def _compute_size_stds(self) -> Floats:
        """For each size, the std of an average team's mean. A size term alone is confounded with skills."""
        n, (skills, synergies, size_terms, _) = self.search.n_players, self._games
        sizes = np.arange(n + 1)
        skill, synergy = skills.mean(axis=1), synergies.sum(axis=(1, 2)) / max(n * (n - 1), 1)
        averages = size_terms + np.outer(skill, sizes) + np.outer(synergy, sizes * (sizes - 1) / 2)
        return np.asarray(averages.std(axis=0))

    def _solve_sample(self, sample: int, effort: float, start: Ints | None = None) -> Ints:
        skills, synergies, size_terms, _ = self._games
        return self._solve_game(skills[sample], synergies[sample], size_terms[sample], effort, start)

    def _solve_game(
        self, skills: Floats, synergies: Floats, size_terms: Floats, effort: float, start: Ints | None = None
    ) -> Ints:
        return self.search.find_best_labels(skills, synergies, self.rng, effort, start, size_terms)
