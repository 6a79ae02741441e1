"""A fast heuristic search for teams, built once for a set of rules and then called on many games."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats, Ints
from rscg_env.games.rules import RulesLike, convert_to_rules, make_infeasibility_error
from rscg_env.limits import MAX_TEAM_PLAYERS
from rscg_env.solvers.teams.annealing import (
    Objective,
    anneal_teams,
    estimate_temperature,
    sample_initial_labels,
)
from rscg_env.solvers.teams.constraints import TeamConstraints, canonicalize_labels, is_feasible
from rscg_env.solvers.teams.cover import solve_cover_milp
from rscg_env.solvers.teams.enumeration import Problem, enumerate_teams

# Tuned on games of Gaussian synergies, from 24 players in teams of 4 to 100 in teams of 5.
_STEPS = 25  # for each squared player, at an effort of 1
_SCHEDULE = np.append(np.geomspace(1, 0.32, 13), 0.0)  # relative to the initial temperature
# Budgets of the search for any feasible teams.
_FEASIBILITY_RUNS = 6
_FEASIBILITY_TEAMS, _FEASIBILITY_OPERATIONS, _FEASIBILITY_NODES = 20_000, 3 * 10**7, 200


class TeamSearch:
    """Local search for teams that satisfy `rules`. Players with equal labels [n] form a team.

    With `n_teams`, exactly that many teams play, and the other players get the label -1.
    Raises ValueError if no feasible teams are found.
    """

    def __init__(
        self,
        n_players: int,
        rules: RulesLike = None,
        names: Sequence[str] | None = None,
        n_teams: int | None = None,
    ) -> None:
        self.n_players = checks.validate_integer("the number of players", n_players, 1, MAX_TEAM_PLAYERS)
        rules = convert_to_rules(rules)
        min_size, max_size = rules.get_size_range(n_players)
        if n_teams is None:
            self.rules = rules.resolve(n_players, names)
            self._team_counts = range(math.ceil(n_players / max_size), n_players // min_size + 1)
        else:
            if checks.validate_integer("the number of teams", n_teams, 1) * min_size > n_players:
                raise make_infeasibility_error(
                    f"{n_players} players cannot fill {n_teams} team(s) of {min_size}"
                )
            # Players may be unassigned, so the team size need not divide their number.
            resolved = dataclasses.replace(rules, sizes=(1, max_size)).resolve(n_players, names)
            self.rules = dataclasses.replace(resolved, sizes=rules.sizes)
            self._team_counts = range(n_teams, n_teams + 1)
        self.n_teams, self.max_teams = n_teams, self._team_counts[-1]
        self.constraints = TeamConstraints.from_rules(self.rules, n_players)
        self._feasible_labels = self._find_feasible_labels(names or list(map(str, range(n_players))))

    def is_feasible(self, labels: Ints) -> bool:
        """Check `labels` [n], each below n, against the rules."""
        if self.n_teams is None:
            return bool(labels.min() >= 0) and is_feasible(self.constraints, labels)
        return len(set(labels.tolist()) - {-1}) == self.n_teams and is_feasible(self.constraints, labels)

    def find_best_labels(
        self,
        skills: Floats,
        synergies: Floats,
        rng: np.random.Generator,
        effort: float = 1.0,
        start: Ints | None = None,
        size_terms: Floats | None = None,
    ) -> Ints:
        """Return canonical feasible labels [n] of high welfare, no lower than that of `start`.

        Args:
            skills: [n]. They matter only if players may be unassigned.
            synergies: [n, n], symmetric with 0 on the diagonal.
            effort: the running time is about proportional to `effort` · n².
            start: feasible labels to improve on.
            size_terms: [n + 1], the additional value of a team of each size.
        """
        constraints, counts = self.constraints, self._team_counts
        skills, synergies = constraints.aggregate_game(skills, synergies)
        terms = np.zeros(self.n_players + 1)
        if size_terms is not None:  # an infeasible size counts as the nearest feasible one
            sizes = np.arange(1, self.n_players + 1)
            terms[1:] = size_terms[np.clip(sizes, constraints.min_size, constraints.max_size)]
        if self.n_teams is None:
            skills[:] = 0
        objective = Objective(skills, synergies, terms)

        def compute_welfare(labels: Ints) -> float:
            assigned = labels >= 0
            pair_total = synergies[(labels[:, None] == labels) & assigned].sum() / 2
            sizes = np.bincount(labels[assigned], constraints.unit_sizes[assigned]).astype(np.int64)
            return float(skills @ assigned + pair_total + terms[sizes].sum())

        # A run seldom changes the number of teams, so the first runs start from different numbers.
        initial_counts = list(dict.fromkeys([counts[-1], counts[0], counts[len(counts) // 2]]))
        run_count = max(round(math.sqrt(effort)), len(initial_counts))
        step_count = _STEPS * effort * max(self.n_players, 12) ** 2 / run_count
        best_labels = self._feasible_labels if start is None else constraints.get_unit_labels(start)
        best_welfare = compute_welfare(best_labels)
        for run in range(run_count):
            if run < len(initial_counts):
                count = initial_counts[run]
            else:
                count = len(set(best_labels.tolist())) + int(rng.integers(-1, 2))
            labels = self._run_annealing(objective, min(max(count, counts[0]), counts[-1]), step_count, rng)
            # A tie goes to the new labels, so that a constant game gives random teams.
            if labels is not None and (welfare := compute_welfare(labels)) >= best_welfare:
                best_labels, best_welfare = labels, welfare
        return canonicalize_labels(best_labels[constraints.player_units])

    def _run_annealing(
        self, objective: Objective, team_count: int, step_count: float, rng: np.random.Generator
    ) -> Ints | None:
        """Return the best feasible labels [units] of one run from `team_count` random teams, if any."""
        constraints, max_teams, allow_unassigned = self.constraints, self.max_teams, self.n_teams is not None
        temperatures = _SCHEDULE * estimate_temperature(objective, constraints.max_size, max_teams)
        stage_steps = math.ceil(step_count / len(temperatures))
        labels = sample_initial_labels(constraints, team_count, max_teams, allow_unassigned, rng)
        labels, has_solution, _ = anneal_teams(
            constraints, objective, labels, max_teams, allow_unassigned, temperatures, stage_steps, rng
        )
        return np.where(labels == max_teams, -1, labels) if has_solution else None

    def _find_feasible_labels(self, names: Sequence[str]) -> Ints:
        """Find feasible labels [units] by annealing on a zero game, or else by enumerating all teams."""
        n_units, rng = len(self.constraints.unit_sizes), np.random.default_rng(0)
        objective = Objective.from_synergies(np.zeros((n_units, n_units)), self.n_players)
        for run in range(_FEASIBILITY_RUNS):
            team_count = self._team_counts[-1 if run % 2 else 0]
            if (labels := self._run_annealing(objective, team_count, 4**run * n_units * 8, rng)) is not None:
                return labels

        rule_names = " and ".join(self.rules.to_dict())
        problem = Problem(
            self.constraints, objective.synergies, np.arange(n_units), np.ones(n_units, np.int64)
        )
        teams, profits, threshold, _ = enumerate_teams(
            problem, np.zeros(n_units), -1.0, _FEASIBILITY_TEAMS, _FEASIBILITY_OPERATIONS
        )
        if threshold < 0:  # the enumeration is complete
            uncovered = np.flatnonzero(~np.isin(self.constraints.player_units, teams))
            if len(uncovered) and self.n_teams is None:
                raise make_infeasibility_error(f"player {names[uncovered[0]]} fits in no group")
            cover = solve_cover_milp(problem, teams, -profits, _FEASIBILITY_NODES, self.n_teams)
            if cover.labels is not None:
                return cover.labels
            if cover.min_loss == np.inf:
                goal = "cover all players" if self.n_teams is None else f"form {self.n_teams} teams"
                raise make_infeasibility_error(
                    f"the {len(teams):,} groups that satisfy {rule_names} cannot {goal} without overlap"
                )
        raise ValueError(f"no teams were found that satisfy the rules {rule_names}: relax one of them")
