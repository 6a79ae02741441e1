import numpy as np
import pytest

from rscg_agents.models.teams.design import build_design, get_effect_indices
from rscg_agents.models.teams.hierarchy import Hyperparameters
from rscg_agents.models.teams.regression import build_size_basis, fit_effects, sample_games
from rscg_env.games.pairs import PAIR_FAMILIES


def sample_teams(rows, n, sizes, rng):
    return rng.random((rows, n)).argsort(axis=1) < rng.choice(sizes, (rows, 1))


def compute_team_means(games, teams):
    pairs = np.einsum("dtj,tj->dt", teams @ games.synergies, teams) / 2
    return games.skills @ teams.T + pairs + games.size_terms[:, teams.sum(axis=1)]


def test_fit_effects_matches_analytic_posterior():
    rng, fit_count = np.random.default_rng(0), 4_000
    members, weights = sample_teams(12, 5, [2, 3], rng), rng.uniform(0.5, 4, 12)
    design = build_design(members, weights, rng.normal(3, 1, 12), 0.0)
    basis, clusters = build_size_basis(design, 5), np.array([0, 0, 1, 1, 0])
    state = 0.5, [0.3, -0.7, 0.4], [0.1, -0.2], clusters
    states = Hyperparameters(*(np.repeat([part], fit_count, axis=0) for part in state))
    normal_samples = rng.standard_normal((15, fit_count)), rng.standard_normal((12, fit_count))
    samples = fit_effects(design, basis, states, *normal_samples, np.zeros((15, fit_count)), 100).effects

    first, second = np.triu_indices(5, 1)
    features = np.c_[members, members[:, first] & members[:, second]].astype(float)
    prior_mean = np.r_[np.zeros(5), 0.4 * ((clusters[first] == clusters[second]) - 0.5)]
    prior_precision = np.diag(np.repeat([0.3, 0.7], [5, 10]) ** -2.0)
    covariance = np.linalg.inv(prior_precision + features.T * weights @ features / 0.25)
    targets = design.targets - basis[members.sum(axis=1)] @ [0.1, -0.2]
    mean = covariance @ (prior_precision @ prior_mean + features.T * weights @ targets / 0.25)
    np.testing.assert_allclose(samples.mean(axis=1), mean, atol=0.04)
    np.testing.assert_allclose(np.cov(samples), covariance, atol=0.035)
    assert get_effect_indices(5)[first, second].tolist() == list(range(5, 15))


def test_sample_games_is_calibrated_at_any_scale():
    rng, errors = np.random.default_rng(1), []
    for factor, noise in ((1, 1), (1e4, 0.5), (1e-3, 2), (1, 1), (30, 1)):
        game, members = PAIR_FAMILIES["synergy"](rng, 14), sample_teams(300, 14, [3, 4], rng)
        payoffs = factor * (game.evaluate(members) + noise * rng.standard_normal(300))
        games = sample_games(members, payoffs, draws=128, rng=rng)
        assert games.noise.mean() / factor == pytest.approx(noise, rel=0.15)
        test_teams = sample_teams(100, 14, [3, 4], rng)
        samples = compute_team_means(games, test_teams) / factor
        errors.append((samples.mean(axis=0) - game.evaluate(test_teams)) / samples.std(axis=0))
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=0.15)


def test_sample_games_infers_unobserved_pairs_from_clusters():
    rng = np.random.default_rng(2)
    game, members = PAIR_FAMILIES["factions"](rng, 24), sample_teams(130, 24, [4], rng)
    games = sample_games(members, game.evaluate(members) + 0.5 * rng.standard_normal(130), draws=64, rng=rng)
    is_unobserved = members.T.astype(int) @ members == 0
    assert (
        np.corrcoef(games.synergies.mean(axis=0)[is_unobserved], game.synergies[is_unobserved])[0, 1] > 0.95
    )


def test_sample_games_shrinks_to_size_means():
    rng = np.random.default_rng(3)
    members = sample_teams(400, 16, [2, 3, 4, 5], rng)
    size_means = np.array([0, 0, 40, 55, 35, 40])
    games = sample_games(
        members, size_means[members.sum(axis=1)] + rng.normal(0, 5, 400), draws=64, rng=rng, by_size=True
    )
    test_teams = sample_teams(200, 16, [2, 3, 4, 5], rng)
    assert (
        np.abs(compute_team_means(games, test_teams).mean(axis=0) - size_means[test_teams.sum(axis=1)]).mean()
        < 1
    )


def test_sample_games_treats_weights_as_counts():
    rng, members = np.random.default_rng(4), np.tile([[True, True, False]], (40, 1))
    games = sample_games(members, np.repeat([0.0, 10], 20), np.repeat([3, 1.0], 20), rng=rng)
    samples = compute_team_means(games, members[:1])
    assert samples.mean() == pytest.approx(2.5, abs=0.1)
    assert samples.std() == pytest.approx(np.sqrt(18.75 / 80), rel=0.2)
