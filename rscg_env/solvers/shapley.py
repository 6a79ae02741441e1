"""The exact Shapley value and Banzhaf index."""

from functools import cache

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.compiled import summing_kernel
from rscg_env.games.base import Game
from rscg_env.games.coalitions import get_coalition_sizes
from rscg_env.games.markov import GameLike, MarkovGame, convert_to_markov, convert_to_stage
from rscg_env.games.pairs import PairGame
from rscg_env.games.voting import VotingGame
from rscg_env.solvers.voting.power import Index as Index
from rscg_env.solvers.voting.power import compute_coalition_probabilities, compute_voting_power

_COLUMN_PLAYERS = 9  # a table is read as rows of 2**9 entries, whose running totals stay in cache


def shapley(game: GameLike) -> Floats:
    """Each player's mean marginal contribution over all orders of arrival, [n].

    Raises `TooLarge` where only `shapley_intervals` can answer.
    """
    return compute_exact_index(game, "shapley")


def banzhaf(game: GameLike, normalized: bool = False) -> Floats:
    """Each player's mean marginal contribution over all coalitions, [n]; `normalized` to sum to 1."""
    raw = compute_exact_index(game, "banzhaf")
    return normalize_banzhaf(raw) if normalized else raw


def normalize_banzhaf(raw: Floats) -> Floats:
    if abs(raw.sum()) <= 1e-12 * np.abs(raw).sum():
        raise ValueError("the Banzhaf indices sum to 0, so they cannot be normalized")
    return raw / float(raw.sum())


def state_payments(game: GameLike, index: Index = "shapley") -> Floats:
    """What to pay each player at every visit to each state, [states, n].

    From any state onwards, the expected payments add up to the long-run value from that state.
    """
    checks.validate_choice("index", index, ("shapley", "banzhaf"))
    return np.array([_compute_stage_index(stage, index) for stage in convert_to_markov(game).stages])


def compute_exact_index(game: GameLike, index: Index) -> Floats:
    if not isinstance(game, MarkovGame):
        return _compute_stage_index(convert_to_stage(game), index)
    return np.asarray(
        sum(weight * _compute_stage_index(stage, index) for weight, stage in game.get_weighted_stages())
    )


def _compute_stage_index(game: Game, index: Index) -> Floats:
    if isinstance(game, VotingGame):
        return compute_voting_power(game, index)
    if isinstance(game, PairGame):
        return game.shapley_value()
    values, n = game.table(), game.n_players
    columns = min(n, _COLUMN_PLAYERS)
    member_weights, offset_weights = _compute_entry_weights(n, index)
    return _sum_weighted_marginals(
        values.reshape(-1, 1 << columns), get_coalition_sizes(n - columns), member_weights, offset_weights, n
    )


@cache
def _compute_entry_weights(n_players: int, index: Index) -> tuple[Floats, Floats]:
    """w(|S| − 1) + w(|S|) and w(|S|), each [members in the row's bits, column].

    w(k) is the probability that a player joins one given coalition of k others.
    """
    padded = np.array([0.0, *compute_coalition_probabilities(n_players, index), 0.0])
    columns = min(n_players, _COLUMN_PLAYERS)
    sizes = np.add.outer(np.arange(n_players - columns + 1), get_coalition_sizes(columns)).astype(np.int64)
    return padded[sizes] + padded[sizes + 1], padded[sizes + 1]


@summing_kernel
def _sum_weighted_marginals(
    values: Floats, row_sizes: Floats, member_weights: Floats, offset_weights: Floats, n: int
) -> Floats:
    """φᵢ = Σ_{S∋i} v(S)·member_weights(S) − Σ_S v(S)·offset_weights(S), in one pass over `values`."""
    rows, columns = values.shape
    by_row, by_column, offset = np.zeros(rows), np.zeros(columns), 0.0
    for row in range(rows):
        size, total, row_offset = int(row_sizes[row]), 0.0, 0.0
        for column in range(columns):
            term = values[row, column] * member_weights[size, column]
            by_column[column] += term
            total += term
            row_offset += values[row, column] * offset_weights[size, column]
        by_row[row] = total
        offset += row_offset
    result = np.empty(n)
    for player in range(n):
        totals, bit = (
            (by_column, 1 << player) if 1 << player < columns else (by_row, (1 << player) // columns)
        )
        total = 0.0
        for coalition in range(len(totals)):
            total += totals[coalition] if coalition & bit else 0.0
        result[player] = total - offset
    return result
