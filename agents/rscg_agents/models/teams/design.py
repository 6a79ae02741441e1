"""The sparse design matrix of teams. Its columns, the *effects*, are the n skills and then the pairs."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.base import make_read_only
from rscg_env.games.pairs import build_pair_matrix

Indices = NDArray[np.uint32]  # unsigned, so that kernels need not check for negative indices


class Design(NamedTuple):
    """One row for each distinct team. Payoffs are standardized, so the priors are scale-free."""

    starts: Ints  # [rows + 1]: where each row begins in `effects`
    effects: Indices  # each row's members, then its pairs
    sizes: Ints  # [rows]
    weights: Floats  # [rows]: the number of payoffs of each team
    targets: Floats  # [rows]: (the mean payoff - size × offset) / unit
    sum_of_squares: float  # of the payoffs about their teams' means, over unit²
    offset: float  # the mean payoff of a member
    unit: float


def build_design(members: Bools, weights: Floats, means: Floats, sum_of_squares: float) -> Design:
    """Build the design of distinct teams `members` [rows, n], with mean payoffs `means` [rows]."""
    starts, effects, sizes = _build_sparse_rows(members, get_effect_indices(members.shape[1]))
    offset = float(weights @ means / (weights @ sizes))
    centred = means - sizes * offset
    std = float(np.sqrt((weights @ centred**2 + sum_of_squares) / weights.sum()))
    # If all payoffs are equal, their magnitude is the only available scale.
    unit = std if std > 1e-9 * abs(offset) else abs(offset) or 1.0
    return Design(starts, effects, sizes, weights, centred / unit, sum_of_squares / unit**2, offset, unit)


@cache
def get_effect_indices(n_players: int) -> Ints:
    """Return the index of each pair's effect, [n, n]. The diagonal holds the indices of the skills."""
    pairs = build_pair_matrix(np.arange(n_players, n_players * (n_players + 1) // 2), n_players)
    return make_read_only(pairs.astype(np.int64) + np.diag(np.arange(n_players)))


@kernel
def _build_sparse_rows(members: Bools, effect_indices: Ints) -> tuple[Ints, Indices, Ints]:
    rows, n_players = members.shape
    starts, sizes = np.zeros(rows + 1, np.int64), np.zeros(rows, np.int64)
    for row in range(rows):
        size = 0
        for player in range(n_players):
            size += members[row, player]
        sizes[row], starts[row + 1] = size, starts[row] + size * (size + 1) // 2
    effects = np.empty(starts[rows] + 1, np.uint32)
    for row in range(rows):
        start = end = starts[row]
        for player in range(n_players):
            effects[end] = player  # overwritten unless `end` advances, which avoids a branch
            end += members[row, player]
        for index in range(sizes[row]):
            for other_index in range(index):
                effects[end] = effect_indices[effects[start + other_index], effects[start + index]]
                end += 1
    return starts, effects[:-1], sizes
