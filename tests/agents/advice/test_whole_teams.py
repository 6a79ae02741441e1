import numpy as np
import pytest
from scipy import stats

from rscg_agents.advice.whole_teams import Hyperparameters, _Model, _sample_states, sample_tables
from rscg_env.games.coalitions import get_coalition_sizes
from tests import reference
from tests.agents.advice.logs import simulate_score_log


def test_model_with_equal_noise_matches_gaussian_process():
    rng, membership, sizes = np.random.default_rng(0), reference.build_membership(4), get_coalition_sizes(4)
    teams = rng.choice([1, 3, 5, 6, 7, 12, 14], 20)
    scores = rng.normal(3 * sizes[teams], 1)
    model = _Model(membership[teams] > 0, scores, np.ones(20))
    hyperparameters = Hyperparameters(0.7, 0.5, 0.4, 0.6, 0.1, 1e8, 1.0, 2.0)
    typical_size = sizes[teams].mean()
    shared = membership @ membership.T
    products = np.outer(sizes, sizes) / typical_size**2
    kernel = model.magnitude**2 * (1 + products + products**2 / 4 + 0.1**2 * (sizes[:, None] == sizes))
    kernel += 0.7**2 * shared / typical_size + 0.5**2 * shared * (shared - 1) / 2 / max(
        typical_size * (typical_size - 1) / 2, 1
    )
    kernel += np.diag(0.4**2 * sizes / typical_size)
    covariance = kernel[np.ix_(teams, teams)] + np.diag(
        (0.6 * sizes[teams] / typical_size) ** 2 + model.rounding_variance
    )

    # Aggregating the rows omits terms that no hyperparameter changes.
    constant = -10 * np.log(2 * np.pi) - np.log(model.counts).sum() / 2
    density = stats.multivariate_normal(cov=covariance).logpdf(scores / model.unit)
    assert model.compute_log_likelihood(hyperparameters) + constant == pytest.approx(density)

    gain = np.linalg.solve(covariance, kernel[teams]).T
    expected = kernel - gain @ kernel[teams]
    expected[15, 15] += (0.5 * model.magnitude) ** 2  # the size that the log lacks
    noise_variances = (0.6 * model.sizes / typical_size) ** 2 + model.rounding_variance
    tables = model.sample_effects(hyperparameters, noise_variances, 20_000, rng)[-1][:, 1:]
    np.testing.assert_allclose(tables.mean(axis=0), (gain @ scores)[1:], rtol=1e-6)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))[1:, 1:]
    np.testing.assert_allclose(np.cov(tables.T / model.unit) / scale, expected[1:, 1:] / scale, atol=0.04)


def test_sample_states_reproduces_normal_distribution():
    centres = np.array([-3, -2, -1, 0, -4, 3, 1, 1])
    states = _sample_states(lambda state: -50 * ((state - centres) ** 2).sum(), 400, np.random.default_rng(0))
    np.testing.assert_allclose(states.mean(axis=0), centres, atol=0.02)
    np.testing.assert_allclose(states.std(axis=0), 0.1, rtol=0.15)


def test_sample_tables_reports_calibrated_deviations():
    errors, is_pair = [], get_coalition_sizes(10) == 2
    for seed in range(4):
        game, log = simulate_score_log(10, 2, 60, 1.0, seed)
        values = sample_tables(log.members, log.scores, np.ones(60), 1000, np.random.default_rng(0))[1][
            :, is_pair
        ]
        errors += list((values.mean(axis=0) - game.table()[is_pair]) / values.std(axis=0))
    assert 0.8 < np.std(errors) < 1.2


def test_sample_tables_gives_each_team_its_own_noise():
    rng, teams, stds = np.random.default_rng(0), np.array([3, 5, 6, 9, 10, 12]), np.array([0.1] * 4 + [1, 1])
    scores = rng.normal(rng.normal(20, 5, 6), stds, (60, 6))
    members = reference.build_membership(4)[np.tile(teams, 60)] > 0
    tables = sample_tables(members, scores.ravel(), np.ones(360), 1000, rng)[1]
    np.testing.assert_allclose(tables[:, teams].std(axis=0), stats.sem(scores), rtol=0.2)
