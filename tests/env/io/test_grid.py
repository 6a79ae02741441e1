import pandas as pd
import pytest

import rscg_env as rs
from rscg_env.limits import MAX_FILE_BYTES
from tests.env.io.samples import (
    CLEAN,
)


def test_load_game_rejects_oversized_file(write_table):
    path = write_table(CLEAN)
    with path.open("r+b") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="too large"):
        rs.load_game(path)


def test_load_game_accepts_frames_and_dicts():
    frame = pd.DataFrame({"Party": ["A", "B", "C"], "Seats": [4.001, 3, 2], "Note": ["x", None, "x"]})
    for source in (
        frame,
        frame.set_index("Party"),
        frame.set_index("Party")["Seats"],
        {"A": 4.001, "B": 3, "C": 2},
    ):
        game = rs.load_game(source, "majority")
        assert (game.names, game.weights.tolist()) == (("A", "B", "C"), [4.001, 3, 2])
    game = rs.load_game({(): 0, ("C++",): 1, ("Lee, K",): 1 / 3, frozenset({"Lee, K", "C++"}): 2})
    assert (game.names, game.values.tolist()) == (("C++", "Lee, K"), [0, 1, 1 / 3, 2])
    assert rs.load_game({"Ana": 1, "Bo": 2, "Ana+Bo": 3}).values.tolist() == [0, 1, 2, 3]
    assert rs.load_game({1: 2, 2: 1, 3: 1}, quota=3).names == ("1", "2", "3")
    with pytest.raises(ValueError, match="'Seats' must hold a number, got an empty cell"):
        rs.load_game(frame.assign(Seats=[4, None, 2]), "majority")
