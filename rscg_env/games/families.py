"""Random Markov games: a family of stage games, and a family of chains between them."""

from collections.abc import Callable, Sequence

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.games.base import Game
from rscg_env.games.channel import MultipleAccessGame
from rscg_env.games.markov import MarkovGame
from rscg_env.games.voting import VotingGame
from rscg_env.limits import MAX_PLAYERS, MAX_STATES
from rscg_env.seeding import Stream, make_generator

DEFAULT_PLAYERS, DEFAULT_STATES = 20, 4


def _sample_voting_stages(rng: np.random.Generator, shape: tuple[int, int]) -> list[Game]:
    return [VotingGame(weights, "majority") for weights in rng.integers(1, 21, shape)]


def _sample_channel_stages(rng: np.random.Generator, shape: tuple[int, int]) -> list[Game]:
    return [MultipleAccessGame(snr) for snr in rng.exponential(10.0, shape)]


FAMILIES: dict[str, Callable[[np.random.Generator, tuple[int, int]], list[Game]]] = {
    "voting": _sample_voting_stages,
    "multiple-access": _sample_channel_stages,
}


# A chain's family gives the rates [states, states] of its transitions. Each row is then scaled to sum to 1.


def _sample_dense_rates(rng: np.random.Generator, n_states: int) -> Floats:
    """Any state may follow any other: each row is flat Dirichlet."""
    return rng.standard_exponential((n_states, n_states))


def _sample_ring_rates(rng: np.random.Generator, n_states: int) -> Floats:
    """A step to the left, none, or a step to the right, with probabilities from Dirichlet(4, 4, 4)."""
    rates, states = np.zeros((n_states, n_states)), np.arange(n_states)
    for offset in (-1, 0, 1):
        rates[states, (states + offset) % n_states] += rng.gamma(4.0, size=n_states)
    return rates


def _sample_sticky_rates(rng: np.random.Generator, n_states: int) -> Floats:
    """A ring whose holding times are multiplied by log-uniform factors from 1 to 10."""
    rates = _sample_ring_rates(rng, n_states)
    rates += np.diag(rates.sum(axis=1) * (10 ** rng.random(n_states) - 1))
    return rates


def _sample_one_way_rates(rng: np.random.Generator, n_states: int) -> Floats:
    """A ring cut into a path that starts at state 0. Each edge is one-way with probability 1/3."""
    rates = np.triu(np.tril(_sample_ring_rates(rng, n_states), 1), -1)
    one_way_states = 1 + np.flatnonzero(rng.random(n_states - 1) < 1 / 3)
    rates[one_way_states, one_way_states - 1] = 0.0
    return rates


CHAINS: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "dense": _sample_dense_rates,
    "ring": _sample_ring_rates,
    "sticky": _sample_sticky_rates,
    "one-way": _sample_one_way_rates,
}


def validate_chains(chain: object) -> list[str]:
    """Return the names in `chain`, which is one name or a list of names."""
    names = chain if isinstance(chain, list | tuple) and chain else [chain]
    return [checks.validate_choice("chain", name, CHAINS) for name in names]


def random_markov_game(
    family: str,
    seed: int | np.random.Generator | None = None,
    n_players: int = DEFAULT_PLAYERS,
    n_states: int = DEFAULT_STATES,
    discount: float | None = None,
    chain: str | Sequence[str] = "dense",
) -> MarkovGame:
    """Sample a Markov game with an independent stage game in each state.

    Args:
        family: The stages: "voting" or "multiple-access".
        seed: An integer, or a generator to draw from.
        n_players: The players of every stage.
        n_states: The states of the chain, which starts in state 0.
        discount: None averages the stages over time.
        chain: "dense", "ring", "sticky" or "one-way", or a list of these to pick from at random.
    """
    draw_stages, chains = FAMILIES[checks.validate_choice("family", family, FAMILIES)], validate_chains(chain)
    n_players = checks.validate_integer("n_players", n_players, 1, MAX_PLAYERS)
    n_states = checks.validate_integer("n_states", n_states, 1, MAX_STATES)
    rng = seed if isinstance(seed, np.random.Generator) else make_generator(seed, Stream.GAMES)
    stages = draw_stages(rng, (n_states, n_players))
    rates = CHAINS[chains[rng.integers(len(chains))]](
        rng, n_states
    )  # a single name consumes no random number
    return MarkovGame(stages, rates / rates.sum(axis=1, keepdims=True), discount)
