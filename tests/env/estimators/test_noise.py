import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rscg_env as rs
from benchmarks.estimate_games import NOISES, make_noisy_game
from benchmarks.estimates import compute_coverage, compute_mse

pytestmark = pytest.mark.usefixtures("linear_only")


def evaluate_concave_game(members):
    return np.sqrt(members @ 2.0 ** np.arange(members.shape[1]))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("n", "calls"), [(4, 15), (5, 32), (5, 36), (6, 60), (5, 300)])
def test_estimate_shapley_covers_noise_free_values(noise, n, calls):
    game, expected = make_noisy_game(noise, n, seed=2)
    results = [rs.estimate_shapley(game, calls, seed=seed) for seed in range(25)]
    assert compute_coverage(results, expected) >= 0.88  # 95%, less the simulation's sampling error
    assert not any(result.guaranteed or result.calls > calls for result in results)
    assert np.isfinite([result.width for result in results]).all()


def test_estimate_shapley_spends_surplus_on_influential_coalitions():
    rng, expected = np.random.default_rng(0), np.linspace(0.1, 1, 8)
    game = rs.FunctionGame(lambda members: rng.normal(members @ expected), 8)
    results = [rs.estimate_shapley(game, 512, seed=seed) for seed in range(20)]
    error = compute_mse([result.estimate for result in results], expected)
    assert error < compute_mse([rs.shapley(game) for _ in range(200)], expected) / 2 / 2  # two tables' error
    assert np.median([result.width for result in results]) / 2 < 2.5 * np.sqrt(error)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_noisy_intervals_are_proportional_to_payoff_scale(scale):
    game, source = (make_noisy_game("constant", 4)[0] for _ in range(2))
    scaled = rs.FunctionGame(lambda members: scale * source.fn(members), 4)
    expected = rs.estimate_shapley(game, 100, seed=0, batch_size=8).width
    assert_allclose(rs.estimate_shapley(scaled, 100, seed=0, batch_size=8).width / scale, expected)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 6])
def test_estimate_shapley_guarantees_only_after_repeats(n):
    game, required = rs.FunctionGame(evaluate_concave_game, n), 2**n + (16 if n >= 3 else 64)
    for calls in (2, 3, 11, 13, 25, 2**n - 1 + (n == 1), 2**n, required - 1, required, 10**9):
        result = rs.estimate_shapley(game, calls, seed=calls)
        assert min(calls, required) - 1 <= result.calls == len(result.known) <= min(calls, required)
        assert result.guaranteed == (calls >= required) == (not result.width.any())
        if calls >= 2**n:
            assert_allclose(result.estimate, rs.shapley(game))


def test_estimate_shapley_accepts_rounding_error_as_deterministic():
    rng, weights = np.random.default_rng(0), np.linspace(0.1, 1, 6)
    game = rs.FunctionGame(lambda members: rng.permuted(members * weights, axis=1).sum(axis=1), 6)
    assert rs.estimate_shapley(game).guaranteed


def test_estimate_shapley_restores_repeats_from_known():
    game, _ = make_noisy_game("constant", 5)
    first = rs.estimate_shapley(game, 200, seed=0)
    second = rs.estimate_shapley(game, 200, seed=0, known=json.loads(json.dumps(first.known)))
    assert (first.calls, second.calls) == (200, 0)
    assert_allclose([second.lower, second.upper], [first.lower, first.upper])


def test_estimate_shapley_repeats_only_noisy_state_beyond_check():
    noisy, noise_free_values = make_noisy_game("constant", 4)
    exact_stage = rs.FunctionGame(evaluate_concave_game, 4)
    game = rs.MarkovGame([noisy, exact_stage, exact_stage.table()], np.full((3, 3), 1 / 3))
    result = rs.estimate_shapley(game, 1_000, 0.999, seed=0)
    counts = np.bincount([int(key[0]) for key in result.known])
    assert counts[0] > 400 and counts[1:].tolist() == [32, 16] and not result.guaranteed
    assert compute_coverage([result], (noise_free_values + 2 * rs.shapley(exact_stage)) / 3) == 1
