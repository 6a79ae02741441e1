import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import rscg_env as rs
from benchmarks.intervals import (
    COVERAGE_GAMES,
    GUARANTEED,
    compute_undercoverage_p_value,
    count_covered,
    sample_dictator_game,
)
from rscg_env.estimators.inner import INNER
from rscg_env.estimators.methods import METHODS
from rscg_env.estimators.planned import compute_planned_bounds

VOTING = rs.random_markov_game("voting", 0, 30, discount=0.9)
CHANNEL = rs.random_markov_game("multiple-access", 0, 6)
RUNS = 100  # enough to tell a coverage of 80% from one of 95%
LOG_TERM = np.log(2 / 0.05)


def evaluate_majority(members):
    return members.sum(axis=1) > members.shape[1] / 2


def contains_values(result, exact):
    return ((result.lower - 1e-12 <= exact) & (exact <= result.upper + 1e-12)).all()


def has_nominal_coverage(game, queries, method, **options):
    return compute_undercoverage_p_value(count_covered(game, queries, RUNS, method, **options), RUNS) > 1e-3


@pytest.mark.parametrize("method", GUARANTEED)
@pytest.mark.parametrize("name", COVERAGE_GAMES)
def test_shapley_intervals_have_nominal_coverage(name, method):
    game = COVERAGE_GAMES[name](np.random.default_rng(1))
    assert has_nominal_coverage(game, 10, method) and has_nominal_coverage(game, 400, method)


def test_coverage_check_rejects_75_percent_intervals():
    assert not has_nominal_coverage(rs.VotingGame([1, 1], 2), 400, "pooled", confidence=0.75)


def test_coverage_check_includes_every_method():
    assert set(GUARANTEED) == set(METHODS)


@pytest.mark.parametrize("method", GUARANTEED)
@pytest.mark.parametrize("game", [VOTING, CHANNEL], ids=["voting", "channel"])
def test_intervals_converge_to_exact_values(game, method):
    for intervals, exact in ((rs.shapley_intervals, rs.shapley), (rs.banzhaf_intervals, rs.banzhaf)):
        result = intervals(game, 50_000, method, 0.999, seed=0, joint=True)
        assert contains_values(result, exact(game))
        assert ((result.lower <= result.estimate) & (result.estimate <= result.upper)).all()
        assert result.width.max() < 0.05 * exact(game).sum()


def test_wald_interval_undercovers_and_is_not_guaranteed():
    game = rs.VotingGame([1] * 51, 26)
    assert count_covered(game, 50, 40, "dci2", inner="wald").mean() < 0.7 * 40
    is_guaranteed = {inner: rs.shapley_intervals(game, 50, "dci2", inner=inner).guaranteed for inner in INNER}
    assert [inner for inner in is_guaranteed if is_guaranteed[inner]] == ["hoeffding", "clopper-pearson"]


def test_sci_and_dci1_widths_match_paper():
    weights, counts = VOTING.state_weights, rs.allocate_queries(VOTING, 1001)
    sci, dci1 = (rs.shapley_intervals(VOTING, 1001, method, clip=False) for method in ("sci", "dci1"))
    assert (sci.queries, dci1.queries) == (1000, 1001)
    assert_allclose(sci.width / 2, np.sqrt(weights.sum() ** 2 * LOG_TERM / (2 * 250)))  # equation 5
    assert_allclose(dci1.width / 2, np.sqrt(LOG_TERM / 2 * (weights**2 / counts).sum()))  # equation 8
    assert dci1.width[0] <= sci.width[0]  # Lemma 3
    joint = rs.shapley_intervals(VOTING, 1001, "dci1", joint=True, clip=False)
    assert_allclose(joint.width / dci1.width, np.sqrt(np.log(2 * 30 / 0.05) / LOG_TERM))


def test_sci_uses_range_of_long_run_game():
    game = rs.MarkovGame([[0, 1, 0, 0], [0, 0, 0, 1]], [[0.5, 0.5]] * 2)  # the states' marginals cancel
    assert_allclose(rs.shapley_intervals(game, 10, "sci", clip=False).width, 0)


def test_kl_bounds_match_divergence_and_include_unsampled_state():
    shares, counts = np.array([0.5, 0.4, 0.1]), np.array([30, 10, 0])
    result = compute_planned_bounds("kl", shares, counts, np.array([[6.0], [3.0], [0.0]]), 0.05)
    mean, ceiling = 0.5 * 0.2 + 0.4 * 0.3, 40 * 0.04
    for end in (result.lower[0], result.upper[0] - 0.1):
        divergence = stats.entropy([mean, ceiling - mean], [end, ceiling - end])
        assert 40 * divergence == pytest.approx(LOG_TERM)


@pytest.mark.parametrize(
    ("family", "n", "states", "gain"),
    [("voting", 51, 4, 2), ("voting", 51, 50, 4), ("multiple-access", 17, 4, 2)],
)
def test_auto_is_narrower_than_dci1_and_dci2(family, n, states, gain):
    game = rs.random_markov_game(family, 7, n, states)
    auto, *others = (
        rs.shapley_intervals(game, 10_000, method, seed=0) for method in ("auto", "dci1", "dci2")
    )
    assert auto.method == "pooled"
    assert gain * auto.width.mean() < min(other.width.mean() for other in others)


@pytest.mark.parametrize(("n", "queries"), [(3, 10_000), (4, 100), (4, 10_000), (20, 100_000)])
def test_pooled_is_no_wider_than_dci2_on_dictators(n, queries):
    game = sample_dictator_game(np.random.default_rng(0), n)
    pooled, dci2 = (rs.shapley_intervals(game, queries, method, seed=0) for method in ("pooled", "dci2"))
    assert pooled.width.mean() < dci2.width.mean() and contains_values(pooled, rs.shapley(game))


def test_auto_enumerates_when_table_is_cheaper():
    rows = []

    def evaluate_coalitions(members):
        rows.append(len(members))
        return np.sqrt(members @ np.arange(1.0, 14))

    game = rs.FunctionGame(evaluate_coalitions, 13, (0, 4))
    sampled = rs.shapley_intervals(game, 585)
    assert (sampled.method, sampled.calls, sum(rows)) == ("pooled", 585 * 14, 585 * 14)
    rows.clear()
    result = rs.shapley_intervals(game, 586)
    assert (result.method, result.calls, sum(rows), result.width.max()) == (
        "exact",
        2**13 + 128,
        2**13 + 128,
        0,
    )
    assert_array_equal(result.estimate, rs.shapley(game))


def test_auto_counts_calls_per_player_group():
    result = rs.shapley_intervals(CHANNEL, 22)  # 4 states of 64 coalitions, against 6 players at 2 calls
    assert (result.method, result.queries, result.calls) == ("exact", 22, 256)
    assert rs.shapley_intervals(CHANNEL, 21).calls == 252
    assert rs.shapley_intervals(CHANNEL).queries == 4 * 32


@pytest.mark.parametrize("method", GUARANTEED)
def test_shapley_intervals_are_seeded_and_exact_for_additive_player(method):
    values = [0, 2, 1, 3, 0, 2, 4, 6]  # player 0 always adds 2
    first, again, other = (rs.shapley_intervals(values, 999, method, seed=seed) for seed in (1, 1, 2))
    assert first.lower[0] == first.upper[0] == 2
    assert_array_equal(first.lower, again.lower)
    assert first.estimate[1] != other.estimate[1]


@pytest.mark.parametrize("method", ["auto", "anytime", "sci", "dci1", "dci2", "kl"])
def test_shapley_intervals_reach_requested_width(method):
    for game, width in ((VOTING, 0.3), (CHANNEL, 0.1)):
        result = rs.shapley_intervals(game, width=width, method=method, confidence=0.999, seed=0, clip=False)
        assert result.width.max() <= width and contains_values(result, rs.shapley(game))
        assert result.queries <= rs.queries_needed(game, width, method.replace("auto", "anytime"), 0.999)


def test_queries_needed_is_minimal():
    for method in ("sci", "dci1"):
        fewer = rs.queries_needed(VOTING, 0.5, method) - 1
        assert rs.shapley_intervals(VOTING, fewer, method, clip=False).width.max() > 0.5
    assert rs.queries_needed(rs.VotingGame([1, 1], 2), 0.1, "sci") == 738  # Proposition 2


@pytest.mark.parametrize("method", GUARANTEED)
def test_shapley_intervals_report_function_calls(method):
    rows = []

    def evaluate_coalitions(members):
        rows.append(len(members))
        return 100 + np.sqrt(members @ np.arange(1.0, 7))

    stages = [rs.FunctionGame(evaluate_coalitions, 6, (0, 3))] * 2
    game = rs.MarkovGame(stages, [[0.2, 0.8], [0.5, 0.5]])
    result = rs.shapley_intervals(game, 2001, method, 0.999, seed=0)
    assert result.queries <= 2001 and sum(rows) == result.calls == 7 * result.queries
    assert contains_values(result, rs.shapley(game)) and rs.shapley(game).sum() == pytest.approx(np.sqrt(21))


def test_shapley_intervals_support_2000_players_with_progress_bar(capsys):
    weights = np.linspace(0, 1, 2000, dtype=np.float32)
    game = rs.FunctionGame(lambda members: members @ weights, 2000, (0, 1))
    result = rs.shapley_intervals(game, 8, "dci1", seed=0, progress=True)
    assert_allclose(result.estimate, weights, atol=1e-3)
    printed = capsys.readouterr()
    assert not printed.out and "100%" in printed.err


@pytest.mark.parametrize("method", ["sci", "dci1", "anytime"])
def test_shapley_intervals_memory_is_independent_of_queries(method):
    game, peaks = rs.FunctionGame(evaluate_majority, 9, (0, 1)), []
    for queries in (1, 20_000, 100_000):
        tracemalloc.start()
        rs.shapley_intervals(game, queries, method)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize("method", ["auto", *GUARANTEED])
@pytest.mark.parametrize(
    ("fn", "expected_message"),
    [
        (lambda members: np.full(len(members), np.nan), "NaN"),
        (lambda members: members, "one number per coalition"),
        (lambda members: 2.0 * evaluate_majority(members), "outside marginal_range"),
    ],
)
def test_shapley_intervals_reject_invalid_function(fn, expected_message, method):
    with pytest.raises(ValueError, match=expected_message):
        rs.shapley_intervals(rs.FunctionGame(fn, 5, (0, 1)), 100, method)


@pytest.mark.parametrize(
    ("game", "options", "expected_message"),
    [
        (VOTING, {"queries": 3, "method": "dci1"}, "budget is too small"),
        (VOTING, {"queries": 3, "method": "sci"}, "budget is too small"),
        (VOTING, {"queries": 0}, "queries must be"),
        (VOTING, {"queries": 10, "width": 0.1}, "mutually exclusive"),
        (VOTING, {"width": 1e-5}, "the limit is"),
        (VOTING, {"width": 1e-300}, "the limit is"),
        (VOTING, {"width": 1e-300, "method": "dci2"}, "the limit is"),
        (VOTING, {"width": 1e-300, "method": "sci"}, "the limit is"),
        (VOTING, {"width": 0.1, "method": "pooled"}, "anytime"),
        (VOTING, {"confidence": 95}, "confidence"),
        (VOTING, {"method": "dci"}, "Did you mean"),
        (VOTING, {"inner": "wald"}, "only to method='dci2'"),
        (CHANNEL, {"method": "dci2", "inner": "wilson"}, "strictly inside"),
        (CHANNEL, {"method": "pooled", "queries": 10**8}, "stores at most"),
        (rs.FunctionGame(evaluate_majority, 30), {}, "marginal_range"),
        (rs.FunctionGame(evaluate_majority, 30, (0, 2), binary=True), {}, "strictly inside"),
    ],
)
def test_shapley_intervals_reject_invalid_arguments(game, options, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        rs.shapley_intervals(game, **options)


def test_auto_samples_noisy_function_instead_of_enumerating():
    rng, expected = np.random.default_rng(0), np.array([1.0, 2.0, 3.0])
    game = rs.FunctionGame(lambda members: members @ expected + rng.uniform(-1, 1, len(members)), 3, (-1, 5))
    results = [rs.shapley_intervals(game, 200, seed=seed) for seed in range(RUNS)]
    counts = np.sum([(result.lower <= expected) & (expected <= result.upper) for result in results], axis=0)
    assert {(result.method, result.calls) for result in results} == {("pooled", 128 + 200 * 4)}
    assert compute_undercoverage_p_value(counts, RUNS) > 1e-3
    assert rs.banzhaf_intervals(game, width=0.5, seed=0).method == "anytime"


def test_auto_skips_noise_check_for_function_declared_deterministic():
    result = rs.shapley_intervals(rs.FunctionGame(evaluate_majority, 5, (0, 1), deterministic=True))
    assert (result.method, result.calls) == ("exact", 32)
