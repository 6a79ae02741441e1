import re

import pytest

import rscg_env as rs
from tests.env.io.samples import (
    BODY,
    ONE_VOTE_EACH,
)


@pytest.mark.parametrize(("quota", "wins"), [(0.8, 1), ("50%", 1), ("majority", 0), ("0.81", 0)])
def test_load_game_compares_quota_exactly(write_table, quota, wins):
    assert (
        rs.load_game(write_table("player;weight\nA;0,7\nB;0,1\nTotal;0,4\nD;0,4"), quota).table()[0b0011]
        == wins
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Party,Votes,Seats\nA,9,4\nB,7,3",
            "1 'Party' (text), 2 'Votes' (numbers), 3 'Seats' (numbers). Choose",
        ),
        ("Rank,Party\n1,A\n2,B", "not clear which one column holds the numbers"),
        ("North,2020\nSouth,3050", "line 1: this row could be data or a header of years"),
        (
            BODY.replace("4", "n/a"),
            "line 2: 'Seats' must hold a number, got 'n/a'. To leave out such rows: --skip 2",
        ),
        ("A,45%\nB,0.35", "line 2: units are mixed"),
        ("A,$45\nB,€35", "line 2: units are mixed"),
        ('A,"4,100"\nB,"3,050"', "--decimal . reads it as thousands"),
        (BODY.encode("cp1252"), "--encoding cp1252"),
        ("Who,Worth\nA,1\nB,1\nA+B,3", "quota applies only to a voting body"),
        ("player,weight,veto\nA,1,yes\nB,1,maybe", "line 3: 'veto' must hold yes or no"),
        # Totals, by their arithmetic alone
        (BODY + "Kokku,9", "line 5: 'Kokku': a sum of other rows, or a player?"),
        (BODY.replace("Seats\n", "Seats\nEU,9\n"), "line 2: 'EU'"),
        (BODY + "Kokku,9\nEnamus,5", "--skip 5,6"),
        ("A,33.3\nB,33.3\nC,33.3\nKokku,100.0", "--skip 4"),
        ("A,4\nB,3\nLeft,7\nC,5\nD,1\nRight,6\nKokku,13", "--skip 3,6,7"),
        ("A,4\nB,3\nSubtotal,7\nC,9\nD,1", "--skip 3"),
        (BODY + "Total,10", "--skip 5"),
    ],
    ids=lambda value: ascii(value)[-40:],
)
def test_load_game_rejects_ambiguous_voting_table(write_table, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        rs.load_game(write_table(text), "majority")


@pytest.mark.parametrize("rows", ["A,60\nB,30\nC,10", "A,60.2\nB,39.5\nC,0.3", "A,1\nB,1\nC,1"])
def test_load_game_rejects_fractional_quota(write_table, rows):
    with pytest.raises(ValueError, match="write 50%"):
        rs.load_game(write_table(rows), "0.5")


@pytest.mark.parametrize(
    "text",
    [
        ONE_VOTE_EACH,
        f"```csv\n{ONE_VOTE_EACH}```\n",
        f"{ONE_VOTE_EACH}------\nSource: the charter\n",
        "No,Member,Veto,Remarks\n1,Ana,yes,founder\n2,Bo,no,\n3,Cy,no,joined late\n",
    ],
)
def test_load_game_gives_one_vote_each_without_weights(write_table, text):
    game = rs.load_game(write_table(text), 2)
    assert list(game.names) == ["Ana", "Bo", "Cy"]
    assert rs.shapley(game) == pytest.approx([2 / 3, 1 / 6, 1 / 6])


def test_load_game_rejects_weights_written_as_text(write_table):
    with pytest.raises(ValueError, match="which one column holds the numbers"):
        rs.load_game(write_table("Member,Veto,Holding\nAna,yes,about 5\nBo,no,3 or 4\nCy,no,over 2\n"), 2)


@pytest.mark.parametrize("heading", ["no veto", "without veto", "veto waived"])
def test_load_game_rejects_qualified_veto_heading(write_table, heading):
    path = write_table(f"member,weight,{heading}\nA,1,yes\nB,1,no\nC,1,no")
    with pytest.raises(ValueError, match=f"whether yes under '{heading}' gives a veto"):
        rs.load_game(path, 2)
    assert rs.load_game(path, 2, veto="B,C").vetoes == (1, 2)


@pytest.mark.parametrize(
    "text", ["holder,stake\nA,44.0%\nB,31.5%\nC,8.0%", "holder,stake (%)\nA,44\nB,31.5\nC,8"]
)
def test_load_game_rejects_percent_quota_of_partial_register(write_table, text):
    with pytest.raises(ValueError, match=r"sum to 83\.5%.*--quota 50; .*--quota 41\.75"):
        rs.load_game(write_table(text), "50%")
    assert rs.shapley(rs.load_game(write_table(text), 50)) == pytest.approx([2 / 3, 1 / 6, 1 / 6])


def test_load_game_accepts_percent_quota_despite_rounding(write_table):
    assert rs.load_game(write_table("A,33.3%\nB,33.3%\nC,33.3%"), "50%").quota == 49.95
    assert rs.load_game({"A": 0.4, "B": 0.3}, "50%").quota == 0.35


def test_read_voting_table_reads_compound_veto_heading(write_table):
    game = rs.load_game(write_table("Partei;Sitze;Vetorecht\nA;4;nein\nB;3;ja\nC;2;nein"), quota=5)
    assert list(game.vetoes) == [1]
