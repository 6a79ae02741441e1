import itertools

import numpy as np
import pytest

import rscg_env as rs
from rscg_agents.advice import configure_round
from rscg_agents.advice.beliefs import PairBelief, _find_best_packings
from rscg_agents.advice.fitting import fit_model
from rscg_env.games.coalitions import get_coalition_sizes
from tests import reference
from tests.agents.advice.logs import simulate_score_log


@pytest.mark.parametrize("n_teams", [1, 2, 3])
def test_find_best_packings_matches_enumeration(n_teams):
    tables = np.random.default_rng(0).normal(size=(5, 128))
    allowed = np.isin(get_coalition_sizes(7), [2, 3]) & (np.arange(128) & 3 != 3)
    choices = np.array(list(itertools.combinations(np.flatnonzero(allowed), n_teams)))
    choices = choices[np.bitwise_or.reduce(choices, axis=1) == choices.sum(axis=1)]
    best = choices[tables[:, choices].sum(axis=2).argmax(axis=1)]
    np.testing.assert_array_equal(np.sort(_find_best_packings(tables, allowed, n_teams)), best)


@pytest.mark.parametrize("uses_local_search", [False, True])
def test_evaluate_labels_compares_with_optimum_of_each_sample(uses_local_search):
    log, rng = simulate_score_log(9, 2, 150, 1.0)[1], np.random.default_rng(0)
    config = configure_round(log, rs.Rules(2, apart=[("p1", "p2")]), absent=["p0"])
    model = fit_model(log, config, None, 0, rng)
    belief = PairBelief(model.games, config.search, rng) if uses_local_search else model.belief
    tables = belief.compute_values(reference.build_membership(8) > 0)
    partitions = reference.list_allowed_partitions(8, {"sizes": 2, "apart": [(0, 1)]})
    totals = tables[:, np.array([list(blocks) for blocks in partitions])].sum(axis=2)
    expected = totals.max(axis=1) - totals[:, totals.mean(axis=0).argmax()]
    probability, shortfalls = belief.evaluate_labels(belief.find_best_labels())
    assert (shortfalls <= expected + 1e-9).all()
    assert shortfalls.mean() == pytest.approx(expected.mean(), rel=0.02)  # a local search may miss an optimum
    assert 0.05 < probability < 0.95 and probability == pytest.approx(np.mean(expected == 0), abs=0.03)


def test_evaluate_labels_lowers_probability_if_search_is_weak():
    log = simulate_score_log(24, 4, 600, 0.1)[1]
    belief = fit_model(log, configure_round(log), None, 0, np.random.default_rng(0)).belief
    best = belief.find_best_labels()
    assert belief.evaluate_labels(best)[0] > 0.7
    belief._effort = 0.01
    probability, shortfalls = belief.evaluate_labels(best)
    assert probability < 0.3 and np.mean(shortfalls == 0) > 0.7
