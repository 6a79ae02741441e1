"""The prior that `ppo` trains on: sources of means, noise distributions and rules."""

from functools import cache
from typing import NamedTuple

import numpy as np

import rscg_env as rs
from benchmarks.pretraining.kinds import KINDS, sample_deceptive, sample_independent
from benchmarks.pretraining.programs import sample_network, sample_program
from benchmarks.pretraining.set_functions import pick_option, sample_adjacency, sample_traits

STRUCTURED_FAMILIES = ["roles", "tasks", "factions", "weakest-link", "energy"]
PAPER_FAMILIES = ["normal", "uniform", "ndcs"]
# `beta` is left out, so that one shipped family is new to the policy.
SOURCE_WEIGHTS = {
    **dict.fromkeys(STRUCTURED_FAMILIES, 4.0),
    **dict.fromkeys(PAPER_FAMILIES, 3.6),
    **dict.fromkeys(["exponential", "gamma"], 1.0),
    "synergy": 1.5,
    **dict.fromkeys(KINDS, 1.0),
    sample_program: 44.0,
    sample_network: 6.0,
    sample_independent: 7.0,
    sample_deceptive: 4.0,
}
SOURCES = list(SOURCE_WEIGHTS)
GAUSSIAN, BERNOULLI, POISSON, HEAVY_TAILED, LOGNORMAL, CORRELATED = range(6)


class GameTables(NamedTuple):
    means: np.ndarray  # [coalitions, batch]
    stds: np.ndarray
    noise_kinds: np.ndarray  # [batch]
    source_indices: np.ndarray


@cache
def list_coalitions(n_players, max_size):
    """The bitmasks of at most `max_size` members, and their membership matrix."""
    coalitions = np.arange(1, 2**n_players)
    coalitions = coalitions[np.bitwise_count(coalitions) <= max_size]
    return coalitions, (coalitions[:, None] >> np.arange(n_players) & 1).astype(float)


def sample_games(rng, n_players, max_size, game_count):
    """Games on the coalitions of `list_coalitions`."""
    weights = np.array(list(SOURCE_WEIGHTS.values()))
    source_indices = rng.choice(len(SOURCES), game_count, p=weights / weights.sum())
    games = (sample_game(rng, SOURCES[index], n_players, max_size) for index in source_indices)
    means, stds, noise_kinds = map(np.array, zip(*games, strict=True))
    return GameTables(means.T, stds.T, noise_kinds, source_indices)


def sample_game(rng, source, n_players, max_size):
    coalitions, members = list_coalitions(n_players, max_size)
    sizes = members.sum(1)
    if isinstance(source, str):
        noise = 1.0 if rng.random() < 0.8 else pick_option(rng, 0, 0.25, 0.5, 1.5, 2)
        game = rs.random_game(source, n_players, rng, noise=noise)
        unit = np.abs(game.means[coalitions] / sizes).mean()
        return game.means[coalitions] / unit, game.stds[coalitions] / unit, GAUSSIAN
    for _ in range(3):  # redraws most games in which no coalition gains over its members alone
        means = normalize_means(source(rng, members, n_players, sizes), sizes)
        if source not in (sample_independent, sample_deceptive):
            means = perturb_means(rng, add_size_cost(rng, means, sizes), members, sizes)
        if (means - members @ means[sizes == 1]).max() > 0.1 or source is sample_deceptive:
            break
    if rng.random() < 0.05:
        means = means - rng.uniform(1, 4) * sizes
    return sample_noise(rng, normalize_means(means, sizes), sizes)


def normalize_means(means, sizes):
    return means / (np.abs(means / sizes).mean() + 1e-9)


def add_size_cost(rng, means, sizes):
    """Often subtract a convex cost, scaled so that large and small coalitions compete."""
    if rng.random() < 0.3:
        return means
    cost = pick_option(rng, sizes * (sizes - 1), sizes**2, (sizes - 1) ** rng.uniform(1.3, 2.5), sizes**1.5)
    reference = min(rng.integers(2, 5), sizes.max() - 1)
    is_small, is_large = sizes == reference, sizes == min(reference + rng.integers(1, 4), sizes.max())
    gain, loss = (
        (table / sizes)[is_large].mean() - (table / sizes)[is_small].mean() for table in (means, cost)
    )
    rate = max(gain / loss, 0) * rng.uniform(0.3, 1.3) + rng.exponential(0.1) / loss
    # The cost is limited, so that coalitions of middle size keep a part of their value.
    is_middle = sizes == min(3, sizes.max())
    return (
        means - min(rate, rng.uniform(0.2, 0.9) * np.abs(means[is_middle]).max() / cost[is_middle][0]) * cost
    )


def perturb_means(rng, means, members, sizes):
    """Sometimes add a second kind, skills or independent terms, or clip at 0."""
    n_players = members.shape[1]
    if rng.random() < 0.1:
        other = normalize_means(pick_option(rng, *KINDS)(rng, members, n_players, sizes), sizes)
        means = means + rng.uniform(0.2, 0.8) * other
    if rng.random() < 0.25:
        means = means + members @ sample_traits(rng, n_players) ** rng.integers(2) * rng.uniform(0.1, 1)
    if rng.random() < 0.12:
        means = means + rng.uniform(0, 0.25) * np.sqrt(sizes) * rng.standard_normal(len(means))
    return means.clip(0) if rng.random() < 0.1 else means


def sample_noise(rng, means, sizes):
    """The means, the standard deviations and the noise distribution. Some distributions change the means."""
    uniform, level, magnitudes = rng.random(), rng.lognormal(0, 0.6), np.abs(means)
    kind = rng.choice([GAUSSIAN, HEAVY_TAILED, LOGNORMAL, CORRELATED], p=[0.82, 0.08, 0.05, 0.05])
    if uniform < 0.55:
        return means, rng.random(len(means)) * magnitudes / 2 * (1 if uniform < 0.42 else level), kind
    if uniform < 0.68:
        return means, 0.2 * level * (magnitudes + pick_option(rng, 0, 0, 0.4)), kind
    if uniform < 0.9:
        stds = 0.3 * level * sizes ** pick_option(rng, 0, 0, 0.5) * (means != 0 if rng.random() < 0.25 else 1)
        return means + (rng.random() < 0.12) * 10 ** rng.uniform(0.5, 5) * sizes, stds, kind
    if uniform < 0.94:
        return means, 0 * means, GAUSSIAN
    rates = means.clip(0) * level
    if uniform < 0.975:
        probabilities = rng.uniform(0, 0.15) + 0.8 * rates / (rates.max() + 1e-9)
        return probabilities, np.sqrt(probabilities * (1 - probabilities)), BERNOULLI
    return rates, np.sqrt(rates), POISSON


def sample_rules(rng, n_players, max_size):
    """The `rules` option of one batch of games, or None."""
    if max_size < n_players:
        return {"sizes": max_size if n_players % max_size == 0 and rng.random() < 0.3 else [1, max_size]}
    first, second, third = rng.permutation(n_players)[:3].tolist()
    divisors = [size for size in range(2, n_players) if n_players % size == 0]
    match rng.integers(28):
        case 0 | 1 | 2 if divisors:
            return {"sizes": pick_option(rng, *divisors)}
        case 3 | 4:
            return {"sizes": [1, int(rng.integers(2, min(n_players, 5)))]}
        case 5 if n_players > 4:
            return {"sizes": [2, int(rng.integers(3, n_players))]}
        case 6 if n_players > 4:
            return {"together": [[first, second]], "apart": [[first, third]]}
        case 7 if n_players > 4:
            ring = [[player, (player + 1) % n_players] for player in range(n_players)]
            return {"graph": ring + np.argwhere(np.triu(sample_adjacency(rng, n_players))).tolist()[::2]}
    return None
