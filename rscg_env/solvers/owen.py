"""The Owen value: the Shapley value when players arrive bloc by bloc."""

from collections.abc import Iterable, Sequence

import numpy as np

from rscg_env.arrays import Bools, Floats
from rscg_env.games.base import Game
from rscg_env.games.coalitions import build_additive_table, get_coalition_sizes
from rscg_env.games.markov import GameLike, convert_to_markov
from rscg_env.games.pairs import PairGame
from rscg_env.games.table import TableGame
from rscg_env.games.voting import VotingGame, resolve_player_indices
from rscg_env.limits import MAX_TABLE_PLAYERS, TooLarge
from rscg_env.solvers.shapley import shapley
from rscg_env.solvers.voting.power import (
    compute_bloc_power,
    compute_coalition_probabilities,
    compute_voting_power,
)

_CELLS_PER_BATCH = 1 << 20


def owen(game: GameLike, blocs: Iterable[Iterable[str | int]]) -> Floats:
    """Each player's mean marginal contribution over the orders in which every bloc arrives together, [n].

    `blocs` lists the players of each bloc, by name or number. A player in none is a bloc alone. A bloc's
    values add up to its Shapley value in the game between the blocs. Raises `TooLarge` past the limits.
    """
    markov = convert_to_markov(game)
    membership = _build_bloc_membership(blocs, markov.names)
    return np.asarray(
        sum(
            weight * _compute_stage_value(stage, membership) for weight, stage in markov.get_weighted_stages()
        )
    )


def _build_bloc_membership(blocs: Iterable[Iterable[str | int]], names: Sequence[str]) -> Bools:
    """The membership matrix [blocs, n], with a singleton bloc for each player in none."""
    bloc_list = list(blocs) if np.iterable(blocs) else [blocs]
    if any(isinstance(bloc, str) or not np.iterable(bloc) for bloc in bloc_list):
        raise ValueError("blocs must be a list of lists of players, such as [[0, 1], [2, 3]]")
    labels = np.arange(len(names)) + len(bloc_list)
    for label, bloc in enumerate(bloc_list):
        for player in resolve_player_indices(bloc, names):
            if labels[player] < len(bloc_list):
                raise ValueError(f"the blocs name the player {names[player]!r} twice")
            labels[player] = label
    return np.asarray(np.unique(labels)[:, None] == labels)


def _compute_stage_value(game: Game, blocs: Bools) -> Floats:
    if isinstance(game, PairGame):  # either of a pair is as likely to come first, whatever the blocs
        return game.shapley_value()
    values, is_singleton = np.zeros(game.n_players), blocs.sum(axis=1) == 1
    if is_singleton.any():
        values[blocs[is_singleton].argmax(axis=1)] = _compute_between_blocs(game, blocs)[is_singleton]
    for index in np.flatnonzero(~is_singleton):
        players = np.flatnonzero(blocs[index])
        units = np.vstack([players[:, None] == np.arange(game.n_players), np.delete(blocs, index, axis=0)])
        values[players] = _compute_within_bloc(game, units, len(players))
    return values


def _compute_between_blocs(game: Game, blocs: Bools) -> Floats:
    if isinstance(game, VotingGame):
        return compute_voting_power(game, "shapley", blocs)
    return shapley(_build_quotient_table(game, blocs))


def _compute_within_bloc(game: Game, units: Bools, n_members: int) -> Floats:
    """The values of a bloc's members, the first of `units`; the rest of those are the other blocs."""
    if isinstance(game, VotingGame):
        return compute_bloc_power(game, units, n_members)
    n_others, table = len(units) - n_members, _build_quotient_table(game, units).reshape(-1, 1 << n_members)
    probabilities = np.array(compute_coalition_probabilities(n_others + 1))[
        get_coalition_sizes(n_others).astype(np.int64)
    ]
    return shapley(probabilities @ (table - table[:, :1]))


def _build_quotient_table(game: Game, units: Bools) -> Floats:
    """The value table [2**units] of the game whose players are the disjoint `units` [units, n]."""
    if len(units) > MAX_TABLE_PLAYERS:
        raise TooLarge(
            f"too large for the Owen value: one bloc's members and the other blocs may number at most "
            f"{MAX_TABLE_PLAYERS}, got {len(units)}"
        )
    if isinstance(game, TableGame):
        return np.asarray(game.values[build_additive_table(units @ game.amounts)])
    unit_indices, count = units.argmax(axis=0), 1 << len(units)
    batch_size = max(1, _CELLS_PER_BATCH // game.n_players)
    batches = (np.arange(first, min(first + batch_size, count)) for first in range(0, count, batch_size))
    return np.concatenate([game.evaluate(batch[:, None] >> unit_indices & 1 == 1) for batch in batches])
