"""Sample tables that the tests of several modules share."""

from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[3] / "examples"
RESULTS = [("Ana+Bo", 10), ("Cy+Di", 7), ("Ana+Cy", 10), ("Bo+Di", 4), ("Ana+Di", 6), ("Bo+Cy", 10)]
CLEAN = "coalition,value\nZoë,1.5\n李明,-2\nZoë+李明,1234.25\n"
BODY = "Party,Seats\nZoé,4\nJörg,3\nIñigo,2\n"
ONE_VOTE_EACH = "Member,Veto\nAna,yes\nBo,no\nCy,no\n"
SEASONS = (Path(__file__).parents[3] / "examples" / "seasons.toml").read_text(encoding="utf-8")


def list_results(log):
    teams = ("+".join(sorted(np.array(log.names)[row])) for row in log.members)
    return list(zip(teams, log.scores.tolist(), strict=True))


def format_teams(header, row):
    return header + "".join(f"\n{row.format(*team.split('+'), score)}" for team, score in RESULTS)


def format_matches(header, row):
    matches = zip(RESULTS[::2], RESULTS[1::2], strict=True)
    rows = (row.format(*first.split("+"), *second.split("+"), x, y) for (first, x), (second, y) in matches)
    return "\n".join([header, *rows])
