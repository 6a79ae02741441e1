"""The games of Bargaining-v0: those of RSCG-v0, and random weighted majority games."""

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Bools, Floats
from rscg_env.compiled import kernel
from rscg_env.envs.repeated.game_source import GameOption, GameSource, make_game_source
from rscg_env.games.best import fill_max_welfare
from rscg_env.games.coalitions import build_additive_table
from rscg_env.games.rules import RulesLike
from rscg_env.games.table import StochasticGame

MIN_PLAYERS, MAX_PLAYERS = 2, 12  # each player observes all 2**n coalitions at every step


def make_bargaining_source(
    game: GameOption, n_players: int | None, rules: RulesLike, noise: float, quota: object, split: str
) -> GameSource:
    if n_players is not None:
        checks.validate_integer("n_players", n_players, MIN_PLAYERS, MAX_PLAYERS)
    if isinstance(game, str) and game == "majority":
        game = sample_majority_game
    source = make_game_source(game, n_players, rules, noise, quota, split)
    checks.validate_integer("the game's n_players", source.structures.n_players, MIN_PLAYERS, MAX_PLAYERS)
    return source


def sample_majority_game(rng: np.random.Generator, n_players: int) -> StochasticGame:
    """Weights are Dirichlet(2). A coalition with more than half of the weight earns 1, and any other 0."""
    weights = build_additive_table(rng.standard_gamma(2.0, n_players))
    means = (2 * weights > weights[-1]).astype(np.float64)
    return StochasticGame.from_valid_tables(means, np.zeros(len(means)))


@kernel
def compute_superadditive_cover(values: Floats, allowed: Bools) -> Floats:
    """The highest welfare that each set of players reaches by itself, [2**n].

    The set splits into `allowed` coalitions and singletons. A forbidden singleton earns 0.
    """
    feasible_values, cover = np.empty(len(values)), np.empty(len(values))
    for coalition in range(len(values)):
        is_singleton = coalition & (coalition - 1) == 0
        feasible_values[coalition] = (
            values[coalition] if allowed[coalition] else 0.0 if is_singleton else -np.inf
        )
    fill_max_welfare(feasible_values, cover)
    return cover
