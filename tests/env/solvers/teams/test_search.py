import itertools

import numpy as np
import pytest

from rscg_env.solvers.teams.search import TeamSearch
from tests import reference
from tests.env.solvers.teams.games import convert_to_bitmasks, sample_game


@pytest.mark.parametrize(
    ("n_teams", "rules"),
    [(1, {"sizes": 5}), (2, {"sizes": 4}), (2, {"sizes": (2, 3), "apart": [(0, 1)], "together": [(2, 3)]})],
)
def test_find_best_labels_selects_optimal_subset_of_players(n_teams, rules):
    rng = np.random.default_rng(7)
    search = TeamSearch(9, rules, n_teams=n_teams)
    allowed = [block for block in range(1, 512) if reference.is_allowed(block, rules)]
    choices = [
        blocks
        for blocks in itertools.combinations(allowed, n_teams)
        if np.bitwise_or.reduce(blocks) == sum(blocks)
    ]
    for _ in range(10):
        game, terms = sample_game(9, rng), rng.normal(0, 2, 10)
        table = game.table() + terms[np.bitwise_count(np.arange(512))]
        labels = search.find_best_labels(game.skills, game.synergies, rng, effort=4, size_terms=terms)
        assert search.is_feasible(labels)
        assert table[convert_to_bitmasks(labels)].sum() == pytest.approx(
            table[np.array(choices)].sum(axis=1).max()
        )


def test_is_feasible_matches_reference():
    rng = np.random.default_rng(8)
    outcomes = []
    while len(outcomes) < 600:
        rules = reference.sample_rules(6, rng)
        if list(reference.list_allowed_partitions(6, rules)):
            search = TeamSearch(6, rules)
            for labels in rng.integers(3, size=(20, 6)):
                outcomes.append(
                    all(reference.is_allowed(block, rules) for block in convert_to_bitmasks(labels))
                )
                assert search.is_feasible(labels) == outcomes[-1]
    assert 30 < sum(outcomes) < 570
