"""Named kinds of latent structure. Each samples its parameters, and maps `members` to a table of means."""

import numpy as np

from benchmarks.pretraining.set_functions import (
    compute_best_partner,
    compute_component_sizes,
    compute_matching_weight,
    compute_maximum,
    compute_minimum,
    compute_std,
    compute_subset_maximum,
    compute_tree_length,
    pick_option,
    sample_adjacency,
    sample_crowding,
    sample_distances,
    sample_traits,
    sample_type_counts,
    sum_pairs,
)

KINDS = []


def register_kind(sample_means):
    KINDS.append(sample_means)
    return sample_means


@register_kind
def sample_induced_subgraph(rng, members, n, sizes):
    weights = (rng.random((n, n)) < rng.uniform(0.15, 1.2)) * rng.normal(rng.uniform(-0.4, 0.7), 0.7, (n, n))
    return members @ sample_traits(rng, n) * pick_option(rng, 0, 0.5, 1) + sum_pairs(members, weights)


@register_kind
def sample_friends(rng, members, n, sizes):
    """Friends add and the others subtract, in total or on average."""
    gain, loss = rng.uniform(0.15, 1.5), rng.uniform(0.15, 1) * (rng.random() < 0.7)
    weights = np.where(sample_adjacency(rng, n), gain * sample_traits(rng, (n, n)) ** rng.integers(2), -loss)
    return sizes * pick_option(rng, 0, 0.5, 1) + sum_pairs(members, weights) / sizes ** pick_option(
        rng, 0, 0.5, 1, 1
    )


@register_kind
def sample_clusters(rng, members, n, sizes):
    counts = sample_type_counts(rng, members, 5)
    affinity = rng.uniform(0.2, 0.7) * (2 * np.eye(counts.shape[1]) - 1) * pick_option(rng, 1, 1, -1)
    affinity = affinity + rng.normal(0, rng.uniform(0, 0.4), affinity.shape)
    pairs = ((counts @ affinity * counts).sum(1) - counts @ np.diag(affinity)) / 2
    return members @ sample_traits(rng, n) ** rng.integers(2) + pairs


@register_kind
def sample_inner_products(rng, members, n, sizes):
    vectors = rng.normal(0, 1, (n, rng.integers(1, 4)))
    weights = (
        vectors @ vectors.T * rng.uniform(0.15, 0.5) * pick_option(rng, 1, -1) / np.sqrt(vectors.shape[1])
    )
    return sizes + sum_pairs(members, weights)


@register_kind
def sample_proximity(rng, members, n, sizes):
    distances = sample_distances(rng, n)
    weights = rng.uniform(0.5, 2) * (np.quantile(distances, rng.uniform(0.3, 0.7)) - distances)
    return sizes + sum_pairs(members, weights) / sizes ** pick_option(rng, 0, 0, 1)


@register_kind
def sample_cohesion(rng, members, n, sizes):
    """Size pays, less the dispersion of a trait; or diversity pays."""
    trait = rng.normal(0, 1, n)
    half_range = (compute_maximum(members, trait) - compute_minimum(members, trait)) / 2
    dispersion = pick_option(rng, half_range, compute_std(members, trait))
    if rng.random() < 0.35:
        return sizes * (1 + rng.uniform(0.3, 1) * dispersion)
    return sizes ** rng.uniform(1.1, 1.5) * np.exp(-rng.uniform(0.3, 1.2) * dispersion)


@register_kind
def sample_power_mean(rng, members, n, sizes):
    order = pick_option(rng, -12, -4, -1, 0.3, 3, 12)
    growth = rng.uniform(1.05, 1.5) if order < 1 else rng.uniform(0.6, 1.1)
    return sizes**growth * (members @ (sample_traits(rng, n) + 0.05) ** order / sizes) ** (1 / order)


@register_kind
def sample_ordered_weights(rng, members, n, sizes):
    """The highest skill, the second highest and so on each have a weight."""
    weights = rng.uniform(0.5, 2.2, n) * (np.arange(n) < rng.integers(2, 6)) + rng.uniform(0, 0.3)
    weights[0] = 1
    return -np.sort(-members * sample_traits(rng, n), axis=1) @ weights


@register_kind
def sample_leader(rng, members, n, sizes):
    leadership = compute_maximum(
        members, sample_traits(rng, n) ** 1.5 * (rng.random(n) < rng.uniform(0.3, 1))
    )
    followers = np.minimum(sizes - 1, rng.integers(1, 6)) ** 0.9
    return 0.6 * members @ sample_traits(rng, n) ** rng.random() + leadership * followers * rng.uniform(
        0.4, 1.2
    )


@register_kind
def sample_landlords(rng, members, n, sizes):
    """Workers produce only with an owner, at decreasing returns."""
    is_owner = rng.permutation(n) < rng.integers(1, max(n // 2, 2) + 1)
    traits = sample_traits(rng, n) ** rng.integers(2)
    capital = pick_option(rng, members @ (traits * is_owner), compute_maximum(members, traits * is_owner))
    output = capital ** rng.uniform(0.2, 0.8) * (members @ (traits * ~is_owner)) ** rng.uniform(0.4, 1)
    return 2 * output + rng.uniform(0, 0.5) * sizes


@register_kind
def sample_coverage(rng, members, n, sizes):
    """Items count once, with certainty or with each member's own probability."""
    has_item = rng.random((n, item_count := rng.integers(3, 14))) < rng.uniform(0.15, 0.45)
    miss_probabilities = 1 - has_item * pick_option(rng, 0.999, 0.999, rng.uniform(0.3, 0.95, has_item.shape))
    covered = -np.expm1(members @ np.log(miss_probabilities)) @ sample_traits(rng, item_count)
    return rng.uniform(0, 0.6) * sizes + 4 * (covered / (covered.max() + 1e-9)) ** pick_option(
        rng, 1, 1.5, 2, 3
    )


@register_kind
def sample_skill_tasks(rng, members, n, sizes):
    """Tasks need amounts of several skills. A coalition does every task that it can, or the best one."""
    skill_count, task_count = rng.integers(2, 7), rng.integers(1, 7)
    amounts = (rng.random((n, skill_count)) < rng.uniform(0.25, 0.7)) * sample_traits(rng, (n, skill_count))
    needs = (rng.random((task_count, skill_count)) < 0.6) * pick_option(rng, 0.01, rng.uniform(0.5, 2))
    is_feasible = ((members @ amounts)[:, None] >= needs * sample_traits(rng, needs.shape)).all(2)
    rewards = is_feasible * (needs > 0).sum(1) * sample_traits(rng, task_count)
    return pick_option(rng, rewards.max(1), rewards.sum(1) / 2) + pick_option(rng, 0, 0.2, 0.4) * sizes


@register_kind
def sample_experts(rng, members, n, sizes):
    """The best member in each field counts, and the fields add, multiply or bind."""
    fields = compute_maximum(members, sample_traits(rng, (n, rng.integers(2, 6))) ** 2)
    combined = (
        fields.mean(1) ** rng.uniform(1, 2),
        fields.prod(1) ** (1.8 / fields.shape[1]),
        fields.min(1) ** 1.3,
    )
    return pick_option(rng, *combined) + rng.uniform(0, 0.4) * sizes


@register_kind
def sample_production(rng, members, n, sizes):
    """Resources are pooled, under Leontief, Cobb-Douglas or linear programming technology."""
    shape = n, rng.integers(2, 5)
    stocks = members @ (rng.exponential(1, shape) * (rng.random(shape) < rng.uniform(0.5, 1.2))) + 0.05
    dual_prices = rng.dirichlet(np.full(shape[1], 0.5), rng.integers(2, 5))
    output = pick_option(rng, stocks.min(1), np.exp(np.log(stocks).mean(1)), (stocks @ dual_prices.T).min(1))
    return output ** pick_option(rng, 1, rng.uniform(0.75, 1.2)) + pick_option(rng, 0, 0.2) * sizes


@register_kind
def sample_gloves(rng, members, n, sizes):
    complete_sets = sample_type_counts(rng, members, 3).min(1)
    return pick_option(rng, 0, rng.uniform(0.1, 0.8)) * sizes + rng.uniform(1, 3) * complete_sets


@register_kind
def sample_matching(rng, members, n, sizes):
    """The best pairing inside a coalition, on a graph or between buyers and sellers."""
    prices, is_seller = rng.uniform(0, 3, n), rng.permutation(n) < n // 2
    surplus = (prices[:, None] - prices + 1) * (~is_seller[:, None] & is_seller)
    weights = pick_option(rng, surplus + surplus.T, 2 * sample_adjacency(rng, n) * sample_traits(rng, (n, n)))
    return compute_matching_weight(members, weights) + rng.uniform(0, 0.6) * sizes


@register_kind
def sample_best_partners(rng, members, n, sizes):
    """Each member values the coalition by its best partner, or by its worst."""
    preferences = pick_option(rng, sample_traits(rng, (n, n)), np.exp(-3 * sample_distances(rng, n)) * 3)
    if rng.random() < 0.6:
        return compute_best_partner(members, preferences).sum(1) + rng.uniform(0, 0.6) * sizes
    return sizes ** rng.uniform(1.1, 1.6) - compute_best_partner(members, preferences).sum(1) / 3


@register_kind
def sample_type_function(rng, members, n, sizes):
    """A random function of how many members have each type: smooth, or a lookup table."""
    counts = sample_type_counts(rng, members)
    waves = np.cos(
        counts @ rng.normal(0, pick_option(rng, 0.5, 0.9, 5), (counts.shape[1], 6)) + rng.uniform(0, 7, 6)
    )
    return sizes * (1 + 0.2 * waves.sum(1))


@register_kind
def sample_thresholds(rng, members, n, sizes):
    """Weighted voting and threshold tasks: a reward for each quota that the total weight reaches."""
    quotas = rng.uniform(1.3, 4.5, pick_option(rng, 1, 1, 2, 3))
    excess = (members @ sample_traits(rng, n))[:, None] - quotas
    reached = 0.5 + 0.5 * np.tanh(excess * pick_option(rng, 1.5, 4, 1e3, 1e3))
    rewards = reached * quotas * sample_traits(rng, len(quotas)) ** rng.integers(2)
    return pick_option(rng, rewards.sum(1), rewards.max(1)) + pick_option(rng, 0, 0.2, 0.5) * sizes


@register_kind
def sample_congestion(rng, members, n, sizes):
    """The gain peaks at one total load, or at one size."""
    load = members @ sample_traits(rng, n) ** rng.integers(2)
    fit = np.exp(-(((load - rng.uniform(1.5, 4.5)) / rng.uniform(0.7, 2.5)) ** 2))
    return members @ sample_traits(rng, n) * (rng.uniform(0.2, 0.7) + fit)


@register_kind
def sample_returns_to_scale(rng, members, n, sizes):
    total = members @ sample_traits(rng, n)
    return total ** rng.uniform(0.6, 1.6) - sample_crowding(rng, members, 0.25) - rng.uniform(0, 0.6)


@register_kind
def sample_shared_cost(rng, members, n, sizes):
    """The saving from one runway, joint order, spanning tree or tour, in place of one for each member."""
    traits, distances = sample_traits(rng, n), 3 * sample_distances(rng, n + 1)
    match rng.integers(5):
        case 0:
            costs = compute_maximum(members, traits)
        case 1:
            costs = (members @ traits**2) ** pick_option(rng, 0.5, rng.uniform(0.4, 0.9))
        case 2:
            costs = compute_maximum(members, sample_traits(rng, (n, 3))).sum(1) / 2
        case _:
            costs = compute_tree_length(members, distances, tour=rng.random() < 0.5)
    standalone = members @ costs[sizes == 1]
    return (
        pick_option(rng, standalone, standalone * rng.uniform(1, 1.6), sizes * costs[sizes == 1].max(), 0)
        - costs
    )


@register_kind
def sample_contribution_net(rng, members, n, sizes):
    """Rules add or subtract where some players are present and, sometimes, others absent."""
    means = members @ sample_traits(rng, n) ** rng.integers(2) * pick_option(rng, 0.3, 1)
    negation_rate = pick_option(rng, 0, 0.25)
    for _ in range(rng.integers(2, 2 * n)):
        players = rng.permutation(n)[: rng.integers(2, 5)]
        is_required = np.r_[True, rng.random(len(players) - 1) >= negation_rate]
        means = means + (members[:, players] == is_required).all(1) * rng.normal(0.8, 1.1)
    return means


@register_kind
def sample_planted_partition(rng, members, n, sizes):
    """The blocks of a latent partition pay, and similar coalitions pay a part."""
    blocks = np.eye(n)[rng.integers(rng.integers(2, max(3, n // 2 + 1)), size=n)]
    shared = members @ blocks
    jaccard = (shared / (sizes[:, None] + blocks.sum(0) - shared)).max(1)
    return sizes * (0.5 + rng.uniform(0.7, 2) * jaccard ** rng.uniform(1, 4))


@register_kind
def sample_conflicts(rng, members, n, sizes):
    """Each incompatible pair, or each harmful player, multiplies the value by a factor below 1."""
    pair_conflicts = sum_pairs(members, rng.random((n, n)) < rng.uniform(0.1, 0.4))
    conflicts = pick_option(rng, pair_conflicts, pair_conflicts, members @ (rng.random(n) < 0.3))
    factor = rng.uniform(0.05, 0.7) ** np.minimum(conflicts, pick_option(rng, 1, n))
    return (members @ sample_traits(rng, n) ** rng.random()) ** rng.uniform(1.1, 1.5) * factor


@register_kind
def sample_reliability(rng, members, n, sizes):
    """Every member must succeed, or any one."""
    probabilities = rng.uniform(rng.uniform(0.2, 0.7), 1, n)
    if rng.random() < 0.6:
        return sizes ** rng.uniform(1.3, 2) * np.exp(members @ np.log(probabilities))
    return sizes ** rng.uniform(0.3, 0.9) * np.expm1(members @ np.log1p(-0.8 * probabilities**2)) ** 2


@register_kind
def sample_netting(rng, members, n, sizes):
    """Latent vectors cancel or reinforce each other."""
    vectors, order = rng.normal(0, 1, (n, rng.integers(1, 6))), pick_option(rng, 1, 2, np.inf)
    norms = np.linalg.norm(vectors, order, axis=1)
    gross, net = (
        members @ norms / norms.mean(),
        np.linalg.norm(members @ vectors, order, axis=1) / norms.mean(),
    )
    if rng.random() < 0.3:
        return 0.4 * sizes + net ** rng.uniform(1, 1.6)
    return rng.uniform(0, 1) * sizes + gross - net - sample_crowding(rng, members, 0.3)


@register_kind
def sample_graph_restriction(rng, members, n, sizes):
    """Only connected players cooperate: in each component, in the largest, or if all are connected."""
    components = compute_component_sizes(members, sample_adjacency(rng, n))
    largest, growth = components.max(1), rng.uniform(0.1, 0.7)
    skills = sample_traits(rng, n) ** rng.integers(2)
    if_connected = np.where(largest == sizes, sizes**growth, rng.uniform(0, 0.6)) * (members @ skills)
    return pick_option(rng, components**growth @ skills, largest ** (1 + growth), if_connected)


@register_kind
def sample_domination(rng, members, n, sizes):
    """The players that a coalition reaches on a graph, or the edges that leave it."""
    adjacency = sample_adjacency(rng, n)
    reached = (members @ (adjacency + np.eye(n)) > 0) @ sample_traits(rng, n) ** rng.integers(2)
    cut = (members @ adjacency * (1 - members)).sum(1)
    return pick_option(rng, reached**2 / n, reached, 2 * sizes - cut / 2, cut)


@register_kind
def sample_best_subset(rng, members, n, sizes):
    """A coalition earns by its heaviest independent set or clique, or by its best subset of a few players."""
    weights, adjacency = members @ sample_traits(rng, n) ** rng.integers(2), sample_adjacency(rng, n)
    edge_counts = sum_pairs(members, pick_option(rng, adjacency, 1 - adjacency))
    listed = weights * sample_traits(rng, len(sizes)) * (sizes <= rng.integers(2, 4))
    values = pick_option(rng, weights * (edge_counts == 0), weights * (edge_counts == 0), listed)
    return compute_subset_maximum(members, values) ** rng.uniform(1, 1.7) + rng.uniform(0, 0.4) * sizes


@register_kind
def sample_social_distance(rng, members, n, sizes):
    """Members gain from those one or two edges away, on paths inside the coalition."""
    edges = sample_adjacency(rng, n) * members[:, :, None] * members[:, None, :]
    closeness = np.maximum(edges, rng.uniform(0.2, 0.8) * (edges @ edges > 0)) * (1 - np.eye(n))
    return closeness.sum((1, 2)) / sizes + pick_option(rng, 0, rng.uniform(0.1, 1)) * sizes


@register_kind
def sample_clan(rng, members, n, sizes):
    """A surplus needs all of a few veto players, or else nearly all of the others."""
    is_veto = rng.permutation(n) < rng.integers(1, 3)
    has_clan = (members @ is_veto == is_veto.sum()) & (members @ ~is_veto >= rng.integers(1, 3))
    is_winning = has_clan | (members @ ~is_veto >= n - rng.integers(4))
    surplus = (members @ sample_traits(rng, n)) ** pick_option(rng, 0, rng.uniform(0.3, 1))
    return rng.uniform(1, 3) * is_winning * surplus + pick_option(rng, 0, rng.uniform(0.1, 0.8)) * sizes


@register_kind
def sample_volume_discount(rng, members, n, sizes):
    """The price of each good falls in steps with the total order."""
    shape = n, rng.integers(1, 4)
    orders = members @ (sample_traits(rng, shape) * (rng.random(shape) < 1.3 / np.sqrt(shape[1])))
    tiers = (orders[..., None] >= rng.uniform(1.2, 5, (shape[1], rng.integers(1, 4)))).mean(2)
    return (orders * (rng.uniform(0, 0.7) + tiers)).sum(1)


@register_kind
def sample_public_good(rng, members, n, sizes):
    """Every member benefits from the total contribution, and pays for its own or for the provision."""
    benefits, contributions = (members @ sample_traits(rng, n) for _ in range(2))
    gross = benefits * contributions ** rng.uniform(0.3, 1)
    cost = pick_option(rng, contributions, contributions**2 / 2, rng.uniform(1, 3)) * rng.uniform(0.3, 1.2)
    return pick_option(rng, gross - cost, (gross - cost).clip(0))


@register_kind
def sample_diversity_preferences(rng, members, n, sizes):
    """Each member has an ideal size, or an ideal fraction of members of one type."""
    fractions = members @ (rng.random(n) < 0.5) / sizes
    losses = pick_option(
        rng, fractions[:, None] - rng.random(n), np.log(sizes[:, None] / rng.uniform(1, 5, n)) / 1.5
    )
    return (members * (1.2 - np.abs(losses) * rng.uniform(0.6, 1.5))).sum(1) * sizes ** rng.uniform(0, 0.3)


def sample_independent(rng, members, n, sizes):
    """Each coalition is drawn on its own around a mean for its size, or for its members."""
    location, normals = sizes ** pick_option(rng, 1, 1, rng.uniform(0.2, 2)), rng.standard_normal(len(sizes))
    skills = sample_traits(rng, n)
    location = location * pick_option(rng, 1, 1, 1, skills[sizes.astype(int) - 1], members @ skills / sizes)
    match rng.integers(9):
        case 0 | 1:
            return location * np.exp(rng.uniform(0.1, 0.9) * normals)
        case 2 | 3:
            return location + rng.uniform(0.1, 1.2) * sizes ** rng.random() * normals
        case 4:
            return location * (pick_option(rng, 0, 0.3) + (normals > rng.uniform(0, 1.5)))
        case 5:
            return location * rng.beta(*rng.uniform(0.8, 4, 2), len(sizes))
        case 6:
            spikes = (rng.random(len(sizes)) < rng.uniform(0.05, 0.3)) * rng.uniform(0, 5, len(sizes))
            return location * pick_option(rng, rng.random(len(sizes)), 1 + 0.1 * normals) + spikes
        case 7:
            return (members * skills * rng.uniform(0, 2, members.shape)).sum(1)
    return normals


def sample_deceptive(rng, members, n, sizes):
    """Games in which the first payoffs give no hint of the best coalitions."""
    size = rng.integers(2, min(sizes.max(), 4) + 1)
    is_needle = np.arange(len(sizes)) == rng.choice(np.flatnonzero(sizes == size))
    means = pick_option(
        rng,
        2.0 * (sizes >= size),
        sizes * (sizes >= size),
        sizes * (1 + rng.uniform(0.5, 2) * (sizes == pick_option(rng, size, sizes.max()))),
        sizes ** pick_option(rng, 0.2, 0.5, 2, 3),
        sizes ** rng.uniform(0, 1) + 2.5 * is_needle,
    )
    return means * (1 + pick_option(rng, 0, 0.05, 0.15) * rng.standard_normal(len(sizes)))
