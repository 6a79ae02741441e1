"""The best teams of a `PairGame`, with a proof of optimality where the budget allows, or else a bound."""

import math
import statistics
from typing import NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats, Ints
from rscg_env.games.pairs import PairGame, compute_welfare_gain
from rscg_env.games.rules import RulesLike
from rscg_env.solvers.teams.constraints import canonicalize_labels
from rscg_env.solvers.teams.cover import Cover, search_cover, solve_cover_milp
from rscg_env.solvers.teams.enumeration import Problem, enumerate_teams
from rscg_env.solvers.teams.memetic import run_memetic_search
from rscg_env.solvers.teams.presolve import Presolved, presolve_game
from rscg_env.solvers.teams.prices import compute_prices
from rscg_env.solvers.teams.search import TeamSearch

MAX_EFFORT = 100
MAX_SYNERGY = 1e300  # sums of larger magnitudes overflow

_RELATIVE_TOLERANCE = 1e-9
_UNIT_ROUNDOFF = 2.0**-53
_RESCALING_RATIO = 1e-3  # solve again if presolve at the new incumbent shrinks the scale by this factor

# Budgets at an effort of 1, set so that 100 players in teams of 5 take under a second. They count operations,
# not seconds, so the result does not depend on the machine's load.
_PRICING_OPERATIONS = 17 * 10**7
_COVER_OPERATIONS = 3 * 10**7
_MEMETIC_STEPS, _MAX_MEMETIC_STEPS = 6_000, 9 * 10**6  # for each squared player, and in total
_MAX_COVER_TEAMS = 10_000
_MAX_MILP_TEAMS, _MILP_NODES = 1_000, 100


class BestTeams(NamedTuple):
    """The result of `best_teams`."""

    labels: Ints  # [n]: each player's team, numbered from 0 in the order of the teams' lowest members
    welfare: float  # the total mean payoff of those teams
    bound: float  # no feasible teams have a higher welfare
    exact: bool  # whether the teams are proven optimal, so that `bound` equals `welfare`

    @property
    def teams(self) -> list[list[int]]:
        """The members of each team."""
        return [np.flatnonzero(self.labels == team).tolist() for team in range(self.labels.max() + 1)]


def best_teams(game: PairGame, rules: RulesLike = None, effort: float = 1.0) -> BestTeams:
    """Partition all players of `game`, up to 100, into the feasible teams of highest total mean payoff.

    `exact` means that no partition is better by more than 1e-9 times the median magnitude of the result's
    nonzero synergies times their number. Otherwise the teams are the best that local search found, and
    `bound` limits the optimum. The result is deterministic.

    Args:
        game: a `PairGame`.
        rules: `Rules`, or their dict, such as {"sizes": 4}. None allows teams of any size.
        effort: multiplies the operation budgets. It adds time only on games that are not yet proven.
    """
    if not isinstance(game, PairGame):
        raise ValueError(f"best_teams takes a PairGame, got {game!r}. For other games use optimal_structure")
    effort = checks.validate_real("effort", effort, 0, MAX_EFFORT, "(]")
    if (magnitude := np.abs(game.synergies).max()) > MAX_SYNERGY:
        raise ValueError(f"synergies must be at most {MAX_SYNERGY:g} in magnitude, got {magnitude:g}")
    return solve_game(TeamSearch(game.n_players, rules, game.names), game, effort)


def solve_game(search: TeamSearch, game: PairGame, effort: float = 1.0) -> BestTeams:
    """Run `best_teams` under the rules of `search`, which must assign every player."""
    rng, synergies = np.random.default_rng(0), game.synergies * search.constraints.get_variable_pairs()
    labels = search.find_best_labels(game.skills, synergies, rng, min(effort, 2))
    presolved = presolve_game(search.constraints, synergies, labels)
    while True:
        solver = _Solver(synergies, presolved, labels)
        solver.improve_incumbent(effort, rng)
        labels, welfare = solver.labels, game.welfare(solver.labels)
        if solver.is_optimal():
            return BestTeams(labels, welfare, welfare, True)
        presolved = presolve_game(search.constraints, synergies, labels)
        if presolved.scale >= _RESCALING_RATIO * solver.scale:
            return BestTeams(labels, welfare, math.nextafter(welfare + solver.get_gap(), math.inf), False)


class _Solver:
    """An incumbent, and its value and an upper bound in the presolved problem, whose unit is `scale`."""

    def __init__(self, synergies: Floats, presolved: Presolved, labels: Ints) -> None:
        self._synergies, self._problem, self.scale = synergies, presolved.problem, presolved.scale
        self._set_incumbent(labels)
        self._bound = self._value + presolved.max_gain / (self.scale or 1)
        # Bounds the magnitudes that are summed. The n covers the rounding errors of presolve.
        self._total_magnitude = float(np.abs(self._problem.synergies).sum()) + len(labels)

    def get_gap(self) -> float:
        """Return an upper bound on the improvement over the incumbent, in the game's unit."""
        # A team's profit is a nested sum of depth 2 · max_size, and a partition adds a level per team.
        sum_depth = 2 * self._problem.constraints.max_size + len(self.labels)
        rounding_error = sum_depth * _UNIT_ROUNDOFF * self._total_magnitude
        return (max(self._bound - self._value, 0) + rounding_error) * self.scale

    def is_optimal(self) -> bool:
        return bool(self.get_gap() <= self._tolerance)

    def improve_incumbent(self, effort: float, rng: np.random.Generator) -> None:
        """Run the stages in order of cost, until one proves the incumbent optimal."""
        if self.is_optimal():
            return
        problem, constraints = self._problem, self._problem.constraints
        prices = compute_prices(problem, self._value, int(effort * _PRICING_OPERATIONS))
        price_total = float(prices @ problem.supply)
        self._bound = min(self._bound, price_total)
        self._total_magnitude += float(np.abs(prices) @ problem.supply)
        if self.is_optimal():
            return

        # A partition's value is `price_total` less its teams' losses at `prices`. So an improving partition
        # contains only teams that lose less than the incumbent does in total.
        capacity, budget = int(min(effort, 10) * _MAX_COVER_TEAMS) + 1, int(effort * _PRICING_OPERATIONS / 8)
        teams, profits, threshold, _ = enumerate_teams(
            problem, prices, self._value - price_total, capacity, budget
        )
        losses, loss_limit = np.maximum(-profits, 0), max(-threshold, 0)
        if loss_limit > 0:
            cover = search_cover(problem, teams, losses, loss_limit, int(effort * _COVER_OPERATIONS))
            self._apply_cover(cover, price_total, loss_limit)
        if self.is_optimal():
            return

        step_budget = effort * min(_MEMETIC_STEPS * len(self.labels) ** 2, _MAX_MEMETIC_STEPS)
        incumbent = constraints.get_unit_labels(self.labels)
        self._offer_labels(run_memetic_search(constraints, problem.synergies, incumbent, step_budget, rng))
        self._bound = min(self._bound, _compute_spectral_bound(problem))

        is_useful = losses < price_total - self._value
        is_complete = self._value - price_total >= threshold
        if is_complete and is_useful.sum() <= effort * _MAX_MILP_TEAMS and not self.is_optimal():
            cover = solve_cover_milp(
                problem, teams[is_useful], losses[is_useful], int(effort * _MILP_NODES) + 1
            )
            self._apply_cover(cover, price_total, price_total - self._value)

    def _apply_cover(self, cover: Cover, price_total: float, loss_limit: float) -> None:
        """Update the incumbent and the bound from a search of all teams that lose less than `loss_limit`."""
        if cover.labels is not None:
            self._offer_labels(cover.labels)
        self._bound = min(self._bound, price_total - min(cover.min_loss, loss_limit))

    def _offer_labels(self, unit_labels: Ints) -> None:
        labels = canonicalize_labels(unit_labels[self._problem.constraints.player_units])
        if compute_welfare_gain(self._synergies, labels, self.labels) > 0:
            self._set_incumbent(labels)

    def _set_incumbent(self, labels: Ints) -> None:
        self.labels, unit_labels = labels, self._problem.constraints.get_unit_labels(labels)
        self._value = math.fsum(self._problem.synergies[unit_labels[:, None] == unit_labels].tolist()) / 2
        # A median, so that an outlier among the incumbent's synergies does not loosen the tolerance.
        is_nonzero = self._synergies != 0
        magnitudes = np.abs(self._synergies[(labels[:, None] == labels) & is_nonzero]).tolist()
        if magnitudes:
            reference = statistics.median_low(magnitudes) * len(magnitudes) / 2
        else:
            reference = float(np.abs(self._synergies).min(where=is_nonzero, initial=np.inf))
        self._tolerance = _RELATIVE_TOLERANCE * reference


def _compute_spectral_bound(problem: Problem) -> float:
    """Compute an upper bound that needs no enumeration, for teams that are too large to price.

    The value is half the trace of the synergies times the co-membership matrix, whose eigenvalues are the
    team sizes. That is at most the largest possible sizes times the largest eigenvalues of the synergies.
    """
    n_units, max_size = len(problem.kinds), problem.constraints.max_size
    sizes = np.clip(n_units - max_size * np.arange(n_units), 0, max_size)
    return float(sizes @ np.linalg.eigvalsh(problem.synergies)[::-1] / 2)
