"""The routing game's values against tours enumerated by brute force."""

import itertools
import math

import numpy as np
import pytest

import rscg_env as rs
from rscg_env.games.coalitions import list_members


def measure_tour(locations, order):
    return sum(itertools.starmap(math.dist, itertools.pairwise([(0, 0), *locations[list(order)], (0, 0)])))


@pytest.mark.parametrize("n_players", [1, 6])
@pytest.mark.parametrize("scenario", [0, 31, 63])
def test_value_is_distance_saved_minus_penalty(n_players, scenario):
    game = rs.random_game("routing", n_players, np.random.default_rng(scenario))
    locations = game.locations[scenario]
    for coalition in range(1, 1 << n_players):
        members = list_members(coalition)
        shortest = min(measure_tour(locations, order) for order in itertools.permutations(members))
        separate = sum(measure_tour(locations, [member]) for member in members)
        penalty = 6 * max(game.demands[scenario, members].sum() - 1, 0)
        assert game.scenarios[scenario, coalition] == pytest.approx(separate - shortest - penalty, abs=1e-12)
        tour = game.find_tour(scenario, coalition)
        assert sorted(tour) == members and measure_tour(locations, tour) == pytest.approx(shortest)


def test_features_are_expected_locations():
    game = rs.random_game("routing", 7, np.random.default_rng(0))
    np.testing.assert_allclose(game.features, game.locations.mean(axis=0), atol=4 * 0.2 / 64**0.5)
