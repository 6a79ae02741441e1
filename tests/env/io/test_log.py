import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from rscg_env.io.log import Log, read_log
from rscg_env.limits import MAX_PLAYERS
from tests.env.io.samples import (
    EXAMPLES,
    list_results,
)


def test_read_log_preserves_player_order(write_table):
    log = read_log(write_table("".join(f"P{i:02}+P{i + 1:02},{i}\n" for i in range(99))))
    np.testing.assert_array_equal(log.members, (np.eye(100) + np.eye(100, k=1))[:99])
    with pytest.raises(ValueError, match="at most 20 players"):
        log.compute_history()


def test_load_history_matches_env_statistics(write_table):
    env, rng = gym.make("rscg_env:RSCG-v0", game=EXAMPLES / "team.csv"), np.random.default_rng(0)
    env.reset(seed=0)
    names, rows = env.unwrapped.game.names, ["payoff,when,coalition"]
    for action in [14, *rng.integers(15, size=40)]:
        observation, *_, info = env.step(action)
        for block in rs.structure_from_index(action, 4):
            group = [player for player in range(4) if block >> player & 1]
            rows.append(f"{info['coalition_values'][group[0]]},May,{'+'.join(names[i] for i in group[::-1])}")
    history = rs.load_history(write_table("\n".join(rows)))
    assert history.names == names
    np.testing.assert_allclose(history[1:], rs.split_observation(observation)[:3], rtol=1e-5)


def test_read_log_stores_ten_thousand_players_sparsely(write_table):
    players = np.random.default_rng(0).permutation(MAX_PLAYERS).reshape(-1, 4)
    log = read_log(
        write_table("winners,losers\n" + "".join("P{}+P{},P{}+P{}\n".format(*row) for row in players))
    )
    numbers = np.array([int(name[1:]) for name in log.names])
    actual = numbers[log.membership.indices].reshape(-1, 2)
    np.testing.assert_array_equal(np.sort(actual), np.sort(players.reshape(-1, 2)))
    assert log.team_sizes.tolist() == [2] * (MAX_PLAYERS // 2)


def test_log_finds_opponents_only_in_two_sided_matches():
    log = Log(tuple("ABCDEF"), np.eye(6, dtype=bool), np.arange(6.0), np.array([0, 1, 1, -1, 0, 1]))
    assert (log.opponents.tolist(), log.outcomes_only) == ([4, -1, -1, -1, 0, -1], False)


def test_read_log_takes_group_dates_from_first_row(write_table):
    rows = "1970-01-03,1,a,Ana,W\n1970-01-05,1,a,Ana,L\n1970-01-03,1,a,Bo,W\n1970-01-03,1,b,Cy,L"
    log = read_log(write_table(f"date,game,side,player,result\n{rows}"), group_by="date,game,side")
    assert list_results(log) == [("Ana+Bo", 1), ("Ana", 0), ("Cy", 0)]
    assert (log.days().tolist(), log.matches.tolist()) == ([2, 4, 2], [0, -1, 0])


def test_read_log_warns_of_team_without_opponent(write_table):
    rows = "1,a,Ana,3\n1.0,A,Bo,3\n1,b,Cy,1\n2,a,Cy,2"
    log = read_log(write_table(f"game,side,player,score\n{rows}"), group_by="game,side")
    assert list_results(log) == [("Ana+Bo", 3), ("Cy", 1), ("Cy", 2)]
    assert log.warnings == ("Not every team has an opponent: see line 5.",)


@pytest.mark.parametrize(("cell", "note_count"), [("", 1), ("n/a", 1), ("Cy", 0)])
def test_read_log_reports_empty_member_cell(write_table, cell, note_count):
    log = read_log(write_table(f"player 1,player 2,score\nAna,Bo,3\nAna,{cell},4\nBo,Cy,5"))
    assert log.notes[1:] == ("An empty member cell is read as a smaller team: line 3.",) * note_count
