import pytest

import rscg_env as rs
from rscg_env.io.log import read_log
from tests.env.io.samples import (
    list_results,
)


@pytest.mark.parametrize("typo", ["Marai", "Mari", "Marria", "Marla", "Maria."])
def test_find_typos_warns_of_name_one_edit_away(write_table, typo):
    path = write_table(f"Maria+P1,1\nMaria+Bo,2\n{typo}+P1,3\nP2+Jo,4\nAnna+Hanna,5")
    with pytest.warns(UserWarning, match="occurs only") as caught:
        rs.load_history(path)
    assert [str(item.message) for item in caught] == [
        f"'{typo}' occurs only on line 3. Is it a typo for 'Maria'?"
    ]


def test_parse_teams_reads_repeated_name_as_singles_side(write_table):
    header = "red attack,red defence,blue attack,blue defence,red score,blue score\n"
    log = read_log(write_table(f"{header}Ana,Bo,Cy,Di,10,8\nBo,Bo,Cy,Cy,10,0\nAna,,Di,-,3,10"))
    assert [team for team, _ in list_results(log)] == ["Ana+Bo", "Cy+Di", "Bo", "Cy", "Ana", "Di"]
    with pytest.raises(ValueError, match="line 3: the team names 'Bo' twice"):
        read_log(write_table("team,score\nAna+Bo,1\nBo+Ana+Bo,2"))


@pytest.mark.parametrize("name", ["?", "???", "--", "TBD", "unknown", "Unknown 2", "(unknown)", "N.N."])
@pytest.mark.parametrize(("header", "separator"), [("player 1,player 2", ","), ("team", "+")])
def test_parse_teams_rejects_placeholder_unless_kept(write_table, name, header, separator):
    path = write_table(f"{header},score\n" + f"Ana+Bo,3\nAna+{name},4\nBo+Cy,5".replace("+", separator))
    with pytest.raises(ValueError, match=r"line 3: .* placeholder .* --keep"):
        read_log(path)
    assert read_log(path, keep=name).names == ("Ana", "Bo", name, "Cy")
