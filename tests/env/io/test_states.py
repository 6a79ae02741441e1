import re

import numpy as np
import pytest

import rscg_env as rs
from tests.env.io.samples import (
    SEASONS,
)

WEATHER = ["rain", "rain", "drought", "drought", "rain", "drought", "drought"]


@pytest.mark.parametrize(
    "table",
    [
        None,
        "\n".join(WEATHER),
        "Weather\n" + "\n".join(WEATHER).title(),
        "date,sky,mm\n" + "\n".join(f"2026-01-0{day + 1},{WEATHER[day]},3" for day in (6, 5, 3, 4, 2, 0, 1)),
    ],
)
def test_load_game_estimates_transitions_from_state_log(tmp_path, table):
    path, log = tmp_path / "game.toml", tmp_path / "weather.csv"
    path.write_text(f"log = {WEATHER}\n" * (table is None) + re.sub("next = .*", "", SEASONS))
    log.write_text(table or "")
    game = rs.load_game(path, state_log=table and log)
    np.testing.assert_allclose(game.transitions, [[1 / 3, 2 / 3], [1 / 3, 2 / 3]])
