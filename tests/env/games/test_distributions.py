"""The families with hidden structure against their definitions, and the tables of a drawn game."""

import copy
import itertools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import rscg_env as rs
from rscg_env.games.coalitions import list_members
from tests import reference

N = 6

# Each function samples the latent traits as the package does, and returns a function of one coalition.


def sample_roles(rng):
    role, skill = rng.integers(3, size=N), rng.uniform(0.5, 1.5, N)

    def compute_mean(group):
        best = [max(skill[i] for i in group if role[i] == present) for present in set(role[group])]
        return sum(best) * {1: 1, 2: 1.3, 3: 2}[len(best)]

    return compute_mean


def sample_tasks(rng):
    has_skill, required_counts = rng.random((N, 6)) < 0.3, rng.integers(2, 5, 5)
    requirements = [
        np.flatnonzero(order < k)
        for order, k in zip(rng.random((5, 6)).argsort(), required_counts, strict=True)
    ]
    rewards = required_counts * rng.uniform(0.5, 2, 5)
    return lambda group: (
        0.3 * len(group)
        + max(rewards[task] * has_skill[group].any(axis=0)[requirements[task]].all() for task in range(5))
    )


def sample_factions(rng):
    faction = rng.integers(3, size=N)
    return lambda group: (
        len(group) + sum(0.5 if a == b else -0.5 for a, b in itertools.combinations(faction[group], 2))
    )


def sample_weakest_link(rng):
    skill = rng.uniform(0.2, 1.8, N)
    return lambda group: len(group) ** 1.3 * skill[group].min()


def sample_energy(rng):
    periods = rng.standard_normal((3, N))

    def compute_mean(group):
        k, saved = len(group), sum(abs(loads[group]).sum() - abs(loads[group].sum()) for loads in periods)
        return 0.5 * k + saved / 2 - 0.15 * k * (k - 1)

    return compute_mean


@pytest.mark.parametrize(
    "family", [sample_roles, sample_tasks, sample_factions, sample_weakest_link, sample_energy]
)
def test_family_matches_reference_definition(family):
    for seed in range(10):
        game = rs.random_game(
            family.__name__.removeprefix("sample_").replace("_", "-"), N, np.random.default_rng(seed)
        )
        compute_mean = family(np.random.default_rng(seed))
        assert game.means == pytest.approx(
            [0, *(compute_mean(list_members(mask)) for mask in range(1, 1 << N))]
        )


def test_noise_scales_only_stds():
    baseline, noisy = (rs.random_game("roles", 4, np.random.default_rng(0), noise) for noise in (1, 3))
    assert noisy.means.tolist() == baseline.means.tolist()
    assert noisy.stds == pytest.approx(3 * baseline.stds) and baseline.stds[1:].all()
    with pytest.raises(ValueError, match="noise"):
        rs.random_game("roles", 4, np.random.default_rng(0), noise=-1)


@pytest.mark.parametrize("game", ["ndcs", [0, 1, 2, 5]])
def test_game_tables_are_read_only(game):
    env = gym.make("rscg_env:RSCG-v0", game=game)
    env.reset(seed=0)
    for copied_env in (env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        for name in ("means", "stds", "values"):
            table = getattr(copied_env.unwrapped.game, name)
            with pytest.raises(ValueError, match="read-only"):
                table[1] = 7
            with pytest.raises(AttributeError, match=name):
                setattr(copied_env.unwrapped.game, name, table + 1)


@pytest.mark.parametrize(
    ("name", "distribution"),
    [
        ("normal", stats.norm(1, 0.1)),
        ("uniform", stats.uniform()),
        ("ndcs", stats.norm()),
        ("exponential", stats.expon()),
        ("beta", stats.beta(0.5, 0.5)),
        ("gamma", stats.gamma(2, scale=2)),
    ],
)
def test_means_follow_named_distribution(name, distribution):
    game, sizes = (
        rs.random_game(name, 12, np.random.default_rng(0)),
        reference.build_membership(12).sum(axis=1)[1:],
    )
    means = game.means[1:]
    standard = (means - sizes) / np.sqrt(sizes) if name == "ndcs" else means / sizes
    assert stats.kstest(standard, distribution.cdf).pvalue > 0.001
    assert stats.kstest(game.stds[1:] / np.abs(means), stats.uniform(0, 0.5).cdf).pvalue > 0.001
    assert game.means[0] == game.stds[0] == 0


def test_synergy_is_pairwise_with_nontrivial_optimum():
    rng = np.random.default_rng(0)
    games = [rs.random_game("synergy", 7, rng).means for _ in range(200)]
    v = games[0]
    assert v[7] == pytest.approx(v[3] + v[5] + v[6] - v[1] - v[2] - v[4])
    assert np.mean([rs.optimal_structure(means).index in (0, 876) for means in games]) < 0.1
