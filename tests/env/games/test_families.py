import numpy as np
import pytest
from numpy.testing import assert_allclose

import rscg_env as rs


def sample_transitions(chain, n_states=9, count=60):
    games = (rs.random_markov_game("voting", seed, 2, n_states, chain=chain) for seed in range(count))
    return np.array([game.transitions for game in games])


def test_chain_families_match_definitions():
    gaps = np.abs(np.subtract.outer(range(9), range(9)))
    ring, sticky, one_way = (sample_transitions(chain) for chain in ("ring", "sticky", "one-way"))
    assert ((ring > 0) == np.isin(gaps, [0, 1, 8])).all() and ((sticky > 0) == (ring > 0)).all()
    holding = (1 - ring.diagonal(0, 1, 2)) / (1 - sticky.diagonal(0, 1, 2))
    assert holding.min() >= 1 and 9 < holding.max() <= 10
    assert not one_way[:, gaps > 1].any() and one_way.diagonal(1, 1, 2).all()
    assert (one_way.diagonal(-1, 1, 2) == 0).mean() == pytest.approx(1 / 3, abs=0.06)
    assert set(np.count_nonzero(sample_transitions(["ring", "dense"]), axis=(1, 2))) == {27, 81}


@pytest.mark.parametrize("n_states", [1, 2])
def test_chain_families_support_one_and_two_states(n_states):
    assert_allclose(sample_transitions(["ring", "sticky", "one-way"], n_states, 12).sum(axis=2), 1)
