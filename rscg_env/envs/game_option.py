"""Resolution of an env's `game` option when it is a string, a path or a callable."""

import os
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from rscg_env import checks
from rscg_env.games.base import Game
from rscg_env.games.rules import RulesLike, convert_to_rules
from rscg_env.paths import expand_user_path
lazy from rscg_env.io import load_game


def resolve_game_option(game: object, quota: Any, built_in: Container[str]) -> Any:
    """Import a `module:name` reference or load a game file. Other values of `game` are returned unchanged."""
    path = None
    if isinstance(game, os.PathLike):
        path = expand_user_path(game)
    elif isinstance(game, str) and game not in built_in:
        if checks.is_reference(game) and not expand_user_path(game).exists():
            game = checks.import_callable(game)
        elif expand_user_path(game).suffix or expand_user_path(game).is_file():
            path = expand_user_path(game)
    if path is not None:
        return load_game(path, quota=quota)
    if quota is not None:
        raise ValueError("quota applies only when game is the path of a voting body")
    return game


def has_player_names(rules: RulesLike) -> bool:
    """Whether `rules` refer to any player by name."""
    parsed_rules = convert_to_rules(rules)
    groups = (*parsed_rules.apart, *parsed_rules.together, *(parsed_rules.graph or ()))
    return any(isinstance(player, str) for group in groups for player in group)


def call_game_factory[GameT: Game](
    factory: Callable[[np.random.Generator, int], object],
    game_class: type[GameT],
    n_players: int,
    names: tuple[str, ...] | None,
    rng: np.random.Generator,
) -> GameT:
    """Call a user's `factory` and validate its game. `names` are those that resolved the rules, if any."""
    game = factory(rng, n_players)
    if not isinstance(game, game_class) or game.n_players != n_players:
        raise ValueError(
            f"the game callable must return a {game_class.__name__} of {n_players} players, got {game!r}"
        )
    if names not in (None, game.names):
        raise ValueError(f"the rules name players, so every game must list {names}, but one has {game.names}")
    return game


def get_fixed_game[GameT](game: GameT, rng: np.random.Generator) -> GameT:
    """Ignore `rng` and return `game`. Unlike a lambda, a `partial` of this function can be pickled."""
    return game
