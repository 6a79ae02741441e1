import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rscg_env as rs
from rscg_agents import make_agent
from tests.agents.markov.episodes import ID, play_episodes


def test_equal_per_visit_approaches_theorem_4_bound():
    widths, counts, _ = play_episodes("equal-per-visit", 5, queries=10_000, horizon=2000)
    assert_array_equal(counts.sum(axis=1), 10_000)
    assert not (counts % 5).any()
    assert_allclose(widths / 2 * np.sqrt(10_000), np.sqrt(np.log(2 / 0.05) / 2), rtol=0.01)


def test_first_visit_spends_the_optimal_allocation():
    _, counts, games = play_episodes("first-visit", 10, discount=0.9, max_queries=1000, horizon=300)
    assert_array_equal(counts, [rs.allocate_queries(game, 1000) for game in games])


@pytest.mark.parametrize("interval", ["dci1", "dci2", "kl", "anytime"])
def test_top_up_beats_equal_per_visit_under_a_discount(interval):
    top_up, equal = (
        play_episodes(name, discount=0.7, interval=interval)[0] for name in ("top-up", "equal-per-visit")
    )
    assert top_up.mean() < 0.97 * equal.mean()


def test_top_up_reallocates_budget_of_unvisited_states():
    top_up, first = (
        play_episodes(name, n_states=10, horizon=40, discount=0.9) for name in ("top-up", "first-visit")
    )
    assert top_up[1].sum() > first[1].sum() and top_up[0].mean() < first[0].mean()


def test_random_samples_actions_uniformly():
    env = gym.make(ID, max_queries=4)
    actions = make_agent("random", env, seed=0).predict(np.tile(env.reset()[0], (5000, 1)))[0]
    assert_allclose(np.bincount(actions), [1000] * 5, rtol=0.1)


@pytest.mark.parametrize("interval", ["dci1", "anytime"])
@pytest.mark.parametrize("name", ["random", "equal-per-visit", "first-visit", "top-up", "ppo"])
def test_agent_is_invariant_to_payoff_scale(name, interval):
    game = rs.random_markov_game("multiple-access", 0, 4, 5, chain="ring")
    results = []
    for scale in (1.0, 1e-6, 1e6):
        scaled = rs.MarkovGame([scale * stage.table() for stage in game.stages], game.transitions, 0.8)
        results.append(play_episodes(name, 5, game=scaled, interval=interval, horizon=30, queries=300))
    (expected_widths, expected_counts, _), *scaled_results = results
    assert expected_widths.min() < 1
    for widths, counts, _ in scaled_results:
        assert_array_equal(counts, expected_counts)
        assert_allclose(widths, expected_widths, rtol=1e-6)
