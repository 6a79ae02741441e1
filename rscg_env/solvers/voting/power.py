"""Selection of the fastest exact method. Costs are in steps of about a nanosecond."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import numpy as np

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.voting import VotingGame
from rscg_env.limits import MAX_EXACT_VOTERS, MAX_VOTING_STEPS, TooLarge
from rscg_env.progress import ProgressCallback, track_progress
from rscg_env.solvers.voting import single_rule
from rscg_env.solvers.voting.counting import estimate_counting_cost, solve_by_counting
from rscg_env.solvers.voting.meet_in_middle import (
    MAX_MEET_IN_MIDDLE_VOTERS,
    estimate_meet_in_middle_cost,
    solve_by_meet_in_middle,
)
from rscg_env.solvers.voting.swings import SwingProblem

Index = Literal["shapley", "banzhaf"]
Method = tuple[float, Callable[[ProgressCallback], Floats]]  # the cost, and a function that runs it

_SELECTION_COST = 200_000  # a method cheaper than this runs without estimating the others
_DECONVOLUTION_PENALTY = 10**8  # prefers methods with small relative error, while they are fast


@cache
def compute_coalition_probabilities(n_players: int, index: Index = "shapley") -> tuple[float, ...]:
    """The probability that a player joins one given coalition of k others, for each k below n."""
    return tuple(
        1 / (n_players * math.comb(n_players - 1, size)) if index == "shapley" else 0.5 ** (n_players - 1)
        for size in range(n_players)
    )


def compute_voting_power(game: VotingGame, index: Index, blocs: Bools | None = None) -> Floats:
    """Each voter's index, [n]; or, given `blocs` [blocs, n] that vote as one, each bloc's."""
    return _sum_over_terms(game, blocs, partial(_compute_term_power, index=index))


def compute_bloc_power(game: VotingGame, units: Bools, n_members: int) -> Floats:
    """The Owen values of a bloc's members, the first of `units` [units, n]; the rest are the other blocs."""
    return _sum_over_terms(game, units, partial(_compute_term_bloc_power, n_members=n_members))


def _sum_over_terms(game: VotingGame, units: Bools | None, solve: Callable[[Ints, Ints], Floats]) -> Floats:
    """An index is linear in the game, so it is the sum over the game's terms."""
    rows = game.rows if units is None else game.rows @ units.T
    if rows.shape[1] > MAX_EXACT_VOTERS:
        raise TooLarge(
            f"too many voters: exact power takes at most {MAX_EXACT_VOTERS:,}, got {rows.shape[1]:,}"
        )
    if game.n_rules == 1:
        return solve(rows, game.terms[0][1])
    return np.asarray(
        sum(sign * solve(rows[thresholds > 0], thresholds[thresholds > 0]) for sign, thresholds in game.terms)
    )


def _compute_term_power(rows: Ints, thresholds: Ints, index: Index) -> Floats:
    """Each voter's index, [n], where a coalition needs `thresholds` [rules] of `rows` [rules, n]."""
    n, methods = rows.shape[1], list[Method]()
    if len(rows) == 1:
        # Power is the same in the game of blocking, whose quota may be smaller.
        quota = min(int(thresholds[0]), int(rows.sum() - thresholds[0]) + 1)
        rule = *single_rule.reduce_rule(rows[0], quota), (n + 1) // 2 if index == "shapley" else 1
        methods.append(
            (single_rule.estimate_recursion_cost(*rule), partial(single_rule.solve_by_recursion, *rule))
        )
        if methods[0][0] < _SELECTION_COST:
            return single_rule.solve_by_recursion(*rule, lambda _: None)
        if index == "shapley":
            cost = single_rule.estimate_deconvolution_cost(*rule) + _DECONVOLUTION_PENALTY
            methods.append((cost, partial(single_rule.solve_by_deconvolution, *rule)))
    problem = SwingProblem(
        rows, thresholds, np.ones(n, np.int64), np.array(compute_coalition_probabilities(n, index)), n
    )
    return _run_fastest(methods + _list_general_methods(problem), n)


def _compute_term_bloc_power(rows: Ints, thresholds: Ints, n_members: int) -> Floats:
    n = rows.shape[1]
    # A coalition of k other blocs and j fellow members gets the size k · (n_members + 1) + j.
    steps = np.where(np.arange(n) < n_members, 1, n_members + 1)
    probabilities = np.outer(
        compute_coalition_probabilities(n - n_members + 1), [*compute_coalition_probabilities(n_members), 0.0]
    ).ravel()
    return _run_fastest(
        _list_general_methods(SwingProblem(rows, thresholds, steps, probabilities, n_members)), n
    )


def _list_general_methods(problem: SwingProblem) -> list[Method]:
    rows, thresholds = zip(
        *map(single_rule.reduce_rule, problem.rows, problem.thresholds.tolist(), strict=True), strict=True
    )
    problem = problem._replace(rows=np.array(rows), thresholds=np.array(thresholds))
    return [
        (estimate_meet_in_middle_cost(problem), partial(solve_by_meet_in_middle, problem)),
        (estimate_counting_cost(problem), partial(solve_by_counting, problem)),
    ]


def _run_fastest(methods: list[Method], n: int) -> Floats:
    cost, run = min(methods, key=lambda method: method[0])
    if cost > MAX_VOTING_STEPS:
        raise TooLarge(
            f"the weights are too fine for exact power among {n:,} voters (any weights will do for up to "
            f"{MAX_MEET_IN_MIDDLE_VOTERS}, under one rule and a least number of members). "
            "Round the weights, or sample"
        )
    with track_progress("Counting votes") as report_progress:
        return run(report_progress)
