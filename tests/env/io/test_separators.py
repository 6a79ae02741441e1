import pytest

import rscg_env as rs


@pytest.mark.parametrize(
    ("teams", "options"),
    [
        (["{1,2}", "{1,3}", "{1,2,3}"], {}),
        (["(1, 2)", "(1, 3)", "(1, 2, 3)"], {}),
        (["['1', '2']", "['1', '3']", "['1', '2', '3']"], {}),
        (["1 & 2", "1 & 3", "1, 2 & 3"], {}),
        (["1 - 2", "1 - 3", "1 - 2 - 3"], {}),
        (["1 and 2", "1/3", "1;2;3"], {}),
        (["1 2", "1 3", "1 2 3"], {"separator": " "}),
        (["12", "13", "123"], {"separator": ""}),
    ],
)
def test_split_teams_supports_separators(write_table, teams, options):
    path = write_table("coalition,value\n" + "".join(f'"{team}",1\n' for team in teams))
    game = rs.load_game(path, default=0, **options)
    assert game.names == ("1", "2", "3")
    assert rs.shapley(game) == pytest.approx([2 / 3, 1 / 6, 1 / 6])


@pytest.mark.parametrize(
    ("teams", "separator"),
    [
        (["Ana Bo", "Ana Cy", "Bo Cy"], " "),
        (["Ana-Bo", "Ana-Cy", "Bo-Cy"], "-"),
        (["A", "B", "AB"], ""),
        (["Ana+Bo", "Cy & Di"], "&"),
        (["Lee, K & Roe, J", "Lee, K & Poe, E"], "&"),
        (["Lee, K", "Roe, J"], ","),
    ],
)
def test_split_teams_requires_option_for_ambiguous_separator(write_table, teams, separator):
    path = write_table(
        "coalition,value\n" + "".join(f'"{team}",{number}\n' for number, team in enumerate(teams, 1))
    )
    with pytest.raises(ValueError, match=f"pass --separator '{separator}'"):
        rs.load_game(path, default=0)
    assert rs.load_game(path, default=0, separator=separator).table().max() == len(teams)
    assert teams[-1] in rs.load_game(path, default=0, separator="+").names


def test_split_teams_keeps_separator_inside_name(write_table):
    game = rs.load_game(write_table("coalition,value\nR&D,1\nSales,2\nR&D+Sales,4"))
    assert game.names == ("R&D", "Sales")
