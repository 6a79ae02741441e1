"""Resolve the options `game`, `rules` and `noise` to a game sampler and a `TeamSearch`."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np

from rscg_env import checks
from rscg_env.envs.game_option import call_game_factory, get_fixed_game, has_player_names, resolve_game_option
from rscg_env.games.pairs import PAIR_FAMILIES, PairGame
from rscg_env.games.rules import RulesLike
from rscg_env.limits import MAX_PAYOFF, MAX_TEAM_PLAYERS
from rscg_env.solvers.teams.search import TeamSearch

_DEFAULT_PLAYERS = 24
type GameFactory = Callable[[np.random.Generator, int], PairGame]
type GameOption = str | os.PathLike[str] | PairGame | GameFactory


def make_game_source(
    game: GameOption, n_players: int | None, rules: RulesLike, noise: float | None
) -> tuple[Callable[[np.random.Generator], PairGame], TeamSearch]:
    """Return a picklable function that samples an episode's game, and the search under `rules`."""
    if n_players is not None:
        n_players = checks.validate_integer("n_players", n_players, 1, MAX_TEAM_PLAYERS)
    game = resolve_game_option(game, None, PAIR_FAMILIES)
    if isinstance(game, str):
        game = PAIR_FAMILIES[
            checks.validate_choice("game", game, PAIR_FAMILIES, ", a file's path, or module:name")
        ]
    if isinstance(game, PairGame):
        if n_players not in (None, game.n_players):
            raise ValueError(f"n_players is {n_players} but the game has {game.n_players} players")
        fixed_game = _prepare_game(game, noise)
        return partial(get_fixed_game, fixed_game), TeamSearch(fixed_game.n_players, rules, fixed_game.names)
    if not callable(game):
        raise ValueError(
            f"game must be {', '.join(PAIR_FAMILIES)}, a PairGame, its file or a callable, got {game!r}. "
            "RSCG-v0 plays the other kinds of game"
        )
    # Player names in `rules` can only be resolved against a game from the factory.
    n_players = n_players or _DEFAULT_PLAYERS
    names = None
    if has_player_names(rules):
        names = _sample_game(game, n_players, noise, None, np.random.default_rng(0)).names
    return partial(_sample_game, game, n_players, noise, names), TeamSearch(n_players, rules, names)


def _prepare_game(game: PairGame, noise: float | None) -> PairGame:
    if np.abs(game.skills).sum() + np.abs(game.synergies).sum() > MAX_PAYOFF:
        raise ValueError(f"skills and synergies must total within ±{MAX_PAYOFF:g}: observations are float32")
    return game if noise is None else PairGame(game.skills, game.synergies, noise, game.names)


def _sample_game(
    factory: GameFactory,
    n_players: int,
    noise: float | None,
    names: tuple[str, ...] | None,
    rng: np.random.Generator,
) -> PairGame:
    return _prepare_game(call_game_factory(factory, PairGame, n_players, names, rng), noise)
