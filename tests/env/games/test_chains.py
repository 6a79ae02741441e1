"""State weights and expected visits of Markov chains."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rscg_env as rs
from rscg_env.games.chains import compute_expected_visits, compute_state_weights, fill_doublings


@pytest.mark.parametrize(
    ("transitions", "start", "weights"),
    [
        ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], 1, [1 / 3] * 3),
        ([[0.5, 0.1, 0.4], [0, 1, 0], [0, 0, 1]], 0, [0, 0.2, 0.8]),
        ([[0.5, 0.1, 0.4], [0, 1, 0], [0, 0, 1]], 1, [0, 1, 0]),
        ([[1 - 1e-14, 1e-14], [3e-14, 1 - 3e-14]], 0, [0.75, 0.25]),
    ],
)
def test_state_weights_handle_periodic_reducible_and_slow_chains(transitions, start, weights):
    game = rs.MarkovGame([[0, 1]] * len(weights), transitions, start=start)
    assert_allclose(game.state_weights, weights, rtol=1e-12)


def test_state_weights_match_linear_algebra():
    rng = np.random.default_rng(1)
    for _ in range(200):
        n = rng.integers(1, 8)
        chain = rng.uniform(0.2, 1, (n, n)) * (rng.random((n, n)) < 0.15) + np.eye(n)[rng.integers(n, size=n)]
        chain /= chain.sum(axis=1, keepdims=True)
        start, lazy = int(rng.integers(n)), (chain + np.eye(n)) / 2
        assert_allclose(
            compute_state_weights(chain, None, start), np.linalg.matrix_power(lazy, 2**18)[start], atol=1e-8
        )
        assert_allclose(
            compute_state_weights(chain, 0.9, start),
            np.linalg.inv(np.eye(n) - 0.9 * chain)[start],
            atol=1e-12,
        )


@pytest.mark.parametrize("discount", [None, 0.8])
def test_state_weights_match_simulated_values(discount):
    game, rng = rs.random_markov_game("multiple-access", 2, 4, 3, discount), np.random.default_rng(0)
    earnings = np.column_stack([rs.state_payments(game), [stage.table()[0b101] for stage in game.stages]])
    states, totals = np.zeros(2000, int), 0
    for step in range(400):
        totals += earnings[states] * (discount**step if discount else (step >= 200) / 200)
        states = (rng.random((2000, 1)) > game.transitions.cumsum(axis=1)[states]).sum(axis=1)
    errors = totals.mean(axis=0) - [*rs.shapley(game), game.value(0b101)]
    assert (np.abs(errors) < 4 * totals.std(axis=0) / np.sqrt(2000)).all()


def test_expected_visits_match_summed_powers():
    chain = rs.random_markov_game("voting", 3).transitions
    doublings = np.zeros((5, 2, 4, 4))
    scratch = np.zeros((3, 4))
    doublings[0, 0] = chain
    fill_doublings(doublings)
    for steps in range(32):
        compute_expected_visits(doublings, 2, steps, scratch)
        assert_allclose(scratch[0], sum(np.linalg.matrix_power(chain, k + 1)[2] for k in range(steps)))
