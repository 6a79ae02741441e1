import itertools

import numpy as np
import pytest

from rscg_env.solvers.teams.cover import solve_cover_milp
from rscg_env.solvers.teams.enumeration import Problem
from rscg_env.solvers.teams.search import TeamSearch


@pytest.mark.parametrize("scale", [1e-12, 1e-7, 1, 1e12])
def test_solve_cover_milp_is_unaffected_by_absolute_tolerances(scale):
    problem = Problem(
        TeamSearch(8, {"sizes": 2}).constraints, np.zeros((8, 8)), np.arange(8), np.ones(8, int)
    )
    teams = np.array(list(itertools.combinations(range(8), 2)))
    losses = scale * np.random.default_rng(0).random(len(teams))
    optimum = min(
        losses[list(rows)].sum()
        for rows in itertools.combinations(range(len(teams)), 4)
        if len(set(teams[list(rows)].flat)) == 8
    )
    cover = solve_cover_milp(problem, teams, losses, 100)
    assert losses[cover.labels[teams[:, 0]] == cover.labels[teams[:, 1]]].sum() == optimum
    assert optimum * (1 - 1e-10) < cover.min_loss <= optimum
