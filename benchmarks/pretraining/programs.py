"""Random programs over set functions, so that the prior contains kinds of game that nobody listed."""

import numpy as np

from benchmarks.pretraining.set_functions import (
    compute_best_partner,
    compute_component_sizes,
    compute_maximum,
    compute_minimum,
    compute_std,
    compute_tree_length,
    pick_option,
    sample_adjacency,
    sample_distances,
    sample_traits,
    sample_type_counts,
    sum_pairs,
)


def sample_trait_matrix(rng, n, width):
    """Nonnegative traits [n, width]: continuous, sparse, binary, categorical or distances."""
    traits = sample_traits(rng, (n, width))
    match rng.integers(9):
        case 0:
            return traits * (rng.random(traits.shape) < rng.uniform(0.25, 0.7))
        case 1:
            return 1.0 * (rng.random(traits.shape) < rng.uniform(0.2, 0.8))
        case 2:
            return np.eye(width + 1)[
                rng.integers(width + (width == 1), size=n), :width
            ] * traits ** rng.integers(2)
        case 3:
            return 2 * sample_distances(rng, n + width)[:n, n:]
    return traits


def sample_pooling(rng, members, sizes, traits):
    """A symmetric function of the members' `traits` [n, width], for each column."""
    match rng.integers(13):
        case 0 | 1 | 2 | 3 | 4:
            return members @ traits
        case 5 | 6:
            return members @ traits / sizes[:, None]
        case 7 | 8:
            return compute_maximum(members, traits)
        case 9:
            return compute_minimum(members, traits)
        case 10:
            return compute_std(members, traits)
        case 11:
            return np.exp(members @ np.log(1 - 0.9 * traits / (traits.max() + 1e-9)))
    ranked = -np.sort(-members[:, :, None] * traits, axis=1)
    rank = rng.integers(1, min(3, members.shape[1]))
    return pick_option(rng, ranked[:, rank], ranked[:, : rank + 1].sum(1))


def sample_link(rng, values):
    """A random nonlinearity that keeps the scale of `values` and makes them nonnegative."""
    values = values - min(values.min(), 0)
    knot = np.sort(values, axis=None)[int(values.size * rng.uniform(0.03, 0.6))] + 0.05 * values.mean() + 1e-9
    ratios = values / knot
    match rng.integers(14):
        case 0 | 1:
            ratios = ratios ** rng.uniform(0.4, 2)
        case 2:
            ratios = np.minimum(ratios, 1.5)
        case 3:
            ratios = np.maximum(ratios - rng.uniform(0.5, 1), 0)
        case 4:
            ratios = (1 + np.tanh((ratios - 1) * pick_option(rng, 2, 5, 1e3))) * pick_option(rng, 1, ratios)
        case 5:
            ratios = 2 * np.exp(-(((ratios - 1) / rng.uniform(0.3, 1)) ** 2))
        case 6:
            ratios = np.floor(ratios * rng.uniform(0.8, 2))
        case 7:
            ratios = np.log1p(3 * ratios)
        case 8:
            ratios = 2 / (rng.uniform(0.3, 1) + ratios)
        case 9:
            ratios = np.abs(ratios - 1)
    return ratios * knot


def sample_member_utilities(rng, members, sizes, traits):
    """The total or the mean, over members, of a function of the member's own trait and a pooled one."""
    pooled = sample_pooling(rng, members, sizes, traits)
    own = pick_option(rng, traits, traits, sample_traits(rng, traits.shape)).T
    utilities = pick_option(rng, np.abs(own - pooled), own * pooled, own / (0.3 + pooled), pooled - own)
    return (members * sample_link(rng, utilities)).sum(1) / sizes ** rng.integers(2)


def sample_leaf(rng, members, n, sizes, shared_traits):
    """A nonnegative function of the members' traits or of their pairwise relations."""
    match rng.integers(14):
        case 12 | 13:
            return sample_member_utilities(rng, members, sizes, shared_traits)
        case 0 | 1 | 2 | 3 | 4:
            traits = shared_traits if rng.random() < 0.4 else sample_trait_matrix(rng, n, 1)
            return sample_pooling(rng, members, sizes, traits)[:, 0]
        case 5 | 6 | 7:
            width = rng.integers(2, 6)
            pooled = sample_pooling(rng, members, sizes, sample_trait_matrix(rng, n, width))
            pooled = sample_link(rng, pooled) * sample_traits(rng, width) ** rng.integers(2)
            return pick_option(rng, np.sum, np.sum, np.min, np.max, np.linalg.norm, np.std)(pooled, axis=1)
        case 8:
            counts = sample_type_counts(rng, members)
            return pick_option(
                rng, (counts > 0).sum(1), counts.max(1), counts.min(1), (counts**2).sum(1) / sizes
            )
        case 9:
            return compute_tree_length(members, sample_distances(rng, n + 1), tour=rng.random() < 0.3)
    distances, adjacency = sample_distances(rng, n), sample_adjacency(rng, n)
    gaps = np.abs(shared_traits - shared_traits.T)
    weights = pick_option(rng, distances, np.exp(-4 * distances), adjacency, sample_traits(rng, (n, n)), gaps)
    match rng.integers(6):
        case 0:
            return compute_best_partner(members, weights).max(1)
        case 1:
            return (sample_link(rng, members @ weights) * members).sum(1)
        case 2:
            return compute_component_sizes(members, adjacency).max(1)
    return sum_pairs(members, weights) / sizes ** pick_option(rng, 0, 0, 1, 2)


def sample_expression(rng, members, n, sizes, shared_traits, depth):
    """A nonnegative table whose mean is 1 over the coalitions of at most four players."""
    if depth == 0 or rng.random() < 0.35:
        values = sample_leaf(rng, members, n, sizes, shared_traits)
    else:
        first, second = (
            sample_expression(rng, members, n, sizes, shared_traits, depth - 1) for _ in range(2)
        )
        weight = rng.uniform(0.3, 1.2)
        values = pick_option(
            rng,
            first + weight * second,
            first * (second + pick_option(rng, 0, weight)),
            first * np.exp(-weight * second),
            first / (weight + second),
            np.minimum(first, second),
            np.maximum(first, weight * second),
            np.maximum(first - weight * second / 2, 0),
        )
    values = sample_link(rng, values) if rng.random() < 0.55 else values
    values = values / (values[sizes <= 4].mean() + 1e-9)
    return np.minimum(values, 6 + np.log1p(values))


def sample_program(rng, members, n, sizes):
    """An expression as a gain, a gain per member, a cost or a saving."""
    traits = sample_traits(rng, (n, 1))
    first, second = (
        sample_expression(rng, members, n, sizes, traits, depth) for depth in (rng.integers(3), 0)
    )
    additive = pick_option(rng, sizes, sizes, members @ traits[:, 0], members @ sample_traits(rng, n))
    match rng.integers(8):
        case 0 | 1:
            return pick_option(rng, 0, rng.uniform(0.1, 1)) * additive + rng.uniform(1.5, 4) * first
        case 2:
            return additive ** rng.uniform(0.7, 1.3) * (rng.uniform(0, 0.7) + first)
        case 3:
            return additive ** rng.uniform(1, 1.6) * (1.2 - np.tanh(rng.uniform(0.3, 1) * first))
        case 4:
            return additive ** pick_option(rng, 1, rng.uniform(1, 1.4)) - rng.uniform(0.4, 2) * first
        case 5:
            standalone = members @ first[sizes == 1]
            return standalone - first + pick_option(rng, 0, rng.uniform(0.1, 0.5)) * additive
    cost = second * pick_option(rng, 1, (sizes - 1) / 2) * rng.uniform(0.3, 1.5)
    return rng.uniform(0, 0.8) * additive + 3 * first * pick_option(rng, 1, np.sqrt(sizes / 3)) - cost


def sample_network(rng, members, n, sizes):
    """A random permutation-invariant network over latent traits, as a gain per member."""
    traits = np.c_[rng.standard_normal((n, rng.integers(1, 4))), np.ones(n)]
    width = rng.integers(2, 7)
    embeddings = np.tanh(traits @ rng.normal(0, rng.uniform(0.5, 1.5), (traits.shape[1], width))) + 1
    pooled = np.c_[sample_pooling(rng, members, sizes, embeddings), np.log(sizes)]
    pooled = (pooled - pooled[sizes <= 4].mean(0)) / (pooled[sizes <= 4].std(0) + 1e-9)
    hidden = pooled @ rng.normal(0, width**-0.5, (width + 1, 8)) + rng.normal(0, 0.7, 8)
    gains = pick_option(rng, np.tanh, np.abs, np.sin)(hidden) @ rng.standard_normal(8)
    gains = np.tanh((gains - gains.mean()) / (2 * gains.std() + 1e-9))
    return sizes ** rng.uniform(0.8, 1.3) * (1 + rng.uniform(0.4, 1.2) * gains)
