import pytest

import rscg_env as rs
from tests.env.io.samples import (
    BODY,
)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BODY, {}),
        (BODY.removeprefix("Party,Seats\n"), {}),
        (BODY.replace(",", "\t").encode("utf-16"), {}),
        (BODY.encode("cp1252"), {"encoding": "cp1252"}),
        ('Partei;"Sitze\nim Rat";Note, if any\nZoé;4;\nJörg;3;new, small\nIñigo;2;', {}),
        ("Council of 2026,\n# Exported, by hand\n\n" + BODY + "\nSource: the clerk,", {}),
        ("Details,Values\n" + BODY, {}),
        ("Year,2026\nParty,Leader,Seats\nZoé,A,4\nJörg,B,3\nIñigo,C,2", {}),
        ("#,Seats,Who,Side\n1,4,Zoé,left\n2,3,Jörg,left\n3,2,Iñigo,right", {}),
        (",Who,How many\n0,Zoé,4\n1,Jörg,3\n2,Iñigo,2", {}),
        ("Party,2026\nZoé,4\nJörg,3\nIñigo,2", {}),
        ("Partei,2021,2026\nZoé,1,4\nJörg,1,3\nIñigo,1,2", {"value": 2026}),
        ("Z,Zoé,9,4\nJ,Jörg,9,3\nI,Iñigo,9,2", {"names": 2, "value": "4"}),
        ("Party,Seats\n,seats\nZoé,4\nJörg,3\nIñigo,2\nVacant,n/a", {"skip": "2,6-7"}),
        ("Zoé,4%\nJörg,3 %\nIñigo,2%", {}),
        ("Zoé;4,00 €\nJörg;3 €\nIñigo;2", {}),
        ('Zoé,"4,000"\nJörg,"3,000"\nIñigo,"2,000"', {"decimal": ","}),
        (BODY + "Total seats,9", {}),
        (BODY + ",9", {}),
        (BODY.replace("Seats\n", "Seats\n合计,9\n"), {}),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_load_game_finds_header_of_voting_table(write_table, text, options):
    game = rs.load_game(write_table(text), "majority", **options)
    assert (game.names, game.weights.tolist()) == (("Zoé", "Jörg", "Iñigo"), [4, 3, 2])
