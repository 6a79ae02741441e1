"""Conversion between structures and indices, without rules."""

import numpy as np
import pytest

import rscg_env as rs
from tests import reference


@pytest.mark.parametrize("n", range(1, 8))
def test_indices_follow_restricted_growth_strings(n):
    structures = reference.list_partitions(n)
    assert rs.count_structures(n) == len(structures)
    assert [rs.structure_from_index(index, n) for index in range(len(structures))] == structures
    assert [rs.structure_index(structure[::-1]) for structure in structures] == list(range(len(structures)))


def test_ranking_round_trips_at_twenty_players():
    count = rs.count_structures(20)
    assert count == 51_724_158_235_372
    assert rs.structure_from_index(count - 1, 20) == tuple(1 << player for player in range(20))
    for index in np.random.default_rng(0).integers(count, size=200):
        assert rs.structure_index(rs.structure_from_index(index, 20)) == index


@pytest.mark.parametrize("index", [-1, 5, 1.5, True, "1"])
def test_structure_from_index_rejects_invalid_index(index):
    with pytest.raises(ValueError, match="from 0 to 4"):
        rs.structure_from_index(index, 3)


@pytest.mark.parametrize("blocks", [(), (1, 1), (1, 4), (3, 2), (1, 1, 1, 4), (0, 1)])
def test_structure_index_rejects_non_partition(blocks):
    with pytest.raises(ValueError, match="block"):
        rs.structure_index(blocks)
