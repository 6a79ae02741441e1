import dataclasses

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.ratings import build_log, evaluate_league
from rscg_agents.advice import fit_ratings
from rscg_env.io.log import Log
from tests.agents.advice.logs import read_matches, sample_sides, simulate_score_log


def simulate_outcomes(leads, rng, thresholds=(0.0,)):
    """Scores [matches, 2] whose margin counts the `thresholds` that a logistic performance exceeds."""
    performances = rng.logistic(leads)[:, None]
    return np.c_[(performances > thresholds).sum(axis=1), (-performances > thresholds).sum(axis=1)]


@pytest.mark.parametrize("outcome", ["scores", "wins"])
def test_fit_ratings_is_calibrated_if_divisions_rarely_meet(outcome):
    coverage, loss_ratio = np.mean(
        [evaluate_league((40, 2, 2, 1000), outcome, seed) for seed in range(8)], axis=0
    )
    assert 0.9 <= coverage <= 0.98 and loss_ratio < 1.1


@pytest.mark.parametrize("thresholds", [(0.0,), (0.7,), (0.0, 1.2)], ids=["wins", "draws", "sets"])
def test_fit_ratings_recovers_log_odds_and_home_advantage(thresholds):
    rng, skills = np.random.default_rng(0), np.linspace(-1, 1, 6)
    sides = sample_sides(6, 1, 6000, rng)
    ratings = fit_ratings(
        build_log(sides, simulate_outcomes(skills[sides[..., 0]] @ [1, -1] + 0.4, rng, thresholds), 6)
    )
    assert ratings.in_log_odds and ratings.home_advantage == pytest.approx(0.4, abs=0.08)
    np.testing.assert_allclose(ratings.skills.mean, skills, atol=0.15)
    win, loss = expit(0.8 - thresholds[0]), expit(-0.8 - thresholds[0])
    sides = ["p3"], ["p2"]
    assert ratings.predict_win_probability(*sides, home=True) == pytest.approx(win / (win + loss), abs=0.05)
    assert ratings.predict_draw_probability(*sides, home=True) == pytest.approx(1 - win - loss, abs=0.03)
    assert ratings.predict_win_probability(*sides) + ratings.predict_win_probability(
        *sides[::-1]
    ) == pytest.approx(1)


def test_fit_ratings_infers_no_home_advantage_if_winner_is_first():
    rng, skills = np.random.default_rng(0), np.linspace(-1, 1, 6)
    sides = sample_sides(6, 1, 3000, rng)
    is_loss = rng.logistic(skills[sides[..., 0]] @ [1, -1]) < 0
    sides[is_loss] = sides[is_loss, ::-1]
    ratings = fit_ratings(build_log(sides, np.tile([1, 0], (3000, 1)), 6))
    assert ratings.home_advantage == pytest.approx(0)
    np.testing.assert_allclose(ratings.skills.mean, skills, atol=0.2)


def test_fit_ratings_uses_margins():
    ratings = fit_ratings(
        read_matches(
            [("Ana", "Bo", 21, 5), ("Ana", "Bo", 19, 21), ("Bo", "Ana", 5, 21), ("Bo", "Ana", 21, 19)] * 10
        )
    )
    assert not ratings.in_log_odds and ratings.skills.mean @ [1, -1] == pytest.approx(7 / 2, rel=0.25)
    assert ratings.predict_win_probability(["Ana"], ["Bo"]) > 0.6


def test_fit_ratings_limits_influence_of_mistyped_score():
    rng, skills = np.random.default_rng(0), np.linspace(-2, 2, 6)
    sides = sample_sides(6, 1, 300, rng)
    scores = rng.normal(15 + skills[sides[..., 0]] - skills[sides[:, ::-1, 0]], 1.5)
    scores[100, 0] *= 100
    np.testing.assert_allclose(fit_ratings(build_log(sides, scores, 6)).skills.mean, skills, atol=0.4)


def test_fit_ratings_tracks_drift_in_date_order():
    rng, skills, days = np.random.default_rng(0), np.linspace(-1, 1, 8), np.linspace(0, 1000, 4000)
    sides = sample_sides(8, 1, 4000, rng)
    scores = simulate_outcomes(skills[sides[..., 0]] @ [1, -1] * (days / 500 - 1), rng)
    newest_first = dataclasses.replace(
        build_log(sides[::-1], scores[::-1], 8), days=lambda: days[::-1].repeat(2)
    )
    for log in (build_log(sides, scores, 8), newest_first):
        actual = fit_ratings(log).skills  # averaged over time, every skill is 0
        assert actual.mean @ skills > skills @ skills / 2
        assert (np.abs(actual.mean - skills) < 3 * actual.deviation).all()


@pytest.mark.parametrize("side_count", [3, 12])
def test_fit_ratings_compares_all_sides_of_contest(side_count):
    rng, skills = np.random.default_rng(0), np.linspace(-4, 4, 30)
    players = rng.random((200, 30)).argsort(axis=1)[:, :side_count]
    scores = rng.normal(skills[players] + rng.normal(0, 50, (200, 1)), 2)
    members, matches = np.eye(30)[players.ravel()] > 0, np.arange(200).repeat(side_count)
    actual = fit_ratings(Log(tuple(map(str, range(30))), members, scores.ravel(), matches)).skills
    errors = (actual.mean - skills / 2) / actual.deviation  # a skill is half of its effect on the margin
    assert 0.7 < errors.std() < 1.3 and actual.deviation.max() < 0.4


def test_predict_win_probability_credits_extra_player():
    rng, rows = np.random.default_rng(0), []
    for size in rng.integers(1, 4, 300):
        players = rng.permutation(["Ana", "Bo", "Cy", "Di"])
        rows.append(
            ("+".join(players[:size]), "+".join(players[size:]), *rng.poisson([3 * size, 12 - 3 * size]))
        )
    assert fit_ratings(read_matches(rows)).predict_win_probability(["Ana", "Bo", "Cy"], ["Di"]) > 0.9


@pytest.mark.parametrize("scores", [(1, 0), (3, 3), (21, 15), (1e-9, 0), (1e15, 0)])
@pytest.mark.parametrize("match_count", [1, 30])
def test_fit_ratings_handles_identical_matches(scores, match_count):
    sides = np.tile([[0, 1], [2, 3]], (match_count, 1, 1))
    ratings = fit_ratings(build_log(sides, np.tile(scores, (match_count, 1)), 4))
    probability = ratings.predict_win_probability(["p0", "p1"], ["p2", "p3"])
    assert (ratings.skills.deviation > 0).all()
    assert 0.5 < probability < 1 if scores[0] > scores[1] else probability == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(4))
def test_fit_ratings_recovers_noiseless_skills(seed):
    skills, sides = np.linspace(-3, 3, 10), sample_sides(10, 2, 200, np.random.default_rng(seed))
    leads = skills[sides].sum(axis=2) @ [1, -1]
    np.testing.assert_allclose(
        fit_ratings(build_log(sides, np.c_[leads, -leads], 10)).skills.mean, skills, atol=0.02
    )


def test_predict_win_probability_accepts_only_declared_newcomers():
    ratings = fit_ratings(read_matches([("Ana", "Bo", 1, 0), ("Ana", "Cy", 1, 0)] * 5))
    assert ratings.predict_win_probability(["Zoe"], ["Yan"], newcomers=["Zoe", "Yan"]) == pytest.approx(0.5)
    assert ratings.predict_win_probability(["Ana"], ["Zoe"], newcomers=["Zoe"]) > 0.6
    for first, second, expected_message in [
        (["Anna"], ["Bo"], "unknown player 'Anna'. Did you mean 'Ana'"),
        ("Ana", ["Bo"], "first must be a non-empty list of names"),
        (["Ana"], [], "second must be a non-empty list of names"),
        (["Ana", "Bo"], ["Bo"], "'Bo' appears more than once"),
    ]:
        with pytest.raises(ValueError, match=expected_message):
            ratings.predict_win_probability(first, second)


def test_fit_ratings_rejects_log_without_opponents():
    with pytest.raises(ValueError, match="no row has an opponent"):
        fit_ratings(simulate_score_log(4, 2, 10, 1.0)[1])
