"""The options `game`, `rules`, `noise` and `split`: each episode's game, and the allowed structures."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.envs.game_option import call_game_factory, get_fixed_game, has_player_names, resolve_game_option
from rscg_env.games.applications import APPLICATIONS
from rscg_env.games.base import Game
from rscg_env.games.distributions import GAME_NAMES, sample_game, validate_game_name, validate_noise
from rscg_env.games.rules import Rules, RulesLike, convert_to_rules
from rscg_env.games.structures import Structures
from rscg_env.games.table import StochasticGame, TableGame
from rscg_env.limits import MAX_STRUCTURE_PLAYERS

DEFAULT_PLAYERS = 5
type GameFactory = Callable[[np.random.Generator, int], StochasticGame]
type GameOption = str | os.PathLike[str] | Sequence[str] | Sequence[float] | Floats | Game | GameFactory


class GameSource(NamedTuple):
    sample: Callable[[np.random.Generator], StochasticGame]  # picklable
    structures: Structures
    distributions: tuple[str, ...] = ()  # the names that the games are sampled from, if they are built in


def make_game_source(
    game: GameOption, n_players: int | None, rules: RulesLike, noise: float, quota: object, split: str
) -> GameSource:
    if n_players is not None:
        n_players = checks.validate_integer("n_players", n_players, 1, MAX_STRUCTURE_PLAYERS)
    resolved, noise = resolve_game_option(game, quota, GAME_NAMES), validate_noise(noise)
    n = n_players or DEFAULT_PLAYERS
    names = (resolved,) if isinstance(resolved, str) else resolved
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        for name in names or [""]:
            validate_game_name(name, n, ", a file's path, or module:name")
        sample = partial(sample_game, tuple(names), n_players=n, noise=noise, split=split)
        return GameSource(sample, Structures(n, _add_default_sizes(rules, names)), tuple(names))
    if callable(resolved):
        sample = partial(_sample_from_factory, resolved, n, noise)
        # Only a sampled game can resolve the player names in the rules.
        player_names = sample(None, np.random.default_rng(0)).names if has_player_names(rules) else None
        return GameSource(partial(sample, player_names), Structures(n, rules, player_names))
    fixed_game = _convert_to_stochastic(resolved).scale_noise(noise)
    if n_players not in (None, fixed_game.n_players):
        raise ValueError(f"n_players is {n_players} but the game has {fixed_game.n_players} players")
    structures = Structures(fixed_game.n_players, rules, fixed_game.names)
    return GameSource(partial(get_fixed_game, fixed_game), structures)


def _add_default_sizes(rules: RulesLike, names: Sequence[str]) -> Rules:
    """`rules` with the `max_group_size` of the applications in `names`, unless `rules` set sizes."""
    rules = convert_to_rules(rules)
    limits = [APPLICATIONS[name].max_group_size for name in names if name in APPLICATIONS]
    max_size = min(filter(None, limits), default=None)
    if max_size is None or rules.sizes is not None:
        return rules
    return Rules(sizes=(1, max_size), **rules.to_dict())


def _convert_to_stochastic(game: object) -> StochasticGame:
    """A deterministic game or a value table becomes a `StochasticGame` with stds of 0."""
    if isinstance(game, StochasticGame):
        return game
    if not isinstance(game, Game | np.ndarray | list | tuple):
        raise ValueError(
            f"game must be a distribution's name, a one-state game, a path or a callable: {game!r}"
        )
    deterministic_game = game if isinstance(game, Game) else TableGame(game)
    values = deterministic_game.table(MAX_STRUCTURE_PLAYERS)
    return StochasticGame(values, np.zeros(len(values)), names=deterministic_game.names)


def _sample_from_factory(
    factory: GameFactory,
    n_players: int,
    noise: float,
    names: tuple[str, ...] | None,
    rng: np.random.Generator,
) -> StochasticGame:
    return call_game_factory(factory, StochasticGame, n_players, names, rng).scale_noise(noise)
