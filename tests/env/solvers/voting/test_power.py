"""Each exact method for voting power, with several rules and vetoes."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rscg_env as rs
from rscg_env.solvers.voting import power, single_rule
from tests import reference
from tests.voting_games import sample_blocs, sample_voting_game

EXAMPLES = Path(__file__).parents[4] / "examples"
COSTS = {
    "estimate_recursion_cost": single_rule,
    "estimate_deconvolution_cost": single_rule,
    "estimate_meet_in_middle_cost": power,
    "estimate_counting_cost": power,
}


@pytest.fixture(params=COSTS)
def method(request, monkeypatch):
    """Make one method the cheapest wherever it applies."""
    for name, module in COSTS.items():
        monkeypatch.setattr(module, name, lambda *_, cost=0 if name == request.param else 10**10: cost)


def test_method_matches_table(method):
    rng = np.random.default_rng(0)
    for _ in range(60):
        game, table = sample_voting_game(rng, int(rng.integers(1, 10)))
        assert game.table().tolist() == table.tolist()
        assert_allclose(rs.shapley(game), rs.shapley(table), atol=1e-13)
        assert_allclose(rs.banzhaf(game), rs.banzhaf(table), atol=1e-13)


def test_method_gives_null_voter_exact_zero(method):
    assert rs.shapley(rs.VotingGame([4, 4, 4, 2, 2, 1], 12))[-1] == 0


def test_method_matches_reference_owen_value(method):
    rng = np.random.default_rng(1)
    for _ in range(25):
        n = int(rng.integers(1, 7))
        (game, table), blocs = sample_voting_game(rng, n), sample_blocs(rng, n)
        assert_allclose(rs.owen(game, blocs), reference.compute_owen(table, blocs), atol=1e-13)


@pytest.mark.parametrize("share", [0.5, 0.85])
def test_deconvolution_matches_recursion(share):
    weights = np.random.default_rng(2).lognormal(3, 1.2, 121).astype(np.int64) + 1
    rule = (weights, int(share * weights.sum()), 61, lambda share: None)
    assert_allclose(
        single_rule.solve_by_deconvolution(*rule), single_rule.solve_by_recursion(*rule), rtol=0, atol=1e-13
    )


def test_large_weights_match_equivalent_small_weights():
    small = np.random.default_rng(3).integers(1, 30, 30)
    large = small * 10**6 + np.arange(30)  # the additions never make up a million
    quota = int(0.65 * small.sum())
    for extra, min_sizes in (([], []), ([[1] * 30], [17])):
        fine, coarse = (
            rs.VotingGame([row, *extra], [threshold, *min_sizes])
            for row, threshold in ((large, quota * 10**6), (small, quota))
        )
        assert_allclose(rs.shapley(fine), rs.shapley(coarse), atol=1e-13)


def test_eu_council_matches_published_power():
    """From github.com/oceanwhiskey/power_bdd, src/power_bdd/tests/test_bdd.py at d5066bf."""
    quota = {"Population": "65%", "members": "55%"}
    game = rs.load_game(EXAMPLES / "eu-council-2019.csv", quota, blockers=4)
    voters = [game.names.index(name) for name in ("Germany", "France", "Poland", "Luxembourg", "Malta")]
    shapley = [0.14645588268788, 0.11209421991189, 0.06241470459266, 0.00900223413684, 0.00883986193483]
    banzhaf = [0.17020191252232, 0.13922742009163, 0.08346369862556, 0.03013791143894, 0.02993607521057]
    assert_allclose(
        [rs.shapley(game)[voters], rs.banzhaf(game)[voters]], [shapley, banzhaf], rtol=0, atol=1e-13
    )


def test_security_council_matches_published_power():
    game = rs.load_game(EXAMPLES / "security-council.csv", 9)
    assert_allclose(rs.shapley(game), [421 / 2145] * 5 + [4 / 2145] * 10)
