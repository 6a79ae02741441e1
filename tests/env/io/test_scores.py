import pytest

from rscg_env.io.log import read_log
from tests.env.io.samples import (
    list_results,
)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("team,result", ["W", "L", "D"]),
        ("team,Ausgang", ["win", "Loss", "draw"]),
        ("team,result,Feld", ["Sieg,7", "Niederlage,10", "Remis,2"]),
        ("team,minutes,outcome", ["40,won", "50,lost", "45,tie"]),
        ("", ["W", "L", "T"]),
    ],
)
def test_parse_outcomes_reads_result_words(write_table, header, cells):
    rows = map("{},{}".format, ["Ana+Bo", "Ana+Cy", "Bo+Cy"], cells, strict=True)
    log = read_log(write_table("\n".join([header, *rows])))
    assert list_results(log) == [("Ana+Bo", 1), ("Ana+Cy", 0), ("Bo+Cy", 0.5)]


def test_parse_outcomes_reads_booleans_and_rejects_empty_cell(write_table):
    assert read_log(write_table("team,won\nA+B,TRUE\nA+C,FALSE")).scores.tolist() == [1, 0]
    with pytest.raises(ValueError, match="line 3: 'won' must hold a win, a draw or a loss"):
        read_log(write_table("team,won\nA+B,yes\nA+C,\nB+C,no"))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("4-6 6-2 7-5", [2, 1]),
        ("6-3 7-6(4)", [2, 0]),
        ("6-7 (5-7) 6-7(10-12)", [0, 2]),
        ("6-3 3-6 [8-10]", [1, 2]),
        ("6-3 3-6 (10-8)", [2, 1]),
        ("21:14, 16:21, 15:11", [2, 1]),
        ("11–9; 9–11", [1, 1]),
        ("8-6", [1, 0]),
    ],
)
def test_parse_score_pairs_counts_sets_won(write_table, cell, expected):
    log = read_log(write_table(f'home,away,score\nAna/Bo,Cy/Di,6-0 6-0\nAna/Cy,Bo/Di,"{cell}"'))
    assert log.scores.tolist() == [2, 0, *expected]


def test_parse_score_pairs_joins_one_column_per_set(write_table):
    log = read_log(write_table("home,away,set 1,set 2,set 3\nAna,Bo,6-1,6-2,\nBo,Ana,6-1,2-6,3-6"))
    assert log.scores.tolist() == [2, 0, 1, 2]


def test_parse_score_pairs_reads_chess_results(write_table):
    log = read_log(write_table("white,black,result\nAna,Bo,1-0\nBo,Ana,1/2-1/2\nAna,Bo,½-½\nBo,Ana,0-1"))
    assert (log.scores.tolist(), log.outcomes_only) == ([1, 0, 0.5, 0.5, 0.5, 0.5, 0, 1], True)


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("away,home,score (home-away)", "3-1", [1, 3]),
        ("home,away,score (home-away)", "3-1", [3, 1]),
        ("away,home,score (H-A)", "3-1", [1, 3]),
        ("home,visitor,score (away-home)", "3-1", [1, 3]),
        ("away,home,score (home first)", "3-1", [1, 3]),
        ("home,away,score (away last)", "3-1", [3, 1]),
        ("team,opponent,score (them-us)", "3-1", [1, 3]),
        ("team,opponent,score (for-against)", "3-1", [3, 1]),
        ("player 1,player 2,set 1,set 2", "6-1,6-2", [2, 0]),
        ("away,home,sets (home-away)", "6-1 6-2", [0, 2]),
        ("away,home,score (home),score (away)", "3,1", [1, 3]),
    ],
)
def test_read_log_follows_side_order_in_score_heading(write_table, header, cell, expected):
    log = read_log(write_table(f"{header}\nAna,Bo,{cell}\nBo,Ana,{cell}"))
    assert list_results(log)[:2] == list(zip(["Ana", "Bo"], expected, strict=True))


def test_read_log_rejects_winner_first_score_without_winner(write_table):
    with pytest.raises(ValueError, match="no side is the winner"):
        read_log(write_table("home,away,score (winner first)\nAna,Bo,3-1\nBo,Ana,2-0"))


@pytest.mark.parametrize("cell", ["1-1 4-3", "0-0 5-4", "2-2 (1-0) 3-4", "6-4 3-6 2-2"])
def test_parse_score_pairs_rejects_drawn_set(write_table, cell):
    path = write_table(f"home,away,score\nAna,Bo,2-2\nBo,Ana,{cell}\nAna,Bo,3-0")
    with pytest.raises(ValueError, match=r"line 3: .* each have a winner.* --skip 3"):
        read_log(path)
    assert read_log(path, skip=3).scores.tolist() == [2, 2, 3, 0]


@pytest.mark.parametrize(("cell", "expected"), [("6-1 6-2 0-0", [2, 0]), ("1-1 (4-3)", [1, 1])])
def test_parse_score_pairs_ignores_unplayed_set_and_bracketed_penalties(write_table, cell, expected):
    assert (
        read_log(write_table(f"home,away,score\nAna,Bo,{cell}\nBo,Ana,{cell}")).scores.tolist()
        == expected * 2
    )
