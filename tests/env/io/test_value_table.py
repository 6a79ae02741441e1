import pytest

import rscg_env as rs


def test_load_game_orders_players_and_applies_default(write_table):
    for cell in ("Cy+Bo", "Bo+Cy"):
        game = rs.load_game(write_table(f"coalition,value,std\n{cell},5,2\nAna,1,0.5"), default=-1)
        assert game.names == ("Bo", "Cy", "Ana")
        assert game.means.tolist() == [0, -1, -1, 5, 1, -1, -1, -1]
        assert game.stds.tolist() == [0, 0, 0, 2, 0.5, 0, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "first,second,worth\nAna,,1\nBo,,2\nBo,Ana,5",
        "Ana,Bo,worth\n1,0,1\n0,1,2\n1,1,5",
        "Ana,Bo,worth\nx,,1\n,x,2\nx,x,5",
    ],
)
def test_load_game_reads_coalition_from_several_columns(write_table, text):
    game = rs.load_game(write_table(text), default=0)
    assert (game.names, game.values.tolist()) == (("Ana", "Bo"), [0, 1, 2, 5])


@pytest.mark.parametrize(
    ("heading", "options", "costs"),
    [
        ("cost", {}, True),
        ("Total cost (€)", {}, True),
        ("cost savings", {}, False),
        ("value", {"costs": True}, True),
        ("cost", {"costs": False}, False),
    ],
)
def test_load_game_negates_costs_and_subtracts_baseline(write_table, heading, options, costs):
    game = rs.load_game(write_table(f"coalition,{heading}\n{{}},10\nAna,11\nBo,12\nAna+Bo,13"), **options)
    assert (game.costs, game.baseline) == (costs, 10)
    assert rs.shapley(game).tolist() == ([-1, -2] if costs else [1, 2])


def test_load_game_suggests_typo_for_missing_coalition(write_table):
    with pytest.raises(ValueError, match=r"'Chloe' occurs only on line 3\. Is it a typo for 'Chloé'"):
        rs.load_game(write_table("coalition,value\nAna,1\nChloe,2\nAna+Chloé,4\nChloé,2"))
