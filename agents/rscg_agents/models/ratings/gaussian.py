"""The Gaussian posterior of a design's coefficients, as a linear system that is solved iteratively.

Its precision is Dᵀ D + Xᵀ W X, where D maps coefficients to standardised innovations, X is the design matrix
and W holds the matches' precisions. It is never formed, so the cost is linear in the matches and players.
Arrays are [coefficients, columns]: many right-hand sides are solved together, so that they vectorise.
"""

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpttrf

from rscg_agents.models.ratings.design import Design, Group, Indices
from rscg_env.arrays import Floats
from rscg_env.compiled import summing_kernel

_MAX_ITERATIONS = 500
_TYPICAL_CONDITION = 100.0  # a skill's precision from the matches over that from the prior


class GaussianPosterior:
    """Given each group's prior std, `scales` [groups], and each match's `precisions` [matches]."""

    def __init__(self, design: Design, scales: Floats, precisions: Floats) -> None:
        self._matrix, self._precisions = design.matrix, precisions
        self._stds, self._links = (
            scales[design.groups] * design.multipliers,
            design.is_chained.astype(np.float64),
        )
        subdiagonal = sparse.diags_array((self._links / self._stds)[1:], offsets=-1)
        self.standardizer = sparse.csr_array(sparse.diags_array(1 / self._stds) - subdiagonal)  # D
        self._prior = sparse.csr_array(self.standardizer.T @ self.standardizer)
        # The preconditioner keeps the tridiagonal prior and the diagonal of Xᵀ W X.
        matrix = design.matrix
        squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
        information = precisions @ squares
        diagonal = self._prior.diagonal() + information
        # With precise data, directions that only the prior determines are a smaller part of the residual.
        mean_information = information[design.groups <= Group.DRIFT].sum() / len(design.latest_skills)
        condition = mean_information * scales[Group.SKILL] ** 2
        self._tolerance_factor = _TYPICAL_CONDITION / max(condition, _TYPICAL_CONDITION)
        self._pivots, self._subdiagonal, _ = dpttrf(diagonal, self._prior.diagonal(1))

    def accumulate_innovations(self, innovations: Floats) -> Floats:
        """D⁻¹ · `innovations`: the coefficients that have these standardised innovations."""
        coefficients = self._stds[:, None] * innovations
        _solve_lower_bidiagonal(-self._links[1:], coefficients)
        return coefficients

    def apply_likelihood(self, columns: Floats) -> Floats:
        """Xᵀ W X · `columns`."""
        matrix, output = self._matrix, np.zeros_like(columns)
        if columns.shape[1] == 1:  # SciPy is 3 times as fast for one column, and slower for many
            return np.asarray(matrix.T @ (self._precisions[:, None] * (matrix @ columns)))
        _add_gram_product(matrix.indptr, matrix.indices, matrix.data, self._precisions, columns, output)
        return output

    def sample_gradients(self, count: int, rng: np.random.Generator) -> Floats:
        """`count` right-hand sides whose solutions are zero-mean samples with the posterior's covariance."""
        match_count, coefficient_count = self._matrix.shape
        noise = rng.standard_normal((match_count, count))
        noise *= np.sqrt(self._precisions)[:, None]
        prior_noise = rng.standard_normal((coefficient_count, count))
        return np.asarray(self._matrix.T @ noise + self.standardizer.T @ prior_noise)

    def solve(self, gradients: Floats, tolerance: float, start: Floats | None = None) -> Floats:
        """Precision⁻¹ · `gradients`, by preconditioned conjugate gradients from `start`, by default 0.

        Stops when each residual is `tolerance` times its right-hand side, in the preconditioner's norm.
        """
        solution = np.zeros_like(gradients) if start is None else start.copy()
        residual = gradients - self._apply_precision(solution)
        limits = _compute_dot_products(gradients, self._apply_preconditioner(gradients))
        limits *= self._tolerance_factor * tolerance**2
        direction = self._apply_preconditioner(residual)
        norms = _compute_dot_products(residual, direction)
        for _ in range(_MAX_ITERATIONS):
            if not (is_active := norms > limits).any():
                break
            product = self._apply_precision(direction)
            steps = np.divide(
                norms, _compute_dot_products(direction, product), np.zeros_like(norms), where=is_active
            )
            solution += steps * direction
            residual -= steps * product
            preconditioned = self._apply_preconditioner(residual)
            previous_norms, norms = norms, _compute_dot_products(residual, preconditioned)
            direction *= np.divide(norms, previous_norms, np.zeros_like(norms), where=is_active)
            direction += preconditioned
        return solution

    def _apply_precision(self, columns: Floats) -> Floats:
        return np.asarray(self.apply_likelihood(columns) + self._prior @ columns)

    def _apply_preconditioner(self, columns: Floats) -> Floats:
        solution = columns.copy()
        _solve_lower_bidiagonal(self._subdiagonal, solution)
        _solve_upper_bidiagonal(self._subdiagonal, self._pivots, solution)
        return solution


def _compute_dot_products(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", first, second))


@summing_kernel
def _add_gram_product(
    starts: Indices, indices: Indices, values: Floats, precisions: Floats, columns: Floats, output: Floats
) -> None:
    """Add Xᵀ W X · `columns` to `output`, in one pass over the CSR arrays of X.

    Indices are cast to unsigned integers, which need no check for negative values.
    """
    leads = np.empty(columns.shape[1])
    for match in range(len(precisions)):
        start, end = np.uint64(starts[match]), np.uint64(starts[match + 1])
        leads[:] = 0.0
        for entry in range(start, end):
            index, value = np.uint64(indices[entry]), values[entry]
            for column in range(len(leads)):
                leads[column] += value * columns[index, column]
        for entry in range(start, end):
            index, factor = np.uint64(indices[entry]), values[entry] * precisions[match]
            for column in range(len(leads)):
                output[index, column] += factor * leads[column]


@summing_kernel
def _solve_lower_bidiagonal(subdiagonal: Floats, columns: Floats) -> None:
    """Overwrite `columns` with L⁻¹ · `columns`, where L is unit lower bidiagonal."""
    for row in range(1, len(columns)):
        for column in range(columns.shape[1]):
            columns[row, column] -= subdiagonal[row - 1] * columns[row - 1, column]


@summing_kernel
def _solve_upper_bidiagonal(subdiagonal: Floats, pivots: Floats, columns: Floats) -> None:
    """Overwrite `columns` with (diag(`pivots`) Lᵀ)⁻¹ · `columns`."""
    for column in range(columns.shape[1]):
        columns[-1, column] /= pivots[-1]
    for row in range(len(columns) - 2, -1, -1):
        inverse, factor = 1 / pivots[row], subdiagonal[row]
        for column in range(columns.shape[1]):
            columns[row, column] = inverse * columns[row, column] - factor * columns[row + 1, column]
