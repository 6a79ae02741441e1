"""Random stochastic games. A distribution samples the table of means; all share one noise model."""

from collections.abc import Callable

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.games.applications import APPLICATIONS
from rscg_env.games.applications.base import SPLITS
from rscg_env.games.coalitions import (
    count_table_players,
    get_coalition_sizes,
    reduce_over_members,
    sum_over_subsets,
)
from rscg_env.games.table import StochasticGame
from rscg_env.limits import MAX_STRUCTURE_PLAYERS

MAX_NOISE = 1e6


def _sample_normal(rng: np.random.Generator, sizes: Floats) -> Floats:
    return sizes * rng.normal(1.0, 0.1, len(sizes))


def _sample_uniform(rng: np.random.Generator, sizes: Floats) -> Floats:
    return sizes * rng.random(len(sizes))


def _sample_ndcs(rng: np.random.Generator, sizes: Floats) -> Floats:
    return sizes + np.sqrt(sizes) * rng.standard_normal(len(sizes))


def _sample_exponential(rng: np.random.Generator, sizes: Floats) -> Floats:
    return sizes * rng.standard_exponential(len(sizes))


def _sample_beta(rng: np.random.Generator, sizes: Floats) -> Floats:
    return sizes * rng.beta(0.5, 0.5, len(sizes))


def _sample_gamma(rng: np.random.Generator, sizes: Floats) -> Floats:
    return sizes * rng.gamma(2.0, 2.0, len(sizes))


def _sample_synergy(rng: np.random.Generator, sizes: Floats) -> Floats:
    """A skill U(0.5, 1.5) per player plus a term N(0, 0.5) per pair."""
    means = np.zeros(len(sizes))
    players, pairs = np.flatnonzero(sizes == 1), np.flatnonzero(sizes == 2)
    means[players] = rng.uniform(0.5, 1.5, len(players))
    means[pairs] = rng.normal(0.0, 0.5, len(pairs))
    sum_over_subsets(means)
    return means


def _sample_categories(rng: np.random.Generator, n_players: int) -> Floats:
    """A uniform category out of three for each player, one-hot encoded as [3, n]."""
    return np.eye(3)[:, rng.integers(3, size=n_players)]


def _sample_roles(rng: np.random.Generator, sizes: Floats) -> Floats:
    """The best skill in each role present, summed, times 1, 1.3 or 2 for one, two or three roles."""
    n_players = count_table_players(len(sizes))
    best_skills = reduce_over_members(
        np.maximum, _sample_categories(rng, n_players) * rng.uniform(0.5, 1.5, n_players)
    )
    factors = np.array([0.0, 1.0, 1.3, 2.0])[(best_skills > 0).sum(axis=0)]
    means: Floats = best_skills.sum(axis=0) * factors
    return means


def _sample_tasks(rng: np.random.Generator, sizes: Floats) -> Floats:
    """0.3 per member, plus the highest reward among five tasks whose skills the members jointly have."""
    n_skills, n_tasks = 6, 5
    bits = 1 << np.arange(n_skills)  # a set of skills is a bitmask
    skills = (rng.random((count_table_players(len(sizes)), n_skills)) < 0.3) @ bits
    required_counts = rng.integers(2, 5, n_tasks)
    requirements = (rng.random((n_tasks, n_skills)).argsort() < required_counts[:, None]) @ bits
    rewards = required_counts * rng.uniform(0.5, 2.0, n_tasks)
    is_feasible = np.arange(1 << n_skills)[:, None] & requirements == requirements
    best_rewards = (is_feasible * rewards).max(axis=1)
    means: Floats = 0.3 * sizes + best_rewards[reduce_over_members(np.bitwise_or, skills)]
    return means


def _sample_factions(rng: np.random.Generator, sizes: Floats) -> Floats:
    """1 per member, plus 0.5 for each pair within a faction, minus 0.5 for each pair across."""
    member_counts = reduce_over_members(np.add, _sample_categories(rng, count_table_players(len(sizes))))
    within = _count_pairs(member_counts).sum(axis=0)
    across = _count_pairs(sizes) - within
    means: Floats = sizes + 0.5 * (within - across)
    return means


def _count_pairs(member_counts: Floats) -> Floats:
    return member_counts * (member_counts - 1) / 2


def _sample_weakest_link(rng: np.random.Generator, sizes: Floats) -> Floats:
    """The size to the power 1.3, times the lowest skill."""
    skills = rng.uniform(0.2, 1.8, count_table_players(len(sizes)))
    means: Floats = sizes**1.3 * reduce_over_members(np.minimum, skills, empty=skills.max())
    return means


def _sample_energy(rng: np.random.Generator, sizes: Floats) -> Floats:
    """0.5 per member, plus half of the load that cancels out in each of three periods, minus 0.3 per pair."""
    loads = rng.standard_normal((3, count_table_players(len(sizes))))
    gross = reduce_over_members(np.add, np.abs(loads).sum(axis=0))
    net = np.abs(reduce_over_members(np.add, loads)).sum(axis=0)
    means: Floats = 0.5 * sizes + 0.5 * (gross - net) - 0.3 * _count_pairs(sizes)
    return means


DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, Floats], Floats]] = {
    "normal": _sample_normal,
    "uniform": _sample_uniform,
    "ndcs": _sample_ndcs,
    "exponential": _sample_exponential,
    "beta": _sample_beta,
    "gamma": _sample_gamma,
    "synergy": _sample_synergy,
    "roles": _sample_roles,
    "tasks": _sample_tasks,
    "factions": _sample_factions,
    "weakest-link": _sample_weakest_link,
    "energy": _sample_energy,
}
GAME_NAMES = (*DISTRIBUTIONS, *APPLICATIONS)


def validate_noise(noise: object) -> float:
    return checks.validate_real("noise", noise, 0.0, MAX_NOISE)


def validate_game_name(name: str, n_players: int, alternatives: str = "") -> None:
    """Raise ValueError unless `name` is a distribution or an application that supports `n_players`."""
    checks.validate_choice("distribution", name, GAME_NAMES, alternatives)
    if name in APPLICATIONS:
        checks.validate_integer(f"n_players of {name!r}", n_players, 1, APPLICATIONS[name].max_players)


def sample_game(
    names: tuple[str, ...], rng: np.random.Generator, n_players: int, noise: float, split: str
) -> StochasticGame:
    """`random_game` for a uniformly sampled one of `names`, without validation of the arguments."""
    name = names[0] if len(names) == 1 else names[rng.integers(len(names))]
    if name in APPLICATIONS:
        game = APPLICATIONS[name](rng, n_players, split)
        return game.scale_noise(noise) if game.stds.any() else game
    means = DISTRIBUTIONS[name](rng, get_coalition_sizes(n_players))
    stds = rng.random(len(means))
    stds *= 0.5 * noise * np.abs(means)
    return StochasticGame.from_valid_tables(means, stds)


def random_game(
    distribution: str, n_players: int, rng: np.random.Generator, noise: float = 1.0, *, split: str = "test"
) -> StochasticGame:
    """Sample one game of a named distribution or application of `RSCG-v0`.

    In a distribution, a coalition of mean μ has the standard deviation `noise` · U(0, |μ|/2). `noise` changes
    no mean. `split`, "test" or "train", selects the data of an application.
    """
    n_players = checks.validate_integer("n_players", n_players, 1, MAX_STRUCTURE_PLAYERS)
    validate_game_name(distribution, n_players)
    checks.validate_choice("split", split, SPLITS)
    return sample_game((distribution,), rng, n_players, validate_noise(noise), split)
