import numpy as np
import pytest

import rscg_env as rs
from rscg_env.solvers.teams.memetic import run_memetic_search
from rscg_env.solvers.teams.search import TeamSearch


@pytest.mark.parametrize("rules", [None, {"sizes": 4}, {"sizes": (2, 5), "apart": [(0, 1, 2)]}])
def test_run_memetic_search_finds_optimum_among_large_negative_synergies(rules):
    rng = np.random.default_rng(0)
    search = TeamSearch(16, rules)
    for _ in range(3):
        synergies = np.where(rng.random((16, 16)) < 0.3, -1, 1e-6 * rng.random((16, 16)))
        game = rs.PairGame(np.zeros(16), np.triu(synergies, 1))
        start = search.find_best_labels(game.skills, np.zeros((16, 16)), rng)
        labels = run_memetic_search(search.constraints, np.array(game.synergies), start, 1e6, rng)
        optimum = game.table()[list(rs.optimal_structure(game, rules=rules).structure)].sum()
        assert search.is_feasible(labels) and game.welfare(labels) == pytest.approx(optimum, rel=1e-9)
