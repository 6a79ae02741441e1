import re
import unicodedata

import pytest

import rscg_env as rs
from rscg_env.io.game_reader import read_game
from rscg_env.io.log import read_log
from rscg_env.limits import MAX_PLAYERS
from tests.env.io.samples import (
    CLEAN,
)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("+", "\xa0+ "),
        CLEAN.replace("coalition,value", '"Coalition","VALUE"'),
        CLEAN.replace("Zoë+李明", "李明+" + unicodedata.normalize("NFD", "Zoë")),
        CLEAN.replace("\n", ",,\n,,\n\n"),
        CLEAN.replace("1234.25", '"1,234.25"').replace("-", "−"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\u202f234"),
        CLEAN.replace("1234.25", "1.23425E+03"),
        CLEAN + "李明+Zoë,1234.250\n∅,0",
        "Our team 2026,\n\n" + CLEAN,
        CLEAN.replace("1.5", "１．５"),
        CLEAN.replace("+", " & "),
        CLEAN + "Total,1233.75",
        CLEAN.replace("coalition,value", "Who,Worth"),
        CLEAN.removeprefix("coalition,value"),
        CLEAN.encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        ',value,note,coalition\n0,1.5,"two\nlines",Zoë\n1,-2,,李明\n2,1234.25,,Zoë+李明',
    ],
)
def test_load_game_ignores_format_differences(write_table, text):
    game = rs.load_game(write_table(text))
    assert game.names == ("Zoë", "李明")
    assert game.values.tolist() == [0, 1.5, -2, 1234.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "李明+Zoë,7", "line 5: the coalition Zoë+李明 is also on line 4"),
        (CLEAN + "zoë,1", "line 5: 'zoë' looks like 'Zoë' on line 2"),
        (CLEAN + "Zo\u200bë,1", "looks like 'Zoë' on line 2"),
        (CLEAN.replace("-2", ""), "line 3: 'value' must hold a number, got an empty cell"),
        (CLEAN.replace(",-2", ""), "line 3: 'value' must hold a number, got an empty cell"),
        (CLEAN.replace("-2", "nan"), "line 3: 'value' must hold a number, got 'nan'"),
        (CLEAN.replace("-2", "2²"), "line 3: 'value' must hold a number"),
        (CLEAN.replace("-2", "1e999"), "line 3: '1e999' is outside"),
        (CLEAN.replace("1.5", "1,5"), "line 2: the row has 3 cells but the header has 2"),
        (CLEAN.replace("-2", '"2,5"'), "line 3: decimal marks are mixed: '1.5' on line 2"),
        (CLEAN.replace("-2", '"2'), "line 3: cannot split the row"),
        (CLEAN.replace("Zoë+李明", "Zoë+Zoë"), "line 4: the team names 'Zoë' twice"),
        (CLEAN.replace("Zoë+李明", "Zoë+"), "line 4: 'Zoë+' has an empty name"),
        (CLEAN.replace("Zoë+李明", ""), "the coalition Zoë+李明 is missing"),
        (CLEAN.replace("Zoë,", "\x1b[2J,"), "line 2: the name '\\x1b[2J' holds a control character"),
        (CLEAN.replace("李明,-2\n", ""), "the coalition 李明 is missing"),
        (CLEAN.replace("value", "value,value"), "the column 'value' is there twice"),
        ("Bo,3\n" + CLEAN, "line 1: this looks like data"),
        ("coalition,value\nA,1\nZoë,2".encode("cp1252"), "line 3: not UTF-8"),
        ("", "the file is empty"),
        ("coalition,value\n", "line 1: there are no rows"),
        ("coalition,value,std\nA,1,-1", "line 2: the std must not be negative"),
        ("coalition;value\nA;1.234", "line 2: '1.234' is ambiguous"),
        ('coalition,value\nA,"1,234"', "line 2: '1,234' is ambiguous"),
        ("coalition\tvalue\nA\t1.234", "line 2: '1.234' is ambiguous"),
        ("player,weight\nA,1\nA,2", "line 3: 'A' is also on line 2"),
        ("player,weight\nA,1\nB,-2", "line 3: the weight must be from 0"),
        ("player,weight\nA,1\n,2", "line 3: a name must be non-empty"),
        ("player,weight\nA,1", "a voting body needs a quota (--quota"),
        ("coalition,value\n" + "+".join(f"p{i}" for i in range(26)) + ",1", "line 2: too many players"),
        ("player,weight\n" + "".join(f"p{i},1\n" for i in range(MAX_PLAYERS + 1)), "too many players"),
    ],
    ids=lambda value: ascii(value)[-40:],
)
def test_load_game_reports_line_and_reason(write_table, text, message):
    path = write_table(text)
    with pytest.raises(ValueError, match=f"^{re.escape(str(path))}: .*{re.escape(message)}"):
        rs.load_game(path)


def test_describe_roles_reports_every_column(write_table):
    read = read_game(
        write_table("Seats in 2026\nParty,Share,Note\nA,45%,x\nB,35%,x\nC,20%,x\nTotal,100%,"), quota="51%"
    )
    assert read.notes == (
        "Read 3 rows: names from 'Party'; weights from 'Share', in %. Ignored: 'Note'.",
        "Left out as titles or footnotes: line 1.",
        "Left out as the total of the other rows: line 6, 'Total'.",
    )


def test_table_skips_repeated_header(write_table):
    assert read_log(write_table("winner,loser\nAna,Bo\nwinner,loser\nBo,Cy")).names == ("Ana", "Bo", "Cy")


def test_assign_role_rejects_exported_error_code(write_table):
    with pytest.raises(ValueError, match="cell A4 holds the error #REF!"):
        rs.load_game(write_table("player,weight\nA,1\nB,2\n#REF!,"), "majority")
