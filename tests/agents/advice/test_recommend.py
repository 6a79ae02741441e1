import dataclasses
from itertools import compress

import numpy as np
import pytest
from scipy import stats

import rscg_env as rs
from benchmarks.ratings import build_log
from rscg_agents.advice import advise, configure_round, fit_ratings
from rscg_env.games.coalitions import get_coalition_sizes
from rscg_env.io.log import Log
from tests.agents.advice.logs import build_score_log, read_matches, sample_sides, simulate_score_log


@pytest.mark.parametrize(("n_players", "size"), [(8, 2), (15, 3)])
def test_advise_recovers_teams_skills_and_synergies_from_long_log(n_players, size):
    game, log = simulate_score_log(n_players, size, 1500, 0.3)
    advice, table = advise(log), game.table()
    structures = rs.Structures(n_players, {"sizes": size})
    assert structures.index((advice.best.teams @ (1 << np.arange(n_players))).tolist()) == structures.best(
        table
    )
    assert advice.noise == pytest.approx(0.3, rel=0.2)
    # Skills and synergies, as reported, sum to each team's difference from the average team.
    teams = np.flatnonzero(get_coalition_sizes(n_players) == size)
    reported = rs.PairGame(advice.skills.mean, advice.synergies.mean).table()[teams]
    np.testing.assert_allclose(reported, table[teams] - table[teams].mean(), atol=0.3)
    np.testing.assert_allclose(advice.synergies.mean.sum(axis=1), 0, atol=1e-6)


@pytest.mark.parametrize("n_players", [6, 14])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e6)])
def test_advise_is_invariant_to_scale_and_offset(n_players, scale, offset):
    log = simulate_score_log(n_players, 2, 400, 0.5)[1]
    expected, actual = advise(log), advise(Log(log.names, log.members, log.scores * scale + offset))
    np.testing.assert_array_equal(actual.best.teams, expected.best.teams)
    assert actual.best.total.deviation / scale == pytest.approx(expected.best.total.deviation, rel=0.2)


@pytest.mark.parametrize("n_players", [6, 14])
def test_advise_explores_beyond_log_of_worthless_singletons(n_players):
    members = np.vstack([np.eye(n_players), np.ones((3, n_players))]) > 0
    log = build_score_log(members, np.r_[np.zeros(n_players), 10, 9.5, 10.5])
    rng = np.random.default_rng(0)
    config = configure_round(log, rs.Rules())
    assert advise(log, config).chance_best < 0.5
    for _ in range(3):
        teams = advise(log, config, rounds_left=100).next.teams
        scores = (teams.sum(axis=1) > 1) * rng.normal(10, 1, len(teams))
        log = Log(log.names, np.vstack([log.members, teams]), np.r_[log.scores, scores])
    assert (advise(log, config).best.teams.sum(axis=1) > 1).sum() >= n_players // 3


@pytest.mark.parametrize("n_players", [4, 14])
@pytest.mark.parametrize("score", [0.0, 7.0])
def test_advise_stays_uncertain_if_all_scores_are_equal(n_players, score):
    members = np.repeat(np.eye(n_players // 2), 2, axis=1) > 0
    advice = advise(build_score_log(members, np.full(len(members), score)))
    assert advice.best.total.deviation > 0.01 and advice.chance_best < 0.6


def test_advise_measures_half_life_from_latest_row():
    _, log = simulate_score_log(5, 2, 40, 1.0)
    one_day = dataclasses.replace(log, days=lambda: np.full(40, 20_000.0))
    assert advise(one_day, half_life=7).skills.mean == pytest.approx(advise(log).skills.mean)


def test_advise_stops_exploring_large_roster_once_game_is_known():
    _, log = simulate_score_log(24, 2, 4_000, 0.01)
    advice = advise(log, configure_round(log, n_teams=3), rounds_left=100)
    assert set(map(bytes, advice.next.teams)) == set(map(bytes, advice.best.teams))


def test_advise_covers_true_skills_in_two_divisions():
    names, covered_count = [letter * 3 for letter in "abcdefghijkl"], 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        skills, rows = np.repeat([2.0, -2.0], 6) + rng.normal(0, 0.5, 12), []
        for match in range(200):
            players = rng.permutation(6)[:4] + 6 * (match % 2) if match % 10 else rng.permutation(12)[:4]
            lead = skills[players] @ [1, 1, -1, -1]
            teams = ["+".join(names[player] for player in side) for side in players.reshape(2, 2)]
            rows.append((*teams, *rng.normal([15 + lead, 15 - lead], 1.5).round()))
        log = read_matches(rows)
        actual, expected = (
            advise(log).skills,
            (skills - skills.mean())[[names.index(name) for name in log.names]],
        )
        covered_count += np.sum(np.abs(actual.mean - expected) < 1.96 * actual.deviation)
        assert (expected[np.argsort(-actual.mean)[:6]] > 0).all()
    assert covered_count >= 54


@pytest.mark.parametrize("n_players", [8, 16])
def test_advise_recovers_synergies_and_scores_from_matches(n_players):
    rng, partners = np.random.default_rng(0), np.arange(n_players) ^ 1
    sides = sample_sides(n_players, 2, 1500, rng)
    leads = 2.0 * (partners[sides[..., 0]] == sides[..., 1]) @ [1, -1]
    log = build_log(sides, rng.normal(15 + np.c_[leads, -leads], 1.5), n_players)
    advice = advise(log)
    np.testing.assert_array_equal(advice.best.teams, np.eye(n_players // 2).repeat(2, axis=1))
    assert advice.best.values.mean.mean() == pytest.approx(17, abs=0.5)
    assert advice.noise == pytest.approx(1.5, rel=0.1) and advice.chance_best > 0.9
    ratings = fit_ratings(log)
    assert len(advice.matches) == n_players // 4
    for first, second, probability in advice.matches:
        names = (list(compress(log.names, advice.next.teams[team])) for team in (first, second))
        assert probability == ratings.predict_win_probability(*names)


def test_advise_balances_log_of_scores():
    game, log = simulate_score_log(6, 3, 2000, 2.0)
    advice, table = advise(log, objective="balance"), game.table()
    ((first, second, probability),) = advice.matches
    margin = game.evaluate(advice.next.teams[[first, second]]) @ [1, -1]
    assert abs(margin) == pytest.approx(np.abs(table - table[::-1])[get_coalition_sizes(6) == 3].min())
    assert probability == pytest.approx(stats.norm.cdf(margin, scale=2 * np.sqrt(2)), abs=0.05)


def test_advise_rates_score_log_of_more_than_100_people():
    rng = np.random.default_rng(0)
    skills, members = rng.normal(10, 2, 150), rng.random((3000, 150)).argsort(axis=1) < 3
    log = build_score_log(members, rng.normal(members @ skills, 1))
    advice = advise(log, configure_round(log, absent=log.names[9:], n_teams=1))
    errors = (advice.skills.mean - skills + skills.mean()) / advice.skills.deviation
    assert np.mean(np.abs(errors) < 1.96) >= 0.9 and advice.skills.deviation.max() < 0.3
    assert advice.best.total.mean == pytest.approx(np.sort(skills[:9])[-3:].sum(), abs=0.7)
    assert advice.noise == pytest.approx(1, rel=0.1)
