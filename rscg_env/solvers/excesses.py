"""Minimizing the maximum excess over a value table: once for the least core, repeatedly for the nucleolus.

A coalition's excess is its target minus its members' payoffs. The simplex has only the constraints found so
far, and a scan of the table adds violated ones (row generation). A target of −∞ imposes no constraint.
"""

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.solvers.simplex import (
    EDGE_TOLERANCE,
    Basis,
    Constraints,
    allocate_basis,
    compute_violation,
    fill_slopes,
    initialize_basis,
    minimize_epsilon,
    pivot_basis,
)


@kernel
def minimize_max_excess(
    targets: Floats, budgets: Floats, floors: Floats, blocks: Ints, min_epsilon: float
) -> Floats:
    """[1 + n]: the least ε ≥ `min_epsilon` that bounds every non-empty coalition's excess, then the payoffs.

    Each of `blocks` divides its entry of `budgets`, and the payoffs are at least `floors` [n].
    """
    basis, n_free, constraints = _initialize_program(budgets, floors, blocks, min_epsilon)
    targets = targets.copy()
    targets[0] = -np.inf
    _minimize_over_table(basis, n_free, constraints, targets, np.bool_(False))
    return basis.point


@kernel
def compute_nucleolus(
    targets: Floats, budgets: Floats, floors: Floats, blocks: Ints, singleton_values: Floats
) -> Floats:
    """The payoffs [n] that lexicographically minimize the excesses, constrained as in `minimize_max_excess`.

    Each pass minimizes the highest excess that is not yet fixed. Payoffs that the constraints leave open, as
    between players who must be together, equalize the gains over `singleton_values` [n].
    """
    basis, n_free, constraints = _initialize_program(budgets, floors, blocks, 0.0)
    targets = targets.copy()
    max_payment = 0.0
    for floor in floors:
        max_payment -= min(floor, 0.0)
    for block in blocks:
        max_payment += abs(budgets[block])
    while n_free > 1:
        constraints, max_target = _filter_unfixed(constraints, basis.edges, n_free)
        if not len(constraints.targets):
            max_target = _find_max_unfixed_target(targets, basis.edges, n_free)
        if max_target == -np.inf:
            for player in range(len(singleton_values)):
                targets[1 << player] = singleton_values[player]
            continue
        # The simplex raises ε to its least value, so it must start strictly below that.
        basis.point[0] = basis.rhs[0] = max_target - (2 * max_payment + abs(max_target) or 1.0)
        constraints = _minimize_over_table(basis, n_free, constraints, targets, np.bool_(True))
        n_free = _restrict_to_optimal_face(basis, n_free)
    return basis.point[1:]


@kernel
def _initialize_program(
    budgets: Floats, floors: Floats, blocks: Ints, min_epsilon: float
) -> tuple[Basis, int, Constraints]:
    basis = allocate_basis(len(floors))
    for player in range(len(floors)):
        basis.floors[player] = floors[player]
    return (
        basis,
        initialize_basis(basis, blocks, budgets, min_epsilon),
        Constraints(np.empty(0, np.int64), np.empty(0)),
    )


@kernel
def _minimize_over_table(
    basis: Basis, n_free: int, constraints: Constraints, targets: Floats, skip_fixed: np.bool_
) -> Constraints:
    """Minimize ε over all of `targets`, and return the generated constraints.

    With `skip_fixed`, a coalition whose payoff is fixed is ignored, and its target is set to −∞.
    """
    sums, width = basis.sums, basis.sums.shape[2]
    while True:
        error, old_count = minimize_epsilon(basis, n_free, constraints, np.inf)[1], len(constraints.targets)
        epsilon, size = basis.parts[0, 0], old_count + len(targets) // width
        coalitions, new_targets, count = np.empty(size, np.int64), np.empty(size), old_count
        for index in range(old_count):
            coalitions[index], new_targets[index] = constraints.coalitions[index], constraints.targets[index]
        for high in range(len(targets) // width):  # add the most violated row of each chunk
            chunk = targets[high * width : (high + 1) * width]
            coarse = sums[0, 1, high]
            fine = sums[1, 1, high]
            violated_count = 0
            for low in range(width):  # only counting, which vectorises
                violated_count += (
                    compute_violation(chunk[low], sums[0, 0, low] + coarse, sums[1, 0, low] + fine, epsilon)
                    > error
                )
            worst, gap = -1, error
            for low in range(width if violated_count else 0):
                violation = compute_violation(
                    chunk[low], sums[0, 0, low] + coarse, sums[1, 0, low] + fine, epsilon
                )
                if violation > gap and skip_fixed and _is_fixed(high * width + low, basis.edges, n_free):
                    chunk[low] = -np.inf
                elif violation > gap:
                    worst, gap = low, violation
            if worst >= 0:
                coalitions[count], new_targets[count], count = high * width + worst, chunk[worst], count + 1
        if count == old_count:
            for column in range(len(basis.point)):  # a payoff of 0 must not be returned as 1e-33
                if abs(basis.point[column]) <= error:
                    basis.point[column] = 0.0
            return constraints
        constraints = Constraints(coalitions[:count], new_targets[:count])


@kernel
def _is_fixed(coalition: int, edges: Floats, n_free: int) -> bool:
    """Whether the coalition's payoff is constant on the face that the free edges span."""
    for edge in range(n_free):
        slope = 0.0
        for player in range(len(edges) - 1):
            slope += edges[edge, 1 + player] * (coalition >> player & 1)
        if abs(slope) > EDGE_TOLERANCE:
            return False
    return True


@kernel
def _filter_unfixed(constraints: Constraints, edges: Floats, n_free: int) -> tuple[Constraints, float]:
    """Remove fixed coalitions in place. Return the remaining constraints and their highest target."""
    coalitions, targets = constraints
    count, max_target = 0, -np.inf
    for index in range(len(targets)):
        if not _is_fixed(coalitions[index], edges, n_free):
            coalitions[count], targets[count] = coalitions[index], targets[index]
            count, max_target = count + 1, max(max_target, targets[index])
    return Constraints(coalitions[:count], targets[:count]), max_target


@kernel
def _find_max_unfixed_target(targets: Floats, edges: Floats, n_free: int) -> float:
    max_target = -np.inf
    for coalition in range(len(targets) - 1, 0, -1):
        if targets[coalition] > max_target and not _is_fixed(coalition, edges, n_free):
            max_target = targets[coalition]
    return max_target


@kernel
def _restrict_to_optimal_face(basis: Basis, n_free: int) -> int:
    """Restrict the basis to the points of least ε, and free ε again as row 0. Return the new `n_free`.

    A row of positive dual weight is tight at every optimum, so it becomes an equality. The other rows stay
    as bounds at this ε, which are valid since ε only falls.
    """
    point, rows, rhs, edges, _, parts, _, slopes = basis
    fill_slopes(edges, np.int64(1), slopes)  # type: ignore[arg-type]
    max_dual_row = n_free - 1
    for index in range(n_free - 1, -1, -1):
        if slopes[index] >= slopes[max_dual_row]:
            max_dual_row = index
        if rows[index] & 1:
            rows[index], rhs[index] = rows[index] - 1, (rhs[index] - parts[0, 0]) - parts[1, 0]
    # Without ε the tight rows are dependent, so the bound on ε replaces one.
    pivot_basis(point, edges, slopes, max_dual_row, 0.0)
    rows[max_dual_row], slopes[max_dual_row] = 1, 0.0
    for column in range(len(edges)):
        edges[column, 0] = edges[max_dual_row, column] = 0.0
    edges[max_dual_row, 0] = 1.0
    _swap_rows(basis, np.int64(0), max_dual_row)
    new_n_free = np.int64(1)
    for index in range(1, n_free):
        if slopes[index] <= EDGE_TOLERANCE:
            _swap_rows(basis, new_n_free, index)
            new_n_free += 1
    if new_n_free >= n_free:
        raise ArithmeticError("the nucleolus did not converge")
    return int(new_n_free)


@kernel
def _swap_rows(basis: Basis, first: int | np.int64, second: int | np.int64) -> None:
    rows, rhs, edges, slopes = basis.rows, basis.rhs, basis.edges, basis.slopes
    rows[first], rows[second] = rows[second], rows[first]
    rhs[first], rhs[second] = rhs[second], rhs[first]
    slopes[first], slopes[second] = slopes[second], slopes[first]
    for column in range(len(edges)):
        edges[first, column], edges[second, column] = edges[second, column], edges[first, column]
