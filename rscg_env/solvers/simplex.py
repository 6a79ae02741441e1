"""A dual simplex for the linear program of every core concept.

Minimize ε subject to z(C) + ε ≥ target(C) for each coalition C, z ≥ floors, and z(B) fixed for each block B.
There are up to 2**n constraints but n + 1 variables, so a basis is small and a scan finds a violated row.

A row is a bitmask of the variables that it sums: bit 0 is ε, and bit 1 + i is player i's payoff.
"""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel

EDGE_TOLERANCE = 1e-9  # edges are ratios of small integers, whatever the game's scale
_DRIFT = 1e-11  # maximum error after pivots, relative to the largest intermediate value
_ROUNDING = 1e-15  # relative violation of a row that the rounding of its data explains
_MAX_PIVOTS = 100_000
_MAX_REFINEMENTS = 64  # each gains about 15 digits, and float64 spans 632


class Constraints(NamedTuple):
    """The coalitions of a program and their targets, [claims]."""

    coalitions: Ints
    targets: Floats


class Basis(NamedTuple):
    """A vertex, the 1 + n rows that hold there with equality, and an edge along which each row alone rises.

    The first `n_free` rows are inequalities, which may leave. Their edges are lexicographically positive, so
    each pivot raises the vertex in that order and no basis repeats. `edges[r, 0]` is row r's dual weight.
    """

    point: Floats  # [1 + n]: ε, then z
    rows: Ints  # [1 + n]
    rhs: Floats  # [1 + n]: the right-hand side of each row
    edges: Floats  # [1 + n, 1 + n]
    floors: Floats  # [n]
    parts: Floats  # [2, 1 + n]: the point in extended precision, as a coarse and a fine part
    sums: Floats  # [2, 2, 2**⌈n/2⌉]: for each part, its totals within each half of the players
    slopes: Floats  # [1 + n], scratch


@kernel
def allocate_basis(n_players: int) -> Basis:
    size = n_players + 1
    point, rhs, slopes, floors = np.empty(size), np.empty(size), np.empty(size), np.empty(n_players)
    parts, sums = np.empty((2, size)), np.empty((2, 2, 1 << size // 2))
    return Basis(point, np.empty(size, np.int64), rhs, np.empty((size, size)), floors, parts, sums, slopes)


@kernel
def initialize_basis(basis: Basis, blocks: Ints, budgets: Floats, min_epsilon: float) -> int:
    """Start at ε = `min_epsilon`, with all but each block's last member at their floors. Return `n_free`."""
    point, rows, rhs, edges, floors = basis.point, basis.rows, basis.rhs, basis.edges, basis.floors
    for edge in range(len(edges)):
        for column in range(len(edges)):
            edges[edge, column] = 0.0
    point[0], rows[0], rhs[0], edges[0, 0] = min_epsilon, 1, min_epsilon, 1.0
    n_free, fixed = 1, len(rows)
    for block in blocks:
        last, remainder = -1, budgets[block]
        for player in range(len(floors) - 1, -1, -1):
            if block >> player & 1 and last < 0:
                last = player
            elif block >> player & 1:
                point[1 + player] = rhs[n_free] = floors[player]
                rows[n_free], edges[n_free, 1 + player], edges[n_free, 1 + last] = 2 << player, 1.0, -1.0
                n_free, remainder = n_free + 1, remainder - floors[player]
        fixed -= 1
        point[1 + last] = remainder
        rows[fixed] = 2 * block
        rhs[fixed] = budgets[block]
        edges[fixed, 1 + last] = 1.0
    return n_free


@kernel
def minimize_epsilon(
    basis: Basis, n_free: int, constraints: Constraints, cutoff: float
) -> tuple[float, float]:
    """Pivot to the optimum, or until ε provably exceeds `cutoff`. Return ε and the error in `basis.parts`.

    Ordinary pivots approach the optimum. After that the point is refined before each scan of the rows, so
    that small values are not lost beside large ones.
    """
    point, rows, rhs, edges, floors, parts, sums, slopes = basis
    coalitions, targets = constraints
    is_refined: np.bool_ = np.bool_(False)  # numba compiles a callee twice for a literal
    error = 0.0
    for _ in range(_MAX_PIVOTS):
        if is_refined:
            error = _refine_point(point, rows, rhs, edges, parts, slopes)
        else:
            for column in range(len(point)):
                parts[0, column], parts[1, column] = point[column], 0.0
                error = max(error, _DRIFT * abs(point[column]))
            if point[0] > cutoff + error:
                return point[0], error
        _fill_half_sums(parts, 1 + int(is_refined), sums)
        row, row_rhs, gap = _find_most_violated(parts, floors, coalitions, targets, sums, error, is_refined)
        if not row and is_refined:
            return point[0], error
        if not row:
            is_refined = np.bool_(True)
            continue
        fill_slopes(edges, row, slopes)
        leaving = _select_leaving_edge(edges, slopes, n_free)
        if leaving >= 0:
            pivot_basis(point, edges, slopes, leaving, gap)
            rows[leaving], rhs[leaving] = row, row_rhs
        else:  # no edge reaches this floor: rounding has put its block's floors just above the budget
            for player in range(len(floors)):
                if row == 2 << player:
                    floors[player] -= 2 * gap + _ROUNDING * abs(row_rhs)
    raise ArithmeticError("the simplex did not converge")


@kernel
def _refine_point(
    point: Floats, rows: Ints, rhs: Floats, edges: Floats, parts: Floats, residuals: Floats
) -> float:
    """Iterative refinement: correct `point` until the rows hold. Fill `parts`, and return their error.

    The coarse parts are multiples of one power of two, so that any sum of them is exact.
    """
    size = len(point)
    magnitude = max_residual = 0.0
    for _ in range(_MAX_REFINEMENTS):
        magnitude = max_residual = 0.0
        for column in range(size):
            magnitude += abs(point[column])
        for column in range(size):
            parts[0, column] = (point[column] + 4 * magnitude) - 4 * magnitude
            parts[1, column] = point[column] - parts[0, column]
        for index in range(size):
            coarse = fine = 0.0
            for column in range(size):
                coefficient = rows[index] >> column & 1
                coarse, fine = coarse + coefficient * parts[0, column], fine + coefficient * parts[1, column]
            residuals[index] = (rhs[index] - coarse) - fine
            max_residual = max(max_residual, abs(residuals[index]))
        for index in range(size):
            for column in range(size):
                parts[1, column] += residuals[index] * edges[index, column]
        for column in range(size):
            point[column] = parts[0, column] + parts[1, column]
        if max_residual <= _DRIFT * magnitude:
            break
    return _DRIFT * (max_residual + _ROUNDING * magnitude)


@kernel
def compute_violation(target: float, coarse: float, fine: float, epsilon: float) -> float:
    """How far a row whose sum is `coarse` + `fine` is below `target`, less the rounding allowance."""
    return (target - coarse) - fine - _ROUNDING * abs(target - epsilon)


@kernel
def _find_most_violated(
    parts: Floats,
    floors: Floats,
    coalitions: Ints,
    targets: Floats,
    sums: Floats,
    error: float,
    is_refined: np.bool_,
) -> tuple[int, float, float]:
    """The most violated row (floors first), its `rhs` and violation; 0 if none exceeds `error`."""
    row, row_rhs, gap = 0, 0.0, error
    for player in range(len(floors)):
        violation = compute_violation(floors[player], parts[0, 1 + player], parts[1, 1 + player], 0.0)
        if violation > gap:
            row, row_rhs, gap = 2 << player, floors[player], violation
    split, epsilon = parts.shape[1] // 2, parts[0, 0]
    for index in range(0 if row else len(targets)):
        low, high = np.uint64(coalitions[index] & (1 << split) - 1), np.uint64(coalitions[index] >> split)
        coarse = sums[0, 0, low] + sums[0, 1, high]
        if is_refined:
            violation = compute_violation(targets[index], coarse, sums[1, 0, low] + sums[1, 1, high], epsilon)
        else:
            violation = targets[index] - coarse
        if violation > gap:
            row, row_rhs, gap = 2 * coalitions[index] + 1, targets[index], violation
    return row, row_rhs, gap


@kernel
def _fill_half_sums(parts: Floats, n_parts: int, sums: Floats) -> None:
    """Tabulate ε + z(C) within the first ⌈n/2⌉ players, and z(C) within the others."""
    split = parts.shape[1] // 2
    for part in range(n_parts):
        sums[part, 0, 0], sums[part, 1, 0] = parts[part, 0], 0.0
        for player in range(parts.shape[1] - 1):
            half = int(player >= split)
            bit, amount = 1 << player - half * split, parts[part, 1 + player]
            for coalition in range(bit):
                sums[part, half, np.uint64(bit + coalition)] = sums[part, half, coalition] + amount


@kernel
def fill_slopes(edges: Floats, row: int, slopes: Floats) -> None:
    """Set `slopes` [1 + n] to the derivative of `row` along each edge."""
    for edge in range(len(slopes)):
        slopes[edge] = 0.0
    for column in range(len(slopes)):
        if row >> column & 1:
            for edge in range(len(slopes)):
                slopes[edge] += edges[edge, column]


@kernel
def _select_leaving_edge(edges: Floats, slopes: Floats, n_free: int) -> int:
    """The edge that satisfies a violated row at the lexicographically least cost, or −1 if none does."""
    best_edge = -1
    for edge in range(n_free):
        if slopes[edge] <= EDGE_TOLERANCE:
            continue
        if best_edge < 0:
            best_edge = edge
            continue
        for column in range(edges.shape[1]):
            difference = edges[edge, column] * slopes[best_edge] - edges[best_edge, column] * slopes[edge]
            if abs(difference) > EDGE_TOLERANCE * slopes[edge] * slopes[best_edge]:
                best_edge = edge if difference < 0 else best_edge
                break
    return best_edge


@kernel
def pivot_basis(point: Floats, edges: Floats, slopes: Floats, leaving: int, gap: float) -> None:
    """Move along edge `leaving` until the row of these `slopes` has risen by `gap`; update the edges."""
    for column in range(len(point)):
        edges[leaving, column] /= slopes[leaving]
        point[column] += gap * edges[leaving, column]
    for edge in range(len(point)):
        if edge != leaving and slopes[edge] != 0:
            for column in range(len(point)):
                edges[edge, column] -= slopes[edge] * edges[leaving, column]
