import pytest

import rscg_env as rs
from tests.env.io.samples import (
    ONE_VOTE_EACH,
)


@pytest.mark.parametrize(
    "weights", [[151, 100, 50], [1, 1], [1, 1, 2, 2, 3], [9, 3, 12, 6, 54, 9], [5, 5, 0]]
)
def test_load_game_keeps_voters_that_resemble_total(write_table, weights):
    rows = "".join(f"P{index},{weight}\n" for index, weight in enumerate(weights))
    assert rs.load_game(write_table(rows), "majority").weights.tolist() == weights


def test_load_game_applies_keep_option(write_table):
    game = rs.load_game(write_table("Total,50\nShell,30\nBP,20"), "majority", keep="total")
    assert rs.shapley(game) == pytest.approx([2 / 3, 1 / 6, 1 / 6])


@pytest.mark.parametrize(
    ("text", "quota"),
    [(f"{ONE_VOTE_EACH}Total,\n", 2), ("Member,Seats\nAna,5\nBo,4\nCy,3\nTotal,12\n", "members=2")],
)
def test_load_game_rejects_total_among_equal_votes(write_table, text, quota):
    with pytest.raises(ValueError, match="line 5: 'Total': a sum of other rows, or a player"):
        rs.load_game(write_table(text), quota)
    assert rs.load_game(write_table(text), quota, skip=5).n_players == 3
    assert rs.load_game(write_table(text), quota, keep="Total").n_players == 4
