"""Dual prices of the units, at which no team has a positive profit. Their total bounds the welfare.

The lowest such total is the value of the LP relaxation of set partitioning. Column generation finds it: solve
the LP on a few teams, enumerate the teams that profit at its prices, and repeat.
"""

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import summing_kernel
from rscg_env.solvers.teams.enumeration import Problem, enumerate_teams, sum_best_partners

# These affect how tight the bound is. Its validity rests on the enumeration alone.
_TOLERANCE = 1e-12  # in units of the largest synergy
_PIVOT_TOLERANCE = 1e-7
_MIN_PASSES, _MAX_PASSES = 3, 30
# Tuned on Gaussian synergies, with 24 players in teams of 4 and 100 in teams of 5.
_INITIAL_STEP = 0.3  # the largest decrease of a price in one pass, over the largest positive synergy
_TEAMS_PER_KIND = 20  # added in each pass


def compute_prices(problem: Problem, welfare: float, operation_budget: int) -> Floats:
    """Return prices [kinds] at which no feasible team profits, of the lowest total within the budget.

    `welfare` is that of a feasible partition. It sets the initial prices, and is a lower bound on the total.
    """
    constraints, synergies, kinds, supply = problem
    representatives = np.unique(kinds, return_index=True)[1]
    sizes = constraints.unit_sizes[representatives]
    # Half of each of a unit's largest synergies is always a valid price.
    valid_prices = sum_best_partners(synergies[representatives] / 2, constraints.max_size)[:, -1]
    prices = valid_prices + sizes * (welfare - valid_prices @ supply) / len(constraints.player_units)

    # Stabilization: each kind has a slack column, valued a little below its price. That limits the decrease
    # of a price in one pass, since extreme prices make the enumeration slow.
    teams, values = np.full((len(supply), constraints.max_size), -1), np.zeros(len(supply))
    teams[:, 0], is_converged = np.arange(len(supply)), False
    max_decrease = _INITIAL_STEP * (max(synergies.max(), 0) or 1)
    # If singletons are feasible, a bound is loose until many passes have run, so a costly pass is abandoned.
    pass_budget = operation_budget // _MIN_PASSES if constraints.min_size == 1 else operation_budget
    for _ in range(_MAX_PASSES):
        enumeration = enumerate_teams(
            problem, prices, -np.inf, _TEAMS_PER_KIND * len(supply), min(pass_budget, operation_budget)
        )
        operation_budget -= enumeration.operation_count
        if enumeration.threshold == np.inf:
            break
        profit = max(enumeration.profits[0], 0.0)
        raised_prices = prices + sizes * profit / constraints.min_size
        if raised_prices @ supply < valid_prices @ supply:
            valid_prices = raised_prices
        if (is_converged and profit <= _TOLERANCE) or valid_prices @ supply <= welfare + _TOLERANCE:
            break
        teams = np.concatenate([teams, enumeration.teams])
        values = np.concatenate(
            [values, enumeration.profits + np.append(prices, 0)[enumeration.teams].sum(axis=1)]
        )
        values[: len(supply)] = prices - max_decrease
        prices, slack_total, operation_count = _solve_master_lp(teams, values, supply, operation_budget)
        operation_budget, is_converged = operation_budget - operation_count, slack_total < 1e-3
        max_decrease *= 1 if is_converged else 2
    return np.asarray(valid_prices)


@summing_kernel
def _solve_master_lp(
    teams: Ints, values: Floats, supply: Ints, operation_budget: int
) -> tuple[Floats, float, int]:
    """Solve the LP on the columns `teams`, of which the first are the slacks, by the revised simplex method.

    Returns the dual prices, the total slack and the operation count. One call to `scipy.optimize.linprog`
    would take longer than all of `best_teams` at 24 players.
    """
    row_count = len(supply)
    basis, inverse = np.arange(row_count), np.zeros((row_count, row_count))
    amounts, prices, direction = np.zeros(row_count), np.zeros(row_count), np.zeros(row_count)
    for row in range(row_count):
        inverse[row, row] = 1.0
        amounts[row] = supply[row] + 1e-7 * np.sqrt(row + 2)  # the perturbation prevents cycling
    operation_count = 0
    while True:
        prices[:] = 0.0
        for row in range(row_count):
            for kind in range(row_count):
                prices[kind] += values[basis[row]] * inverse[row, kind]
        entering, max_profit = -1, _TOLERANCE
        for team in range(len(teams)):
            profit = values[team]
            for index in range(teams.shape[1]):
                if teams[team, index] < 0:
                    break
                profit -= prices[teams[team, index]]
            if profit > max_profit:
                entering, max_profit = team, profit
        operation_count += 2 * len(teams) + row_count * row_count // 4
        if entering < 0 or operation_count > operation_budget:
            break

        leaving, step = 0, np.inf
        for row in range(row_count):
            direction[row] = 0.0
            for kind in teams[entering]:
                if kind >= 0:
                    direction[row] += inverse[row, kind]
            if direction[row] > _PIVOT_TOLERANCE and amounts[row] < step * direction[row]:
                leaving, step = row, amounts[row] / direction[row]
        for kind in range(row_count):
            inverse[leaving, kind] /= direction[leaving]
        for row in range(row_count):
            if row != leaving and direction[row] != 0:
                amounts[row] = max(amounts[row] - step * direction[row], 0.0)
                for kind in range(row_count):
                    inverse[row, kind] -= direction[row] * inverse[leaving, kind]
        amounts[leaving], basis[leaving] = step, entering
    slack_total = 0.0
    for row in range(row_count):
        slack_total += amounts[row] * (basis[row] < row_count)
    return prices, slack_total, operation_count
