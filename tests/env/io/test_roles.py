import pytest

import rscg_env as rs
from rscg_env.io.log import read_log
from tests.env.io.samples import list_results


@pytest.mark.parametrize(
    ("heading", "sign"),
    [
        *(
            (heading, -1)
            for heading in ("finish", "Rank", "place", "lap time (s)", "strokes", "cost per year")
        ),
        *((heading, -1) for heading in ("puesto", "classement", "Laufzeit", "Baukosten", "costi")),
        *((heading, 1) for heading in ("Kostenersparnis", "revenue less cost")),
        *((heading, 1) for heading in ("points", "time saved", "cost reduction", "worth")),
    ],
)
def test_is_lower_better_follows_heading(write_table, heading, sign):
    path = write_table(f"crew,{heading}\nAna,2\nBo,1\nAna+Bo,4")
    assert read_log(path).scores.tolist() == [2 * sign, sign, 4 * sign]
    assert read_log(path, costs=sign > 0).scores.tolist() == [-2 * sign, -sign, -4 * sign]
    assert rs.load_game(path, value=2).values.tolist() == [0, 2 * sign, sign, 4 * sign]


@pytest.mark.parametrize(
    "heading",
    [
        "minutes",
        "errors",
        "score (strokes)",
        "ranking points",
        "price",
        "Platz",
        "goals against",
        "annual fee",
        "km",
        "cost less subsidy",
    ],
)
def test_is_lower_better_rejects_ambiguous_heading(write_table, heading):
    path = write_table(f"crew,{heading}\nAna,2\nBo,1\nAna+Bo,4")
    for read_file in (read_log, rs.load_game):
        with pytest.raises(ValueError, match="pass --costs; if not, --no-costs"):
            read_file(path)


def test_find_team_columns_keeps_column_that_is_filled_late(write_table):
    rows = "Ana,,Bo,Bo,10,3\n" * 400 + "Ana,Cy,Bo,Di,10,8"
    log = read_log(write_table(f"red 1,red 2,blue 1,blue 2,red score,blue score\n{rows}"))
    assert list_results(log)[-4:] == [("Ana", 10), ("Bo", 3), ("Ana+Cy", 10), ("Bo+Di", 8)]
