import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rscg_env as rs
from rscg_env.envs.markov.known_path import find_optimal_plan

ID, HARD = "rscg_env:MarkovShapley-v0", "rscg_env:MarkovShapleyHard-v0"


def compute_reference_widths(shares, counts, alpha):
    variance = np.where(counts > 0, shares**2 / np.maximum(counts, 1), 0).sum(axis=-1)
    return np.minimum((counts == 0) @ shares + np.sqrt(2 * np.log(2 / alpha) * variance), 1)


def test_find_optimal_plan_matches_enumeration():
    rng, excesses, omitted_count = np.random.default_rng(0), [], 0
    for _ in range(150):
        shares, caps = rng.dirichlet([0.4] * 3), rng.choice([0, 1, 4, 40, 40, 40], 3)
        spent = np.minimum(rng.choice([0, 0, 1, 9], 3), caps)
        queries, plan = spent.sum() + rng.integers(70), np.zeros(3, int)
        width = find_optimal_plan(shares, spent, caps, queries, 0.05, plan)
        assert (spent <= plan).all() and (plan <= caps).all() and plan.sum() <= queries
        assert width == pytest.approx(compute_reference_widths(shares, plan, 0.05))
        all_counts = np.stack(np.meshgrid(*map(np.arange, spent, caps + 1, strict=True)), axis=-1).reshape(
            -1, 3
        )
        excesses.append(
            width
            / compute_reference_widths(shares, all_counts[all_counts.sum(axis=1) <= queries], 0.05).min()
            - 1
        )
        omitted_count += width < 1 and ((plan == 0) & (caps > 0)).any()
    assert omitted_count > 10
    assert max(excesses) < 1e-9


def test_uncapped_plan_equals_allocate_queries():
    env = gym.make_vec(ID, 5, discount=0.9, queries=10**6, max_queries=10**6)
    env.reset(seed=0)
    assert_array_equal(env.plans, [rs.allocate_queries(game, 10**6) for game in env.games])
