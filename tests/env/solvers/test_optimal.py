"""`optimal_structure` against enumeration and HiGHS."""

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import rscg_env as rs
from tests import reference
from tests.degenerate_games import KINDS, sample_degenerate_game


@pytest.mark.parametrize("kind", KINDS)
def test_optimal_structure_matches_brute_force(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    for n in range(1, 8):
        values = sample_degenerate_game(kind, n, rng)
        welfares = [values[list(structure)].sum() for structure in reference.list_partitions(n)]
        for scale in (1.0, 1e-9, 1e9):
            best = rs.optimal_structure(values * scale)
            assert (best.welfare / scale, welfares[best.index]) == pytest.approx([max(welfares)] * 2)
            assert rs.structure_index(best.structure) == best.index
            assert rs.Structures(n).best(values[None] * scale) == [best.index]


@pytest.mark.parametrize("kind", ["ndcs", "uniform", "negative"])
def test_optimal_structure_matches_milp(kind):
    values = sample_degenerate_game(kind, 9, np.random.default_rng(0))
    partition_constraint = LinearConstraint(reference.build_membership(9).T, 1, 1)
    result = milp(
        -values,
        constraints=partition_constraint,
        integrality=1,
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    assert rs.optimal_structure(values).welfare == pytest.approx(-result.fun)
