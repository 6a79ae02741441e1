"""The options `game` and `chain`: the source of each episode's Markov game."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.envs.game_option import get_fixed_game, resolve_game_option
from rscg_env.estimators.target import Target
from rscg_env.games.base import Game
from rscg_env.games.families import (
    DEFAULT_PLAYERS,
    DEFAULT_STATES,
    FAMILIES,
    random_markov_game,
    validate_chains,
)
from rscg_env.games.markov import MarkovGame, convert_to_markov
from rscg_env.limits import MAX_PLAYERS, MAX_STATES

GameFactory = Callable[[np.random.Generator, int, int, float | None], MarkovGame]
GameOption = str | os.PathLike[str] | Sequence[float] | Floats | Game | MarkovGame | GameFactory


class GameSource(NamedTuple):
    sample_target: Callable[[np.random.Generator], Target]  # picklable
    n_players: int
    n_states: int


def make_game_source(
    game: GameOption,
    n_players: int | None,
    n_states: int | None,
    discount: float | None,
    quota: object,
    chain: str | Sequence[str] | None = None,
) -> GameSource:
    resolved = resolve_game_option(game, quota, FAMILIES)
    if isinstance(resolved, str):
        family = checks.validate_choice("family", resolved, FAMILIES, ", a file's path, or module:name")
        resolved = partial(
            random_markov_game, family, chain=validate_chains("dense" if chain is None else chain)
        )
    elif chain is not None:
        raise ValueError(f"chain is {chain!r} but the game has its own transitions: pass chain=None")
    if callable(resolved):
        n_players = checks.validate_integer(
            "n_players", DEFAULT_PLAYERS if n_players is None else n_players, 1, MAX_PLAYERS
        )
        n_states = checks.validate_integer(
            "n_states", DEFAULT_STATES if n_states is None else n_states, 1, MAX_STATES
        )
        discount = None if discount is None else checks.validate_real("discount", discount, 0, 1, "[)")
        return GameSource(
            partial(_sample_target, resolved, n_players, n_states, discount), n_players, n_states
        )
    fixed = convert_to_markov(resolved)
    for name, given in (("n_players", n_players), ("n_states", n_states), ("discount", discount)):
        if given not in (None, getattr(fixed, name)):
            raise ValueError(f"{name} is {given} but the game has its own, {getattr(fixed, name)}")
    return GameSource(partial(get_fixed_game, Target(fixed)), fixed.n_players, fixed.n_states)


def _sample_target(
    factory: Callable[..., object],
    n_players: int,
    n_states: int,
    discount: float | None,
    rng: np.random.Generator,
) -> Target:
    game = factory(rng, n_players, n_states, discount)
    if not isinstance(game, MarkovGame) or (game.n_players, game.n_states) != (n_players, n_states):
        raise ValueError(
            f"the game callable must return a MarkovGame of {n_players} players in {n_states} states, "
            f"got {game!r}"
        )
    return Target(game)
