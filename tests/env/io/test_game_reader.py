import pytest

import rscg_env as rs
from rscg_env.io.game_reader import read_game
from tests.env.io.samples import (
    EXAMPLES,
)


def test_load_game_rejects_inapplicable_options():
    with pytest.raises(ValueError, match="only to a voting body"):
        rs.load_game(EXAMPLES / "team.csv", quota=3)
    with pytest.raises(ValueError, match="only to a value table"):
        rs.load_game(EXAMPLES / "council.csv", quota=3, default=0)
    with pytest.raises(ValueError, match="only to a value table"):
        rs.load_game(EXAMPLES / "council.csv", quota=3, costs=True)
    with pytest.raises(ValueError, match="Did you mean 'sheet'"):
        rs.load_game(EXAMPLES / "council.csv", quota=3, sheets=1)
    with pytest.raises(ValueError, match="a weight or a share"):
        rs.load_game(EXAMPLES / "council.csv", quota="2/3")


def test_read_amounts_returns_player_order(write_table):
    read = read_game(EXAMPLES / "team.csv")
    assert read.read_amounts(
        write_table("Who,Gets\ndev,$4\nBo,$2\nAna,$1\nChloé,$3\nTotal,$10")
    ).tolist() == [
        1,
        2,
        3,
        4,
    ]
    with pytest.raises(ValueError, match="no row gives an amount for Chloé, Dev"):
        read.read_amounts(write_table("Ana,1\nBo,5"))
    with pytest.raises(ValueError, match=r"line 2: unknown player 'Chloe'\. Did you mean 'Chloé'"):
        read.read_amounts(write_table("Ana,1\nChloe,5"))
