"""Planning: the queries that a width requires, and their allocation to states."""

from rscg_env import checks
from rscg_env.arrays import Ints
from rscg_env.estimators.allocation import compute_optimal_counts
from rscg_env.estimators.methods import METHODS
from rscg_env.estimators.request import validate_width
from rscg_env.estimators.target import Target
from rscg_env.games.markov import GameLike, convert_to_markov
from rscg_env.limits import MAX_QUERIES


def queries_needed(
    game: GameLike, width: float, method: str = "dci1", confidence: float = 0.95, joint: bool = False
) -> int:
    """Return the queries per player that bring every interval within `width`, for any sampled values.

    For `anytime`, which stops as soon as it can, this is an estimate of its worst case.
    """
    markov = convert_to_markov(game)
    alpha = compute_player_alpha(confidence, joint, markov.n_players)
    planners = {
        name: entry.count_queries_for_width
        for name, entry in METHODS.items()
        if entry.count_queries_for_width
    }
    return planners[checks.validate_choice("method", method, planners)](
        Target(markov), validate_width(width), alpha
    )


def allocate_queries(game: GameLike, queries: int, player: int = 0) -> Ints:
    """Return the queries per state [states] that minimize the width of the DCI1 interval of `player`."""
    markov = convert_to_markov(game)
    shares = Target(markov).shares[:, checks.validate_integer("player", player, 0, markov.n_players - 1)]
    return compute_optimal_counts(
        shares.copy(), checks.validate_integer("queries", queries, 1, MAX_QUERIES), False
    )


def compute_player_alpha(confidence: object, joint: bool, n_players: int) -> float:
    """Return each player's error probability δ, with a Bonferroni correction if `joint`."""
    return (1 - checks.validate_real("confidence", confidence, 0, 1, "()")) / (n_players if joint else 1)
