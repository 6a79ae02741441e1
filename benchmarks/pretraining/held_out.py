"""Classical kinds of cooperative game that are held out of all training and tuning. Each is a `game` option.

Most are superadditive as published, which would make the grand coalition optimal. These get a coordination
cost that grows with the number of pairs.
"""

from collections.abc import Callable
from functools import wraps
from itertools import combinations

import numpy as np

import rscg_env as rs

type ValueFunction = Callable[[np.ndarray], float]

HELD_OUT_KINDS: list[str] = []


def tabulate_game(
    rng: np.random.Generator, n_players: int, compute_value: ValueFunction
) -> rs.StochasticGame:
    """`compute_value` maps an array of members to their mean. The noise is that of the shipped families."""
    players = np.arange(n_players)
    means = np.array(
        [0.0] + [compute_value(players[mask >> players & 1 == 1]) for mask in range(1, 2**n_players)]
    )
    return rs.StochasticGame(means, rng.random(len(means)) * np.abs(means) / 2)


def register_kind(sample_value_function):
    @wraps(sample_value_function)
    def sample_game(rng, n_players):
        return tabulate_game(rng, n_players, sample_value_function(rng, n_players))

    HELD_OUT_KINDS.append(sample_game.__name__)
    return sample_game


def count_pairs(members):
    return len(members) * (len(members) - 1) / 2


@register_kind
def sample_bankruptcy(rng, n_players):
    """A coalition gets what is left of an estate once the other claimants are paid."""
    claims = rng.uniform(0.5, 2.5, n_players)
    deficit = rng.uniform(0.1, 0.3) * claims.sum()
    return lambda members: (
        max(claims[members].sum() - deficit, 0) + 0.3 * len(members) - 0.3 * count_pairs(members)
    )


@register_kind
def sample_sequencing(rng, n_players):
    """Members that are adjacent in a queue reorder their jobs by urgency, and save waiting costs."""
    positions, durations, rates = rng.permutation(n_players), *rng.uniform(0.4, 2, (2, n_players))

    def compute_value(members):
        queue = members[np.argsort(positions[members])]
        runs = np.split(queue, np.flatnonzero(np.diff(positions[queue]) > 1) + 1)
        swaps = (
            rates[j] * durations[i] - rates[i] * durations[j] for run in runs for i, j in combinations(run, 2)
        )
        return 0.5 * len(members) + sum(max(saving, 0) for saving in swaps) - 0.15 * count_pairs(members)

    return compute_value


@register_kind
def sample_newsvendor(rng, n_players):
    """Retailers with correlated Gaussian demands pool their stock, and pay for the pooled std."""
    demands, loadings = rng.uniform(1.5, 2.5, n_players), rng.normal(0, 0.6, (n_players, 2))
    covariance = loadings @ loadings.T + np.diag(rng.uniform(0.05, 0.3, n_players))
    return lambda members: (
        demands[members].sum()
        - 1.2 * np.sqrt(covariance[np.ix_(members, members)].sum())
        - 0.2 * count_pairs(members)
    )


@register_kind
def sample_flow(rng, n_players):
    """Each player owns one arc of a network with two inner vertices. A coalition earns its maximum flow."""
    arcs, capacities = rng.integers(5, size=n_players), rng.uniform(1, 3, n_players)
    # The arcs are source-a, source-b, a-b, a-sink and b-sink; each row is a cut.
    cuts = (
        np.array([[1, 1, 0, 0, 0], [0, 1, 1, 1, 0], [1, 0, 0, 0, 1], [0, 0, 0, 1, 1]])[:, arcs] * capacities
    )
    return lambda members: (
        cuts[:, members].sum(axis=1).min() + 0.4 * len(members) - 0.12 * count_pairs(members)
    )


@register_kind
def sample_peer_group(rng, n_players):
    """In a hierarchy, a player earns its gain only with all of its superiors."""
    order, gains = rng.permutation(n_players), rng.uniform(0.3, 2, n_players)
    chains = {order[0]: {order[0]}}
    for rank, player in enumerate(order[1:], 1):
        chains[player] = {player} | chains[order[rng.integers(rank)]]
    return lambda members: (
        sum(gains[player] for player in members if chains[player] <= set(members))
        + 0.5 * len(members)
        - 0.25 * count_pairs(members)
    )


@register_kind
def sample_facility_location(rng, n_players):
    """A coalition opens one of five sites, and pays its setup cost and each member's distance to it."""
    homes, sites, setup_costs = rng.random((n_players, 2)), rng.random((5, 2)), rng.uniform(0.6, 1.4, 5)
    distances = np.linalg.norm(homes[:, None] - sites, axis=2)
    return lambda members: 2.2 * len(members) - (setup_costs + 3 * distances[members].sum(axis=0)).min()


@register_kind
def sample_queue_pooling(rng, n_players):
    """Servers merge into one M/M/1 queue, and pay for its expected length."""
    capacities = rng.uniform(0.8, 2, n_players)
    arrivals = capacities * rng.uniform(0.3, 0.85, n_players)
    return lambda members: (
        2 * arrivals[members].sum()
        - 0.4 * arrivals[members].sum() / (capacities - arrivals)[members].sum()
        - 0.2 * count_pairs(members)
    )


@register_kind
def sample_virtual_mimo(rng, n_players):
    """Transmitters send jointly to three antennas, after spending power to reach their farthest partner."""
    positions, channels = rng.random((n_players, 2)), rng.normal(0, 1, (n_players, 3))
    squared_distances = ((positions[:, None] - positions) ** 2).sum(axis=2)

    def compute_value(members):
        power = max(len(members) - 1.5 * squared_distances[np.ix_(members, members)].max(axis=1).sum(), 0)
        gram = channels[members].T @ channels[members]
        return len(members) * np.linalg.slogdet(np.eye(3) + power / len(members) * gram)[1] / 2

    return compute_value


@register_kind
def sample_spectrum_sensing(rng, n_players):
    """Radios fuse their detections by OR: fewer misses, and a barrier cost as false alarms near a limit."""
    misses, false_alarms = rng.uniform(0.2, 0.9, n_players), rng.uniform(0.01, 0.06, n_players)

    def compute_value(members):
        load = min((1 - np.prod(1 - false_alarms[members])) / 0.15, 0.99)
        return 2 * len(members) * (1 - np.prod(misses[members]) + 0.2 * np.log(1 - load**2))

    return compute_value


@register_kind
def sample_model_sharing(rng, n_players):
    """Clients pool their samples to estimate a mean: less variance, more bias."""
    sample_counts, targets = rng.integers(2, 15, n_players), rng.normal(0, 0.7, n_players)

    def compute_value(members):
        pooled = np.average(targets[members], weights=sample_counts[members])
        return (2 - 5 / sample_counts[members].sum() - (targets[members] - pooled) ** 2).sum()

    return compute_value


@register_kind
def sample_cartel(rng, n_players):
    """Firms with capacities and unit costs fill a linear demand, cheapest first."""
    costs, capacities = rng.uniform(0, 2, n_players), rng.uniform(0.3, 1.2, n_players)

    def compute_value(members):
        output = cost = 0.0
        for firm in members[np.argsort(costs[members])]:
            quantity = np.clip((2 + 0.6 * len(members) - costs[firm]) / 2 - output, 0, capacities[firm])
            output, cost = output + quantity, cost + quantity * costs[firm]
        return (2 + 0.6 * len(members) - output) * output - cost - 0.3 * count_pairs(members)

    return compute_value


@register_kind
def sample_knapsack(rng, n_players):
    """Players pool their budgets, and fund the best set of the projects that they own."""
    budgets, costs = rng.uniform(0.3, 1.2, n_players), rng.uniform(0.8, 2.5, n_players)
    returns = costs * rng.uniform(0.8, 2.5, n_players)

    def compute_value(members):
        portfolios = np.arange(2 ** len(members))[:, None] >> np.arange(len(members)) & 1
        is_affordable = portfolios @ costs[members] <= budgets[members].sum()
        return (
            (portfolios @ returns[members])[is_affordable].max()
            + 0.3 * len(members)
            - 0.15 * count_pairs(members)
        )

    return compute_value
