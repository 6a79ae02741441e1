import numpy as np
import pytest
from scipy import stats

import rscg_env as rs
from rscg_agents.models.posterior import compute_posterior
from rscg_agents.models.posterior.evidence import INTERCEPT_VARIANCE, extract_evidence
from rscg_agents.models.posterior.structured import fit_structured, predict_structured
from rscg_env.games.coalitions import get_coalition_sizes
from tests import reference

TABULAR = {"agent_options": {"estimator": "tabular"}}


def compute_marginals(n_players, payoffs):
    """The means and stds [2**n] after observing `payoffs`, a list for each bitmask."""
    counts, means, stds = np.zeros((3, 1 << n_players))
    for block, samples in payoffs.items():
        counts[block], means[block] = len(samples), np.mean(samples)
        stds[block] = np.std(samples, ddof=1) if len(samples) > 1 else 0
    posterior = compute_posterior(counts[None], means[None], stds[None])
    return posterior.means[0], posterior.stds[0]


def test_fit_structured_matches_gaussian_process(play_episodes):
    observation = play_episodes("random", n_players=5, game="synergy", horizon=12, **TABULAR)[2][0]
    sizes, membership = get_coalition_sizes(5), reference.build_membership(5)
    evidence, (skill, pair, remainder) = (
        extract_evidence(*rs.split_observation(observation)[:3], sizes),
        (0.4, 0.3, 0.1),
    )
    shared, pairs = membership @ membership.T, sizes * (sizes - 1) / 2
    kernel = 0.05 + INTERCEPT_VARIANCE * np.outer(sizes, sizes) + 0.01 * np.outer(pairs, pairs)
    kernel = evidence.scale**2 * kernel + skill**2 * shared + pair**2 * shared * (shared - 1) / 2
    observed, sizes_observed = evidence.coalitions, evidence.sizes
    covariance = kernel[np.ix_(observed, observed)] / np.outer(sizes_observed, sizes_observed) + np.diag(
        remainder**2 / sizes_observed + evidence.errors
    )
    cross = kernel[:, observed] / sizes_observed
    likelihood, factor = fit_structured(evidence, 5, np.array([skill, pair, remainder]))
    predict_structured(factor, 5, *(result := np.empty((2, 32))))
    density = stats.multivariate_normal(cov=covariance).logpdf(evidence.payoffs)
    assert likelihood - len(observed) / 2 * np.log(2 * np.pi) == pytest.approx(density)
    np.testing.assert_allclose(result[0], cross @ np.linalg.solve(covariance, evidence.payoffs), rtol=1e-7)
    np.testing.assert_allclose(
        result[1], np.diag(kernel - cross @ np.linalg.solve(covariance, cross.T)), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("game", "offset", "structured"),
    [("ndcs", 0, False), ("normal", 0, False), ("synergy", 0, True), ("synergy", 1e5, True)],
)
def test_compute_posterior_is_calibrated_and_detects_structure(game, offset, structured, play_episodes):
    games = [rs.random_game(game, 7, np.random.default_rng(seed)) for seed in range(40)]
    if offset:
        games = [rs.StochasticGame(g.means + offset * get_coalition_sizes(7), g.stds / 2) for g in games]
    remaining = iter(games)
    options = {"game": lambda rng, n: next(remaining), "n_players": 7, "horizon": 60}
    observations = play_episodes("random", 40, **TABULAR, **options)[2]
    posterior = compute_posterior(*rs.split_observation(observations)[:3])
    errors = (posterior.means - [game.means for game in games])[:, 1:] / posterior.stds[:, 1:]
    assert 0.88 < (np.abs(errors) < 1.96).mean() < 0.99
    assert (posterior.structure_probability.mean() > 0.5) == structured


def test_compute_posterior_keeps_unobserved_size_uncertain():
    means, stds = compute_marginals(6, {**{1 << player: [0] for player in range(6)}, 63: [10, 9.5, 10.5]})
    assert 3 * (means[3] + 1.5 * stds[3]) > means[63] + 1.5 * stds[63]


@pytest.mark.parametrize("second", [10, 10.001])
def test_compute_posterior_assumes_noise_after_two_equal_payoffs(second):
    stds = compute_marginals(4, {3: [10, second], 12: [3], 5: [10], 10: [6], 9: [2], 6: [10]})[1]
    assert stds[3] > 0.1 and stds[12] > 0.3


@pytest.mark.parametrize("payoff", [0, 5])
def test_compute_posterior_keeps_unobserved_coalition_uncertain(payoff):
    stds = compute_marginals(5, {block: [payoff * block.bit_count()] * 3 for block in range(1, 30)})[1]
    assert stds[30] > 3 * stds[29] > 0
