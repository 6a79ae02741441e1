import re

import pandas as pd
import pytest

from rscg_env.io.log import read_log
from rscg_env.limits import MAX_PLAYERS
from tests.env.io.samples import (
    RESULTS,
    format_matches,
    format_teams,
    list_results,
)


@pytest.mark.parametrize(
    "text",
    [
        format_teams("team,score", "{}+{},{}"),
        format_teams("", "{} & {},{}"),
        format_teams("Wer;Tore", "{}, {};{},0"),
        format_teams("coalition,payoff", "{} - {},{}"),
        format_teams("date,player1,player2,score", "2026-01-05,{},{},{}"),
        format_teams("round,start,court,left,right,sub,points,minutes", "1,18:30,Hall,{},{},,{},45"),
        format_teams("me,partner,venue,score", "{},{},Hall,{}"),
        format_teams("start,left,right,how many", "18:30,{},{},{}"),
        format_teams("team,score", "{}+{},{}") + "\nTotal,47",
        format_teams("date,p1,p2,score", "2026-01-05,{},{},{}") + "\nKokku,,,47",
    ],
    ids=lambda text: text[:40],
)
def test_read_log_infers_one_team_per_row(write_table, text):
    log = read_log(write_table(text))
    assert (list_results(log), log.matches.tolist()) == (RESULTS, [-1] * 6)


@pytest.mark.parametrize(
    "text",
    [
        format_matches("", "{},{}\t{},{}\t{},{}"),
        "Ana,Bo,Cy,Di,10,7\nCy,Ana,Bo,Di,10,4\nDi,Ana,Bo,Cy,6,10",
        format_matches("Team 1,Team 2,Score 1,Score 2", "{}/{},{}/{},{},{}"),
        format_matches("home,score,away,score", "{0} & {1},{4},{2} & {3},{5}"),
        format_matches("us,them,result", "{}+{},{}+{},{}-{}"),
        format_matches("A1,A2,B1,B2,score1,score2", "{},{},{},{},{},{}"),
        format_matches("red 1,blue 1,red 2,blue 2,red goals,blue goals,best", "{0},{2},{1},{3},{4},{5},{0}"),
        format_matches(
            "team1player1,team2player1,team1player2,team2player2,score", "{0},{2},{1},{3},{4}:{5}"
        ),
        format_matches("match,team,score", "{0}{1},{0}+{1},{4}\n{0}{1},{2}+{3},{5}"),
    ],
    ids=lambda text: text[:40],
)
def test_read_log_infers_two_sides_per_row(write_table, text):
    log = read_log(write_table(text))
    assert (list_results(log), log.matches.tolist()) == (RESULTS, [0, 0, 1, 1, 2, 2])


def test_read_log_scores_winners_one_and_losers_zero(write_table):
    log = read_log(write_table("Loser,Winner\nAna+Bo,Cy+Di\nAna+Cy,Bo+Di"))
    assert list_results(log) == [("Cy+Di", 1), ("Ana+Bo", 0), ("Bo+Di", 1), ("Ana+Cy", 0)]


@pytest.mark.parametrize("header", ["verliezer,winnaar", "perdente,vincitore", "perdant,vainqueur"])
def test_read_log_reads_translated_winner_headings(write_table, header):
    log = read_log(write_table(f"{header},score\nAna+Bo,Cy+Di,10-3"))
    assert list_results(log) == [("Cy+Di", 10), ("Ana+Bo", 3)]


def test_read_log_accepts_opponent_before_own_side(write_table):
    text = format_matches("opponent,team,points against,points for", "{}+{},{}+{},{},{}")
    assert list_results(read_log(write_table(text))) == RESULTS


def test_read_log_selects_frame_columns_by_options():
    frame = pd.DataFrame(
        {"x": [7.5], "y": [2], "a": ["Ana"], "b": ["Bo"], "on": [pd.Timestamp("1970-01-03")]}
    )
    log = read_log(frame, names=["b", "a"], value="x,y")
    assert (list_results(log), log.days().tolist()) == ([("Bo", 7.5), ("Ana", 2)], [2, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("coalition,payoff\nAna,1\n,7\nBo,2", "line 3: the coalition is an empty cell"),
        (format_teams("team,score", "{}+{},{}") + "\nKokku,47", "line 8: 'Kokku': a sum of other rows"),
        (format_teams("p1,p2,Punkte,Minuten", "{},{},{},45"), "not clear which column holds the scores"),
        (
            format_teams("p1,p2,points for,points against", "{},{},{},3"),
            "not clear which column holds the scores",
        ),
        (format_matches("red_1,red_2,blue_1,blue_2,margin", "{},{},{},{},{}"), "two teams needs two scores"),
        (format_matches("", "{}+{};{}+{};{},5"), "two teams needs two scores"),
        (
            "team,player,score\nRed,Ana,3\nRed,Bo,3\nBlue,Cy,1",
            "pass --group-by team; for individuals, --names player",
        ),
        (format_matches("", "{},{},{},{},{},{}"), "not clear which column holds the names"),
        ("home,away,home odds,away odds\nAna,Bo,1.5,2.5", "not clear which column holds the scores"),
        ("p1,p2,game 1 score,game 2 score\nAna,Bo,70,73", "not clear which column holds the scores"),
        *(
            (format_teams(f"p1,p2,{headings}", "{},{},{},10"), "not clear which column holds the scores")
            for headings in ("score,max score", "points,season points", "gross score,net score")
        ),
        *(
            (format_matches(f"team 1,team 2,{headings}", "{}+{},{}+{},{},{}"), "holds the scores")
            for headings in ("1st half goals,2nd half goals", "start time,end time", "fouls 1,fouls 2")
        ),
        ("player,partner,score 1,score 2\nAna,Bo,70,73", "its two players are partners"),
        ("team 1,team 2,winner score,loser score\nAna,Bo,10,3", "no side is the winner"),
        ("Spiel;Spieler;Mannschaft;Punkte\n1;Ana;rot;10\n1;Bo;rot;10", "--group-by Spiel,Mannschaft"),
        ("home,away,score\nAna+Bo,Bo+Cy,3-1", "line 2: 'Bo' is on both sides"),
        ("".join(f"P{i}+Q,1\n" for i in range(MAX_PLAYERS)), "line 10000: too many players"),
    ],
    ids=lambda text: text[:30],
)
def test_read_log_rejects_ambiguous_or_invalid_log(write_table, text, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{re.escape(message)}"):
        read_log(write_table(text))


OUTCOMES = [("Ana+Bo", 1), ("Cy+Di", 0), ("Ana+Cy", 1), ("Bo+Di", 0), ("Ana+Di", 0), ("Bo+Cy", 1)]
PLAYERS = ["Ana,Bo,Cy,Di", "Ana,Cy,Bo,Di", "Ana,Di,Bo,Cy"]


def format_winners(header, cells):
    return "\n".join([header, *(f"{names},{cell}" for names, cell in zip(PLAYERS, cells, strict=True))])


def format_player_rows(header, row):
    entries = (
        (name, index, score) for index, (team, score) in enumerate(RESULTS) for name in team.split("+")
    )
    rows = (row.format(index // 2, index % 2, name, score) for name, index, score in entries)
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("red attack,blue attack,red defence,blue defence,score", "{0},{2},{1},{3},{4}-{5}"),
        ("attack north,attack south,defence north,defence south,score", "{0},{2},{1},{3},{4}-{5}"),
        ("north 1,south 1,north 2,south 2,south goals,north goals", "{0},{2},{1},{3},{5},{4}"),
        ("player 1,player 2,partner 1,partner 2,score 1,score 2", "{0},{2},{1},{3},{4},{5}"),
        ("attack,defence,attack,defence,score,score", "{},{},{},{},{},{}"),
        ("player 1,player 2,player 3,player 4,result", "{},{},{},{},{}-{} (3-2)"),
        ("t1p1,t2p1,t1p2,t2p2,team 2 score,team 1 score", "{0},{2},{1},{3},{5},{4}"),
        ("player,partner,opponent 1,opponent 2,points against,points for", "{0},{1},{2},{3},{5},{4}"),
        ("court,home,away,home goals,away goals,referee", "3,{0}+{1},{2}+{3},{4},{5},{2}"),
        ("home,away,home goals,away goals,home odds,away odds", "{}+{},{}+{},{},{},1.5,2.5"),
        ("set,home,away,home score,away score", "2,{}+{},{}+{},{},{}"),
        ("home,away,Tore home,Tore away,winner", "{}+{},{}+{},{},{},"),
        ("red team,red 1,red 2,blue team,blue 1,blue 2,score", "Owls,{},{},Bats,{},{},{}-{}"),
    ],
)
def test_read_log_assigns_sides_by_headings(write_table, header, row):
    log = read_log(write_table(format_matches(header, row)))
    assert (list_results(log), log.opponents.tolist()) == (RESULTS, [1, 0, 3, 2, 5, 4])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("player 1,player 2,absent,score", "{0},{1},Bo,{2}"),
        ("court,team,points,rank", "7,{}+{},{},3"),
        ("player,partner,home/away,season,points", "{},{},H,2026,{}"),
        ("club,player 1,player 2,note 1,note 2,worth", "Owls,{},{},wet,cold,{}"),
        ("team,result,points", "{}+{},W,{}"),
    ],
)
def test_read_log_reports_unrelated_columns_as_ignored(write_table, header, row):
    log = read_log(write_table(format_teams(header, row)))
    assert list_results(log) == RESULTS
    assert "Ignored: " in log.notes[0]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("red 1,red 2,blue 1,blue 2,winner", ["Red", "red", "BLUE"]),
        ("red 1,red 2,blue 1,blue 2,winning team", ["R", "R", "B"]),
        ("red 1,red 2,blue 1,blue 2,winner", ["Ana+Bo", "Cy & Ana", "Bo"]),
        ("red 1,red 2,blue 1,blue 2,blue won", ["no", "no", "yes"]),
        ("red 1,red 2,blue 1,blue 2,minutes,red_win", ["40,1", "52,1", "38,0"]),
        ("team 2 a,team 2 b,team 1 a,team 1 b,winner", ["2.0", "2.0", "1.0"]),
        ("me,partner,opponent 1,opponent 2,result", ["Won", "Won", "Lost"]),
        ("red 1,red 2,blue 1,blue 2,score,winner", ["10-7,red", "10-4,red", "10-6,blue"]),
        ("red 1,red 2,blue 1,blue 2,red elo,blue elo,winner", ["9,7,1", "9,4,1", "6,10,2"]),
    ],
)
def test_read_log_reads_winner_column(write_table, header, cells):
    log = read_log(write_table(format_winners(header, cells)))
    assert (list_results(log), log.outcomes_only) == (OUTCOMES, True)


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("minutes", ["40", "57", "74"], [1, 0] * 3),
        ("winner elo,loser elo", ["9,7", "9,4", "10,6"], [1, 0] * 3),
        ("loser score", ["7", "4", "6"], [1, 0] * 3),
        ("loser score,winner score", ["7,10", "4,10", "6,10"], [10, 7, 10, 4, 10, 6]),
        ("score", ["6-3 6-4", "6-3 2-1 RET", "W/O"], [1, 0] * 3),
        ("score", ["10-7", "4-10", "10-6"], [1, 0] * 3),
    ],
)
def test_read_log_uses_only_scores_that_confirm_winners(write_table, header, cells, expected):
    log = read_log(write_table(format_winners(f"winner1,winner2,loser1,loser2,{header}", cells)))
    assert log.scores.tolist() == expected


@pytest.mark.parametrize(
    ("text", "flags", "options", "expected"),
    [
        (
            format_winners("p 1,p 2,p 3,p 4,winner", "112"),
            "--side 'p 1,p 2' --side 'p 3,p 4', with --winner",
            {"sides": [["p 1", "p 2"], "3,4"], "winner": "winner"},
            OUTCOMES,
        ),
        (
            format_winners("WF,WB,LF,LB,Goals", "874"),
            "--side WF,WB --side LF,LB --winner first",
            {"sides": ["LF,LB", "WF,WB"], "winner": "second"},
            [("Cy+Di", 0), ("Ana+Bo", 1), ("Bo+Di", 0), ("Ana+Cy", 1), ("Bo+Cy", 0), ("Ana+Di", 1)],
        ),
        (
            format_matches("A1,B1,A2,B2,score", "{0},{2},{1},{3},{4}-{5}"),
            "--side A1,B1 --side A2,B2 or --side A1,A2 --side B1,B2",
            {"sides": ["A1,A2", "B1,B2"]},
            RESULTS,
        ),
        (
            "player 1,player 2,result\nAna,Bo,W\nBo,Cy,D",
            "--side 'player 1' --side 'player 2' --winner result",
            {"sides": [1, 2], "winner": "result"},
            [("Ana", 1), ("Bo", 0), ("Bo", 0.5), ("Cy", 0.5)],
        ),
        (
            "player 1,player 2,result\nAna,Bo,W\nBo,Cy,D",
            "for one team, --side 'player 1,player 2'",
            {"sides": ["1,2"]},
            [("Ana+Bo", 1), ("Bo+Cy", 0.5)],
        ),
        (
            "player 1,player 2,resting,score\nAna,Bo,Cy,3\nCy,Ana,Bo,4",
            "if not, --names 'player 1,player 2'",
            {"names": "player 1,player 2"},
            [("Ana+Bo", 3), ("Ana+Cy", 4)],
        ),
        (
            "team,resting,score\nAna+Bo,Cy,3\nCy+Ana,Bo,4",
            "if not, --names team",
            {"names": "team"},
            [("Ana+Bo", 3), ("Ana+Cy", 4)],
        ),
        (
            "runner 1,runner 2,result\nAna,Bo,3:25\nCy,Ana,3:41",
            "pass --costs",
            {"costs": True},
            [("Ana+Bo", -205), ("Ana+Cy", -221)],
        ),
        (
            "player 1,player 2,score\nAna,Bo,21:15\nCy,Ana,19:21",
            "pass --side twice",
            {"sides": [1, 2]},
            [("Ana", 21), ("Bo", 15), ("Cy", 19), ("Ana", 21)],
        ),
        (
            format_player_rows("game,team,player,score", "{},{},{},{}"),
            "--group-by game,team",
            {"group_by": ["game", "team"]},
            RESULTS,
        ),
        (
            format_player_rows("match,name,points", "{0},{2},{3}"),
            "--group-by match,points",
            {"group_by": "match,points"},
            RESULTS,
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_read_log_names_options_that_resolve_ambiguity(write_table, text, flags, options, expected):
    path = write_table(text)
    with pytest.raises(ValueError, match=re.escape(flags)):
        read_log(path)
    assert list_results(read_log(path, **options)) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,winner\nAna,Bo,0\nBo,Ana,1", {"winner": 3}, "line 2: 'winner' must hold 1 or 2"),
        ("home,away,winner\nAna,Bo,Ana\nBo,Cy,\nAna,Cy,Di", {}, "To leave out such rows: --skip 3,4"),
        ("winner,loser,score\nAna,Bo,3-1\nBo,Cy,1-3", {"value": "score"}, "line 3: the scores contradict"),
        ("g,t,player,score\n1,a,Ana,3\n1,a,Bo,4", {"group_by": "g,t"}, "line 3: the score differs"),
        ("g,t,player,score\n1,a,Ana,3\n,,Bo,3", {"group_by": "g,t"}, "line 3: 'g' must hold a label"),
        ("g,t,player,score\n1,a,Ana,3\n1,b,Ana,4", {"group_by": "g,t"}, "'Ana' is on both sides"),
        ("a,b,score\nAna,Bo,3", {"sides": ["a", "a"]}, "each column of names once"),
        ("a,b,score\nAna,Bo,3", {"sides": "a,b"}, "sides must be a list"),
        ("a,b,score\nAna,Bo,3-1", {"group_by": "a", "sides": [1, 2]}, "no --group-by"),
        (format_winners("p 1,p 2,p 3,p 4,loser score", "874"), {}, "two teams needs two scores or a winner"),
        ("court,team\n3,Ana+Bo\n7,Ana+Cy", {}, "not clear which column holds the scores"),
        ("game,result\nAna+Bo vs Cy+Di,W\nAna+Cy vs Bo+Di,L", {}, "holds two teams"),
        ("Player,Mon,Tue\nAna,W,L\nBo,L,W\nCy,,W", {}, "Ana+Bo,Cy+Di,10,7"),
        (
            "red,blue,red score,blue score\nFlo &,Bo &,10,8\nAna,Eli,,",
            {},
            "line 2: 'Flo &' has an empty name",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_read_log_rejects_inconsistent_layout(write_table, text, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_log(write_table(text), **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("race,crew,finish\n1,A+B,1\n1,C+D,2\n1,E+F,3\n2,A+C,1\n2,B+D,2\n3,E+A,1", [0, 0, 0, 1, 1, -1]),
        ("game,team,score\nGo,A+B,1\nGo,A+C,2\nGo,B+C,3", [-1] * 3),
        (
            "date,game,team,score\n2026-01-05,1,A,1\n2026-01-05,1,B,2\n2026-01-06,1,A,3\n2026-01-06,1,B,4",
            [0, 0, 1, 1],
        ),
    ],
)
def test_read_log_groups_rows_by_match_label(write_table, text, expected):
    assert read_log(write_table(text)).matches.tolist() == expected


def test_read_log_groups_team_rows_by_any_key(write_table):
    text = format_matches("tie,venue,team,score", "{0}{1},Hall,{0}+{1},{4}\n{0}{1},Hall,{2}+{3},{5}")
    log = read_log(write_table(text), group_by="tie,team")
    assert (list_results(log), log.matches.tolist()) == (RESULTS, [0, 0, 1, 1, 2, 2])


def test_read_log_accepts_numeric_player_ids(write_table):
    log = read_log(write_table("venue,player 1,player 2,score\nHall,11,12,3\nPark,12,13,4"))
    assert list_results(log) == [("11+12", 3), ("12+13", 4)]
