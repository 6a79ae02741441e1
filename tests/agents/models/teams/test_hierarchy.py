import itertools

import numpy as np
import pytest

from rscg_agents.models.teams.design import build_design
from rscg_agents.models.teams.hierarchy import PAIR_STD, SKILL_STD, GibbsSampler
from rscg_agents.models.teams.regression import build_size_basis
from rscg_env.games.pairs import PAIR_FAMILIES


def test_gibbs_sampler_matches_conjugate_noise_posterior():
    # One team with 4 payoffs, and a flat prior on its mean. The prior adds 2 degrees of freedom at variance
    # 0.25, so (sum of squares + 0.5) / noise² is chi-squared with 4 - 1 + 2 degrees of freedom.
    design = build_design(np.ones((1, 2), bool), np.array([4.0]), np.array([1.0]), 3.0)
    states = GibbsSampler(2, np.random.default_rng(0)).sample_states(design, np.full((3, 1), 1e3), 4_000)
    statistic = (design.sum_of_squares + 0.5) / states.noise**2
    assert statistic.mean() == pytest.approx(5, rel=0.05)
    assert statistic.var() == pytest.approx(10, rel=0.15)


def test_gibbs_sampler_mixes_stds_on_precise_payoffs():
    # Here the effects are almost known, so only the centred update can move the stds.
    rng = np.random.default_rng(1)
    teams = [*itertools.combinations(range(8), 1), *itertools.combinations(range(8), 2)]
    members = np.array([np.isin(np.arange(8), team) for team in teams])
    payoffs = PAIR_FAMILIES["synergy"](rng, 8).evaluate(members)
    design = build_design(members, np.full(len(teams), 1e3), payoffs, 1e3)
    states = GibbsSampler(8, rng).sample_states(design, build_size_basis(design, 8), 1_500)
    for index in (SKILL_STD, PAIR_STD):
        stds = np.abs(states.scales[500:, index])
        assert np.corrcoef(stds[1:], stds[:-1])[0, 1] < 0.8
