import numpy as np
import pytest
from scipy import optimize, sparse, stats

from benchmarks.ratings import simulate_league
from rscg_agents.models.ratings import inference
from rscg_agents.models.ratings.communities import find_communities
from rscg_agents.models.ratings.design import Group, Matches, build_design
from rscg_agents.models.ratings.gaussian import GaussianPosterior
from rscg_agents.models.ratings.likelihood import NOISE_STD


def simulate_matches(n_players, division_count, match_count, rng):
    _, sides, scores, _ = simulate_league(n_players, division_count, 2, match_count, "scores", rng)
    signs = sparse.csr_array(np.eye(n_players)[sides].sum(axis=2).transpose(0, 2, 1) @ [1, -1])
    ones = np.ones(match_count)
    return Matches(signs, scores @ [1, -1], np.sort(rng.random(match_count)), ones, ones > 0)


def build_prior_covariance(design, scales):
    """From the definition: a coefficient is the sum of the innovations in its chain up to itself."""
    chains = np.cumsum(design.groups != Group.DRIFT)
    factor = np.tril(chains[:, None] == chains) * scales[design.groups] * design.multipliers
    return factor @ factor.T


def test_find_communities_recovers_divisions():
    rng = np.random.default_rng(0)
    communities = find_communities(simulate_matches(60, 5, 1000, rng).sides, rng).toarray()
    assert set(map(bytes, np.eye(5, dtype=np.int8).repeat(12, axis=1))) <= set(map(bytes, communities.T))


def test_gaussian_posterior_matches_dense_inverse():
    rng = np.random.default_rng(0)
    matches, scales, precisions = (
        simulate_matches(8, 2, 60, rng),
        rng.uniform(0.3, 1, len(Group)),
        rng.random(60),
    )
    design = build_design(matches, find_communities(matches.sides, rng), 4)
    matrix, posterior = design.matrix.toarray(), GaussianPosterior(design, scales, precisions)
    expected = np.linalg.inv(
        np.linalg.inv(build_prior_covariance(design, scales)) + matrix.T * precisions @ matrix
    )
    np.testing.assert_allclose(posterior.solve(np.eye(len(expected)), 1e-10), expected, atol=1e-7)
    samples, stds = posterior.solve(posterior.sample_gradients(4000, rng), 1e-3), np.sqrt(expected.diagonal())
    np.testing.assert_allclose(np.cov(samples / stds[:, None]), expected / np.outer(stds, stds), atol=0.08)


@pytest.mark.parametrize("max_entries", [10**6, 1500], ids=["all rows", "subset of rows"])
def test_sample_ratings_maximizes_exact_marginal_likelihood(max_entries, monkeypatch):
    monkeypatch.setattr(inference, "_MAX_OPTIMIZATION_ENTRIES", max_entries)
    monkeypatch.setattr(inference, "_MAX_PERIODS", 1)
    matches = simulate_matches(24, 2, 300, np.random.default_rng(0))
    design = build_design(matches, find_communities(matches.sides, np.random.default_rng(1)), 1)
    matrix, medians = design.matrix.toarray(), inference._PRIOR_MEDIANS / np.sqrt([2, 2, 2, 1])

    def compute_loss(log_parameters):
        *scales, unit = np.exp(log_parameters)
        covariance = matrix @ build_prior_covariance(
            design, np.r_[scales, 1]
        ) @ matrix.T + NOISE_STD**2 * np.eye(300)
        factor = stats.Covariance.from_cholesky(unit * np.linalg.cholesky(covariance))
        log_prior = stats.norm.logpdf(np.log(scales / medians)).sum()
        return -stats.multivariate_normal.logpdf(matches.margins, cov=factor) - log_prior

    samples = inference.sample_ratings(matches, np.random.default_rng(1), ordinal=False)
    actual = np.log([*samples.scales[:-1], samples.margin_unit])
    tolerance = 0.2 if max_entries > design.matrix.nnz else 2.0  # in nats
    assert compute_loss(actual) < optimize.minimize(compute_loss, actual, tol=1e-2).fun + tolerance


def test_sample_ratings_tests_drift_on_all_rows(monkeypatch):
    monkeypatch.setattr(inference, "_MAX_OPTIMIZATION_ENTRIES", 1000)
    rng = np.random.default_rng(0)
    matches = simulate_matches(24, 2, 6000, rng)
    # Each skill changes linearly over the log, so constant skills would recover half of the change.
    changes = rng.normal(0, 1, 24)
    margins = rng.normal(matches.sides @ changes * matches.times, 3.5)
    samples = inference.sample_ratings(matches._replace(margins=margins), rng, ordinal=False)
    expected = changes - changes.mean()
    assert samples.margin_unit * samples.skills.mean(axis=1) @ expected > 0.65 * expected @ expected
