"""Carriers that share a truck, with exact shortest tours from a depot at the origin."""

import numpy as np

from rscg_env.arrays import Floats
from rscg_env.compiled import kernel
from rscg_env.games.applications.base import ApplicationGame
from rscg_env.games.coalitions import list_members, reduce_over_members
from rscg_env.games.scenario import ScenarioGame

TRUCK_CAPACITY = 1.0
_OVERLOAD_PENALTY = 6.0  # distance per unit of load above the capacity
_LOCATION_STD = 0.2
_SCENARIO_COUNT = 64


class RoutingGame(ApplicationGame):
    """A coalition earns the distance that one shared tour saves, minus an overload penalty.

    A scenario is a day, on which each carrier has one customer. All days are sampled, so `split` is unused.

    Attributes:
        locations: The customers' coordinates, [scenarios, n, 2].
        demands: The customers' loads, [scenarios, n].
    """

    def __init__(self, rng: np.random.Generator, n_players: int, split: str) -> None:
        centers = rng.uniform(-1, 1, (n_players, 2))
        mean_demands = rng.uniform(0.15, 0.55, n_players)
        self.locations = rng.normal(centers, _LOCATION_STD, (_SCENARIO_COUNT, n_players, 2))
        self.demands = mean_demands * rng.uniform(0.6, 1.4, (_SCENARIO_COUNT, n_players))
        tour_lengths = _compute_tour_lengths(self.locations)
        separate_lengths = reduce_over_members(np.add, tour_lengths[:, 1 << np.arange(n_players)])
        overloads = np.maximum(reduce_over_members(np.add, self.demands) - TRUCK_CAPACITY, 0)
        ScenarioGame.__init__(self, separate_lengths - tour_lengths - _OVERLOAD_PENALTY * overloads, centers)

    def find_tour(self, scenario: int, coalition: int) -> list[int]:
        """The members of `coalition` in the order of its shortest tour."""
        distances = _compute_distances(self.locations[scenario])
        path_lengths = np.empty((1 << self.n_players, self.n_players))
        _fill_path_lengths(distances, path_lengths, np.empty(len(path_lengths)))
        tour = [self.n_players]  # built backwards from the depot
        while members := list_members(coalition):
            tour.append(members[np.argmin(path_lengths[coalition, members] + distances[tour[-1], members])])
            coalition ^= 1 << tour[-1]
        return tour[1:]


@kernel
def _compute_distances(locations: Floats) -> Floats:
    """The distances [n + 1, n + 1] between `locations` [n, 2] and the depot, which has index n."""
    points = np.zeros((len(locations) + 1, 2))
    for index in range(len(locations)):
        points[index, 0], points[index, 1] = locations[index, 0], locations[index, 1]
    distances = np.empty((len(points), len(points)))
    for i in range(len(points)):
        for j in range(len(points)):
            distances[i, j] = np.sqrt((points[i, 0] - points[j, 0]) ** 2 + (points[i, 1] - points[j, 1]) ** 2)
    return distances


@kernel
def _fill_path_lengths(distances: Floats, path_lengths: Floats, tour_lengths: Floats) -> None:
    """The Held-Karp recursion.

    `path_lengths[C, last]` [2**n, n] becomes the shortest path from the depot through C that ends at `last`,
    or infinity for a non-member. `tour_lengths[C]` [2**n] becomes the shortest round trip.
    """
    depot = path_lengths.shape[1]
    tour_lengths[0] = 0.0
    for coalition in range(1, len(path_lengths)):
        tour_length = np.inf
        for last in range(depot):
            length, others = np.inf, coalition ^ 1 << last
            if others == 0:
                length = distances[depot, last]
            elif others < coalition:
                for previous in range(depot):
                    length = min(length, path_lengths[others, previous] + distances[last, previous])
            path_lengths[coalition, last] = length
            tour_length = min(tour_length, length + distances[depot, last])
        tour_lengths[coalition] = tour_length


@kernel
def _compute_tour_lengths(locations: Floats) -> Floats:
    """The shortest round trips [scenarios, 2**n] through `locations` [scenarios, n, 2]."""
    scenario_count, n_players, _ = locations.shape
    tour_lengths = np.empty((scenario_count, 1 << n_players))
    path_lengths = np.empty((1 << n_players, n_players))
    for scenario in range(scenario_count):
        _fill_path_lengths(_compute_distances(locations[scenario]), path_lengths, tour_lengths[scenario])
    return tour_lengths
