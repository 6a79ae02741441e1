import numpy as np
import pytest

import rscg_env as rs
from tests.easy_games import EASY_GAMES

TABULAR = {"agent_options": {"estimator": "tabular"}}


@pytest.mark.parametrize("game", EASY_GAMES)
def test_bayes_reduces_regret_per_round_on_easy_games(game, play_episodes, compute_random_regret):
    options = {"n_players": 4, "game": EASY_GAMES[game]}
    random_regret = compute_random_regret(8, horizon=1, **options)
    short, long = (
        play_episodes("bayes", 8, horizon=rounds, **options)[1].mean() / rounds for rounds in (60, 900)
    )
    assert short < 0.75 * random_regret
    assert long < min(0.15 * random_regret, short)


@pytest.mark.parametrize("name", ["bayes", "thompson"])
def test_agent_finds_best_pair_after_initial_losses(name, play_episodes):
    """A run that converges to a suboptimal structure loses about 0.4 a round."""
    assert play_episodes(name, 40, n_players=3, game=EASY_GAMES["bernoulli"], horizon=1000)[1].max() < 100


@pytest.mark.parametrize("game", ["normal", "uniform", "ndcs", "beta", "synergy"])
def test_bayes_beats_ucb_and_epsilon_greedy(game, play_episodes):
    options = {"n_players": 6, "game": game, "horizon": 60}
    baseline_regrets = (
        play_episodes(baseline, 30, **TABULAR, **options)[1].mean()
        for baseline in ("ucb-core", "epsilon-greedy")
    )
    assert play_episodes("bayes", 30, **options)[1].mean() < 0.8 * min(baseline_regrets)


@pytest.mark.parametrize("name", ["bayes", "thompson"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("n_players", [2, 5])
def test_agent_scales_regret_with_extreme_payoff_units(name, scale, n_players, play_episodes):
    def sample_scaled_game(rng, n_players):
        game = rs.random_game("ndcs", n_players, rng)
        return rs.StochasticGame(game.means * scale, game.stds * scale)

    unscaled, other = (
        play_episodes(name, 8, game=game, n_players=n_players, horizon=50)[1]
        for game in ("ndcs", sample_scaled_game)
    )
    assert unscaled.sum() > 0
    np.testing.assert_allclose(other / scale, unscaled, rtol=1e-6)


@pytest.mark.parametrize("name", ["bayes", "thompson"])
@pytest.mark.parametrize(
    "values", [[0, 0, 0, 1], [0, 0, 0, -1], [0, 1, 1, 2, 1, 2, 2, 4], [0, 0, 0, 0, 0, 0, 1, 0]]
)
def test_agent_solves_noiseless_games_with_equal_values(name, values, play_episodes):
    """One structure is 1 better than all the others, so random play loses at least 50."""
    actions, regrets, _ = play_episodes(name, 4, game=values, horizon=100)
    assert regrets.max() < 20
    assert set(actions[-1]) == {rs.structure_index(rs.optimal_structure(values).structure)}


@pytest.mark.parametrize("name", ["bayes", "thompson"])
@pytest.mark.parametrize("rules", [{"sizes": 2}, {"sizes": (2, 3), "apart": [(0, 1)], "together": [(2, 3)]}])
def test_agent_learns_under_rules(name, rules, play_episodes, compute_random_regret):
    options = {"n_players": 6, "rules": rules, "horizon": 150}
    assert play_episodes(name, 20, **options)[1].mean() < compute_random_regret(20, **options) / 4


def test_bayes_plays_twenty_players(play_episodes):
    assert np.isfinite(play_episodes("bayes", n_players=20, rules={"sizes": 2}, horizon=2)[1]).all()


def test_bayes_limits_exploration_on_bounded_game(play_episodes, compute_random_regret):
    options = {"n_players": 10, "game": "beta", "horizon": 1000}
    assert play_episodes("bayes", 4, **options)[1].mean() < 0.22 * compute_random_regret(4, **options)
