"""Detection of games in which disjoint coalitions cannot all earn their values, so welfare is undefined."""

import numpy as np

from rscg_env.arrays import Floats
from rscg_env.games.channel import MultipleAccessGame
from rscg_env.games.markov import GameLike, MarkovGame, get_value_table
from rscg_env.games.voting import VotingGame


def explain_undefined_welfare(game: GameLike) -> str | None:
    """The reason why two disjoint coalitions of `game` cannot both earn their values, or None."""
    if isinstance(game, MarkovGame):
        return next(
            filter(None, (explain_undefined_welfare(stage) for _, stage in game.get_weighted_stages())), None
        )
    if isinstance(game, MultipleAccessGame) and np.count_nonzero(game.amounts) > 1:
        return "the senders share one channel, and a group's value is its rate while the others are silent"
    if isinstance(game, VotingGame):
        wins = game.table()
        if wins @ wins[::-1]:  # reversed, the table lists each coalition's complement
            return "the quota is so low that two separate groups can meet it, yet there is one vote to win"
    return None


def get_welfare_table(game: GameLike, max_players: int) -> Floats:
    """`get_value_table` for solvers that sum block values. Raises ValueError if the sum is meaningless."""
    table = get_value_table(game, max_players)
    if reason := explain_undefined_welfare(game):
        raise ValueError(
            f"disjoint coalitions cannot all earn their values, so welfare is undefined: {reason}. "
            "Share what all earn together with shapley(game), or pass game.table() to add values regardless"
        )
    return table
