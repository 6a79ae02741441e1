"""Latent traits of players, and functions of a coalition's traits.

`members` is [coalitions, n] of 0 and 1, without the empty coalition and closed under nonempty subsets.
"""

import numpy as np


def pick_option(rng, *options):
    return options[rng.integers(len(options))]


def sample_traits(rng, shape):
    """Positive numbers around 1, from one of several distributions."""
    dispersion = rng.uniform(0.3, 1.0)
    match rng.integers(7):
        case 0 | 1 | 2:
            return 1 + dispersion * rng.uniform(-1, 1, shape)
        case 3 | 4:
            return rng.lognormal(0, 0.7 * dispersion, shape)
        case 5:
            return rng.gamma(dispersion**-2, dispersion**2, shape) + 0.02
    return 1 + dispersion * np.where(rng.random(shape) < rng.uniform(0.2, 0.6), 1, -0.6)


def sample_distances(rng, point_count):
    points = rng.random((point_count, pick_option(rng, 1, 2, 2, 2, 3)))
    return np.linalg.norm(points[:, None] - points, axis=2)


def sample_adjacency(rng, n_players):
    """A symmetric 0/1 matrix: a random, geometric, tree, ring or bipartite graph."""
    order = rng.permutation(n_players)
    edges = rng.random((n_players, n_players)) < rng.uniform(0.2, 0.6)
    match rng.integers(7):
        case 0:
            distances = sample_distances(rng, n_players)
            edges = distances < np.quantile(distances, rng.uniform(0.35, 0.6))
        case 1:
            edges = order == (rng.random(n_players) * order).astype(int)[:, None]
            edges = edges | edges.T
        case 2:
            edges = np.isin(np.abs(order[:, None] - order), (1, n_players - 1))
        case 3:
            edges = (edges | edges.T) & (order[:, None] % 2 != order % 2)
    upper = np.triu(edges, 1)
    return (upper | upper.T) * 1.0


def sample_type_counts(rng, members, max_types=4):
    """How many members have each of a few latent types, [coalitions, types]."""
    type_count = rng.integers(2, max_types + 1)
    return members @ np.eye(type_count)[rng.integers(type_count, size=members.shape[1])]


def sample_crowding(rng, members, max_rate=0.12):
    """A cost that grows faster than the size."""
    return rng.uniform(0, max_rate) * (members.sum(1) - 1) ** rng.uniform(1.5, 2.2)


def compute_maximum(members, traits):
    """`traits` is [n] or [n, d]."""
    is_member = members.reshape(members.shape + (1,) * (traits.ndim - 1)) > 0
    return np.where(is_member, traits, traits.min()).max(1)


def compute_minimum(members, traits):
    return -compute_maximum(members, -traits)


def compute_std(members, traits):
    weights = members / members.sum(1, keepdims=True)
    return np.sqrt((weights @ traits**2 - (weights @ traits) ** 2).clip(0))


def sum_pairs(members, weights):
    """The sum of `weights` [n, n] over the pairs of each coalition."""
    return (members @ np.triu(weights, 1) * members).sum(1)


def compute_subset_maximum(members, values):
    """The highest of the nonnegative `values` [coalitions] over the subsets of each coalition."""
    return (values * (members @ members.T == members.sum(1))).max(1)


def compute_best_partner(members, weights):
    """Each player's highest weight to another member, and 0 without one: [coalitions, n]."""
    return compute_maximum(members, weights * (1 - np.eye(len(weights)))) * members


def compute_component_sizes(members, adjacency):
    """The size of each member's connected component in its coalition, [coalitions, n]."""
    reachable = (adjacency + np.eye(len(adjacency))) * members[:, :, None] * members[:, None, :]
    for _ in range(3):
        reachable = np.minimum(reachable @ reachable, 1)
    return reachable.sum(2)


def compute_tree_length(members, distances, tour=False):
    """The length of the minimum spanning tree, or of the nearest-neighbor tour, through the last point."""
    is_open, rows = members > 0, np.arange(len(members))
    nearest, total = np.tile(distances[-1, :-1], (len(members), 1)), np.zeros(len(members))
    for _ in range(int(members.sum(1).max())):
        candidates = np.where(is_open, nearest, np.inf)
        added, is_active = candidates.argmin(1), is_open.any(1)
        total += np.where(is_active, candidates[rows, added], 0)
        is_open[rows, added] = False
        if tour:
            total += (is_active & ~is_open.any(1)) * distances[added, -1]
        nearest = distances[added, :-1] if tour else np.minimum(nearest, distances[added, :-1])
    return total


def compute_matching_weight(members, weights):
    """The weight of a greedy matching in each coalition."""
    first, second = np.nonzero(np.triu(weights, 1) > 0)
    is_free, total = members.T > 0, np.zeros(len(members))
    for edge in np.argsort(-weights[first, second]):
        is_matched = is_free[first[edge]] & is_free[second[edge]]
        total += is_matched * weights[first[edge], second[edge]]
        is_free[[first[edge], second[edge]]] &= ~is_matched
    return total
