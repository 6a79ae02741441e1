"""`GroupLabels`."""

import copy
import itertools

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import data_equivalence

import rscg_env as rs
from tests import reference
from tests.env.envs.cases import RSCG


def test_labels_select_matching_structure():
    env = gym.make(RSCG, n_players=4)
    env.reset(seed=0)
    wrapped = rs.GroupLabels(copy.deepcopy(env))
    assert data_equivalence(wrapped.step([3, 0, 3, 2]), env.step(rs.structure_index((5, 2, 8))), exact=True)
    for action in [0, 1, 2], [0, 1, 2, 4], [0, 1, 2, -1], [0.0, 1, 2, 3]:
        with pytest.raises(ValueError, match="4 integer labels from 0 to 3"):
            wrapped.step(action)


def test_infeasible_labels_select_nearest_structure():
    rules = {"sizes": [1, 2], "apart": [[0, 3]]}
    env = rs.GroupLabels(gym.make(RSCG, n_players=4, rules=rules))

    def count_differing_pairs(labels, structure):
        return sum(
            (labels[i] == labels[j]) != any(block >> i & block >> j & 1 for block in structure)
            for i, j in itertools.combinations(range(4), 2)
        )

    for labels in itertools.product(range(4), repeat=4):
        structure = env.unwrapped.structures.structure(env.action(labels))
        nearest = min(
            count_differing_pairs(labels, candidate)
            for candidate in reference.list_allowed_partitions(4, rules)
        )
        assert count_differing_pairs(labels, structure) == nearest
