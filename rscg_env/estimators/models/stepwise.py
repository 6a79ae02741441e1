"""Stepwise selection of a regression's columns, by the sweep operator."""

import numpy as np
from scipy.linalg import blas

from rscg_env.arrays import Floats, Ints

_COLLINEAR = 1e-6  # a column is skipped if the selected ones explain all but this fraction of it
_ROUNDING = 1e-14


def select_columns(columns: Floats, selected: Ints, costs: Floats, max_columns: int) -> tuple[Ints, Floats]:
    """Regress the last of `columns` on the others, adding and removing columns, starting from `selected`.

    Returns up to `max_columns` indices and their slopes. A column is included if it lowers the residual sum
    of squares by its `costs` times the residual variance. scikit-learn's matching pursuit never removes one.
    """
    table = np.asfortranarray(columns.T @ columns)
    squares, is_selected = table.diagonal().copy(), np.isin(np.arange(len(costs)), selected)
    # The second term excludes columns that hold only rounding error.
    min_pivots = _COLLINEAR * squares[:-1] + _ROUNDING * squares[:-1].max()
    _sweep_columns(table, selected)
    for _ in range(2 * max_columns):
        variance = max(table[-1, -1] / (len(columns) - is_selected.sum()), _ROUNDING * squares[-1])
        pivots = table.diagonal()[:-1]
        usable = is_selected | (pivots > min_pivots)
        gain = np.divide(table[:-1, -1] ** 2, np.abs(pivots) * costs, np.zeros(len(costs)), where=usable)
        column = np.where(is_selected, gain, np.inf).argmin()
        if not is_selected[column] or gain[column] > 0.9 * variance:  # the margin prevents cycling
            column = np.where(is_selected, 0, gain).argmax()
            if is_selected[column] or gain[column] <= variance or is_selected.sum() >= max_columns:
                break
        table = _sweep_column(table, int(column))
        is_selected[column] = not is_selected[column]
    return np.flatnonzero(is_selected), table[:-1, -1][is_selected]


def _sweep_column(table: Floats, column: int) -> Floats:
    """Add `column` to the regression or remove it. The last column then holds the selected slopes."""
    old = table[:, column].copy()
    table = blas.dger(-1 / old[column], old, old, a=table, overwrite_a=True)
    table[column] = table[:, column] = old / abs(old[column])
    table[column, column] = -1 / old[column]
    return table


def _sweep_columns(table: Floats, columns: Ints) -> None:
    """`_sweep_column` for many columns at once."""
    block = np.ix_(columns, columns)
    inverse = np.linalg.inv(table[block])
    slopes = inverse @ table[columns]
    table -= table[:, columns] @ slopes
    table[columns], table[:, columns], table[block] = slopes, slopes.T, -inverse
