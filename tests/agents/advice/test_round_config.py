import numpy as np
import pytest

import rscg_env as rs
from rscg_agents.advice.round_config import configure_round, infer_default_rules
from rscg_env.io.log import Log


def build_log_with_sizes(n_players, sizes, has_opponents=True):
    members = np.random.default_rng(0).random((len(sizes), n_players)).argsort(axis=1) < np.c_[sizes]
    matches = np.arange(len(sizes)) // 2 if has_opponents else np.full(len(sizes), -1)
    return Log(tuple(map(str, range(n_players))), members, np.zeros(len(sizes)), matches)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([1] + [2] * 20 + [9], (2, 2)), ([3, 4, 5] * 5 + [1], (3, 5)), ([2, 2, 1] * 4, (2, 2))],
)
def test_infer_default_rules_ignores_rare_sizes(sizes, expected):
    assert infer_default_rules(build_log_with_sizes(10, sizes, False)).get_size_range(10) == expected


@pytest.mark.parametrize(
    ("n_players", "sizes", "rules", "n_teams", "expected"),
    [
        (10, [2, 2], None, None, [2] * 4),
        (10, [2, 2], None, 5, [2] * 5),
        (7, [1, 1], None, None, [1] * 6),
        (13, [5, 6], None, None, [6, 6]),
        (11, [5, 6], None, None, [5, 6]),
        (22, [5, 6], None, None, [5, 5, 6, 6]),
        (11, [5, 5, 6, 6], None, None, [5, 5]),
        (11, [5, 5], rs.Rules((5, 6)), None, [5, 6]),
        (12, [3, 3], rs.Rules(), None, [3] * 4),
    ],
)
def test_configure_round_forms_even_number_of_sides(n_players, sizes, rules, n_teams, expected):
    search = configure_round(build_log_with_sizes(n_players, sizes * 5), rules, n_teams=n_teams).search
    labels = search.find_best_labels(
        np.ones(n_players), np.zeros((n_players, n_players)), np.random.default_rng(0)
    )
    assert sorted(np.bincount(labels[labels >= 0])) == expected


def test_configure_round_rejects_too_few_players_for_match():
    with pytest.raises(ValueError, match="3 present cannot fill two teams of 2"):
        configure_round(build_log_with_sizes(4, [2, 2]), absent=["0"])
