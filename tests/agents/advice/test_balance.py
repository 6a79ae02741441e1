import itertools

import numpy as np
import pytest

import rscg_env as rs
from rscg_agents.advice.balance import find_balanced_labels
from rscg_env.solvers.teams.search import TeamSearch
from tests import reference


@pytest.mark.parametrize(
    ("n_players", "n_teams", "rules"),
    [
        (10, 2, {"sizes": 5}),
        (9, 2, {"sizes": (4, 5)}),
        (8, 4, {"sizes": 2, "apart": [(0, 1, 2)]}),
        (9, 4, {"sizes": 2}),
        (7, 6, {"sizes": 1}),
        (9, 2, {"sizes": 4, "together": [(0, 1)], "apart": [(2, 3), (1, 4)]}),
    ],
)
def test_find_balanced_labels_matches_enumeration(n_players, n_teams, rules):
    rng, search = np.random.default_rng(0), TeamSearch(n_players, rules, n_teams=n_teams)
    game = rs.PairGame(rng.normal(size=n_players), np.triu(rng.normal(0, 0.3, (n_players, n_players)), 1))
    size_terms, table = rng.normal(size=n_players + 1), game.table()
    playing_count = min(n_players, n_teams * np.max(rules["sizes"]))
    allowed = [team for team in range(1, 1 << n_players) if reference.is_allowed(team, rules)]
    costs = {}
    for teams in itertools.combinations(allowed, n_teams):
        if sum(teams).bit_count() == playing_count == sum(map(int.bit_count, teams)):
            strengths = [table[team] + size_terms[team.bit_count()] for team in teams]
            orders = np.array(list(itertools.permutations(strengths)))
            costs[teams] = ((orders[:, ::2] - orders[:, 1::2]) ** 2).sum(axis=1).min()
    labels = find_balanced_labels(search, game.skills, game.synergies, size_terms, rng)
    actual = sorted(int((labels == team) @ (1 << np.arange(n_players))) for team in range(n_teams))
    assert costs[tuple(actual)] == pytest.approx(min(costs.values()))
