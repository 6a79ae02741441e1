import json
import shelve
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import rscg_env as rs
from benchmarks import estimate_games
from rscg_env.estimators import calls
from tests.env.estimators.games import evaluate_mixed_game


class RecordingFunction:
    """A function that records its coalitions, and raises `error` once a batch would exceed `limit`."""

    def __init__(self, fn=evaluate_mixed_game, limit=np.inf, error=RuntimeError):
        self.fn, self.limit, self.error, self.coalitions = fn, limit, error, []

    def __call__(self, members):
        if len(self.coalitions) + len(members) > self.limit:
            raise self.error
        self.coalitions += [row.tobytes() for row in members]
        return self.fn(members)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8, 70])
def test_estimate_shapley_respects_budget_and_efficiency(n, linear_only):
    total = np.diff(evaluate_mixed_game(np.array([[False] * n, [True] * n])))
    for budget in (2, 3, 7, 10, 11, 15, 31, 60, 129, 254, 255, 256, 1500):
        fn = RecordingFunction()
        result = rs.estimate_shapley(rs.FunctionGame(fn, n, deterministic=True), budget, seed=budget)
        assert (
            min(budget, 2**n) - 1 <= len(set(fn.coalitions)) == len(fn.coalitions) == result.calls <= budget
        )
        assert result.estimate.sum() == pytest.approx(total[0])
        assert result.guaranteed == (budget >= 2**n) == (result.width == 0).all()
        assert ((result.lower <= result.estimate) & (result.estimate <= result.upper)).all()


def test_estimate_shapley_enumerates_and_ignores_marginal_range():
    result = rs.estimate_shapley(rs.FunctionGame(evaluate_mixed_game, 9, (0, 1e-9)), 10**12)
    assert result.calls == 512 + 64  # the table has ties, so the check for noise takes 64 repeats
    assert result.guaranteed and not result.width.any()
    assert_allclose(result.estimate, rs.shapley(rs.FunctionGame(evaluate_mixed_game, 9)))
    assert_allclose(rs.estimate_shapley([0, 1, 2, 5]).estimate, [2, 3])


@pytest.mark.parametrize(("budget", "noise"), [(14, 0), (40, 0), (200, 0), (800, 0), (200, 0.3), (800, 0.3)])
def test_estimate_shapley_is_unbiased_and_covers_with_linear_surrogate(budget, noise, linear_only):
    rng, exact = np.random.default_rng(0), rs.shapley(rs.FunctionGame(evaluate_mixed_game, 10))
    game = rs.FunctionGame(
        lambda members: evaluate_mixed_game(members) + rng.normal(0, noise, len(members)), 10
    )
    results = [rs.estimate_shapley(game, budget, seed=seed) for seed in range(30)]
    errors, margins = np.array([(result.estimate - exact, result.width / 2) for result in results]).swapaxes(
        0, 1
    )
    assert np.mean(np.abs(errors) <= margins) >= 0.92
    assert (np.abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / np.sqrt(30)).all()
    assert not noise or np.median(margins) < 4 * np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(("name", "peer_error"), [("college", 152e-6), ("soum", 690e-6)])
def test_estimate_shapley_halves_error_of_shapiq(name, peer_error):
    game, exact = estimate_games.GAMES[name]()
    result = rs.estimate_shapley(game, 2_000, seed=0)
    assert np.mean((result.estimate - exact) ** 2) < peer_error / 2
    assert np.mean((result.lower <= exact) & (exact <= result.upper)) >= 0.9
    assert np.median(result.width) / 2 < 2 * np.sqrt(peer_error)


def test_make_maxima_game_matches_enumeration():
    game, exact = estimate_games.make_maxima_game(np.random.default_rng(0).integers(4, size=(6, 3)))
    assert_allclose(exact, rs.shapley(game), atol=1e-12)


def test_estimate_shapley_cancels_pairwise_interactions_at_any_scale():
    synergies = np.random.default_rng(0).normal(size=(12, 12))
    exact = (synergies + synergies.T).sum(axis=1) / 2
    for unit in (1e-150, 1e150):
        game = rs.FunctionGame(
            lambda members, unit=unit: unit * (members @ synergies * members).sum(axis=1), 12
        )
        result = rs.estimate_shapley(game, 150, seed=0)
        assert_allclose(result.estimate / unit, exact, atol=1e-6)
        assert 0 < result.width.max() / unit < 1


@pytest.mark.parametrize("fn", [lambda members: np.ones(len(members)), lambda members: members.all(axis=1)])
def test_estimate_shapley_handles_constant_interior_values(fn):
    game = rs.FunctionGame(fn, 9)
    assert_allclose(rs.estimate_shapley(game, 120, seed=0).estimate, rs.shapley(game), atol=1e-12)


def test_estimate_shapley_allocates_calls_by_state_weight(linear_only):
    frequent, rare, unreachable = (
        RecordingFunction(),
        RecordingFunction(lambda members: evaluate_mixed_game(members[:, ::-1])),
        RecordingFunction(),
    )
    stages = [rs.FunctionGame(fn, 8, deterministic=True) for fn in (frequent, rare, frequent, unreachable)]
    game = rs.MarkovGame(stages, [[0.5, 0.1, 0.4, 0]] * 4, discount=0.9)
    result = rs.estimate_shapley(game, 200, 0.999, seed=0)
    assert len(set(frequent.coalitions)) + len(set(rare.coalitions)) == result.calls <= 200
    assert (
        len(frequent.coalitions) > 3 * len(rare.coalitions) > 0
        and not unreachable.coalitions
        and not result.guaranteed
    )
    enumerated, exact = rs.estimate_shapley(game, 512, known=result.known), rs.shapley(game)
    assert ((result.lower <= exact) & (exact <= result.upper)).all() and np.isfinite(result.width).all()
    assert enumerated.guaranteed and enumerated.calls == 512 - result.calls
    assert_allclose(enumerated.estimate, exact)


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("limit", [1, 45, 333])
def test_estimate_shapley_resumes_after_exception(error, limit, linear_only):
    fn = RecordingFunction(limit=limit, error=error)
    game = rs.FunctionGame(fn, 12, deterministic=True)
    with pytest.raises(error, match="already computed") as caught:
        rs.estimate_shapley(game, 400, seed=0)
    call_count, fn.limit = len(fn.coalitions), np.inf
    assert len(caught.value.known) == call_count > 0
    result = rs.estimate_shapley(game, 400, known=json.loads(json.dumps(caught.value.known)), seed=1)
    assert 399 <= len(set(fn.coalitions)) == len(fn.coalitions) == call_count + result.calls <= 400
    assert_allclose(result.estimate, rs.shapley(rs.FunctionGame(evaluate_mixed_game, 12)), atol=0.08)


def test_estimate_shapley_persists_known_in_shelve(tmp_path, linear_only):
    game, results = rs.FunctionGame(evaluate_mixed_game, 12), []
    for budget in (100, 600, 50):
        with shelve.open(str(tmp_path / "calls")) as known:
            results.append(rs.estimate_shapley(game, budget, known=known, seed=0))
    assert [result.calls for result in results] == [100, 500, 0]
    assert results[2].width.mean() == pytest.approx(results[1].width.mean(), rel=0.2)


def test_estimate_shapley_calls_slow_function_with_batches_of_one(monkeypatch):
    batches = []

    def evaluate_slowly(members):
        batches.append(len(members))
        time.sleep(0.001)
        return evaluate_mixed_game(members)

    monkeypatch.setattr(calls, "_SECONDS_PER_BATCH", 0.001)
    rs.estimate_shapley(rs.FunctionGame(evaluate_slowly, 4, deterministic=True))
    rs.estimate_shapley(rs.FunctionGame(evaluate_slowly, 4, deterministic=True), batch_size=7)
    assert batches == [1] * 16 + [7, 7, 2]


def test_estimate_shapley_is_reproducible_when_function_mutates_argument(capsys):
    def evaluate_and_mutate(members):
        values, members[:] = evaluate_mixed_game(members), False
        return values

    first = rs.estimate_shapley(rs.FunctionGame(evaluate_mixed_game, 9), 100, seed=1)
    assert capsys.readouterr().err == ""
    assert_array_equal(
        rs.estimate_shapley(rs.FunctionGame(evaluate_and_mutate, 9), 100, seed=1, progress=True).lower,
        first.lower,
    )
    printed = capsys.readouterr()
    assert not printed.out and "Calling" in printed.err and "100%" in printed.err


@pytest.mark.parametrize(
    ("game", "options", "expected_message"),
    [
        (evaluate_mixed_game, {}, "FunctionGame"),
        (rs.FunctionGame(evaluate_mixed_game, 5), {"calls": 1}, "at least 2"),
        (rs.FunctionGame(evaluate_mixed_game, 5), {"calls": 2.5}, "calls must be an integer"),
        (rs.FunctionGame(evaluate_mixed_game, 5), {"confidence": 95}, "confidence"),
        (rs.FunctionGame(evaluate_mixed_game, 5), {"batch_size": 0}, "batch_size"),
        (rs.FunctionGame(evaluate_mixed_game, 5), {"known": [1]}, "known must be a dict"),
        (rs.FunctionGame(evaluate_mixed_game, 5), {"known": {"0:0101": 1.0}}, "not from this game"),
        (rs.FunctionGame(evaluate_mixed_game, 5), {"known": {"1:01010": 1.0}}, "not from this game"),
        (rs.FunctionGame(evaluate_mixed_game, 5), {"known": {"0:01010": np.nan}}, "finite"),
        (rs.FunctionGame(evaluate_mixed_game, 50), {"calls": 10**9}, "at most 671,088"),
        (
            rs.FunctionGame(lambda members: np.where(members.all(axis=1), np.nan, 0), 2),
            {},
            r"NaN.*\['0', '1'\]",
        ),
    ],
)
def test_estimate_shapley_rejects_invalid_arguments(game, options, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        rs.estimate_shapley(game, **options)


def test_estimate_shapley_preserves_thread_limit_and_is_independent_of_it():
    threads, estimates = set(), []

    def record_threads(members):
        threads.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return evaluate_mixed_game(members)

    for limit in (1, 2):
        threads.clear()
        with threadpool_limits(limit):
            estimates.append(rs.estimate_shapley(rs.FunctionGame(record_threads, 12), 600, seed=0).estimate)
        assert threads == {limit}
    np.testing.assert_array_equal(*estimates)
