"""rscg advise."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rscg_env as rs
from tests.commands import run_command

EXAMPLES = Path(__file__).parents[3] / "examples"
CLUB = EXAMPLES / "club.csv"


def run_advise(*arguments):
    return json.loads(run_command("advise", *arguments, "--json"))


def join_teams(groups):
    return {"+".join(sorted(group)) for group in groups}


@pytest.fixture
def write_log(tmp_path):
    def write_log(*lines):
        (tmp_path / "log.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "log.csv"

    return write_log


@pytest.fixture
def long_log(write_log):
    """Every group tried often, in a game whose best grouping is Ana+Bo | Chloé+Dev."""
    game, rng = rs.load_game(EXAMPLES / "team.csv"), np.random.default_rng(0)
    rows = [
        f"{'+'.join(name for i, name in enumerate(game.names) if block >> i & 1)},{payoff}"
        for block in range(1, 16)
        for payoff in rng.normal(game.means[block], game.stds[block], 200)
    ]
    return write_log("coalition,payoff", *rows)


@pytest.fixture
def log_of_fours(write_log):
    """24 people in log_of_fours, a column for each member. Those with higher numbers score more."""
    rng = np.random.default_rng(0)
    teams = np.vstack([rng.permutation(24).reshape(6, 4) for _ in range(30)])
    rows = [f"{','.join(f'p{person}' for person in team)},{rng.normal(team.sum(), 1):.1f}" for team in teams]
    return write_log("player 1,player 2,player 3,player 4,score", *rows)


@pytest.mark.parametrize("agent", ["bayes", "thompson", "greedy"])
def test_advise_finds_best_grouping_in_long_log(long_log, agent):
    result = run_advise(long_log, "--rounds-left", 5, "--agent", agent)
    assert result["next"] == result["best"] == [["Ana", "Bo"], ["Chloé", "Dev"]]
    assert result["chance_best"] > 0.99
    assert result["best_payoff"] == pytest.approx(21, abs=3 * result["best_deviation"])
    assert [group["tried"] for group in result["groups"]] == [200, 200]


def test_advise_explores_short_log_until_last_round():
    early, last = (run_advise(EXAMPLES / "history.csv", "--rounds-left", count) for count in (1000, 1))
    assert early["chance_best"] < 0.9 and early["shortfall"] > 0
    assert any(group["tried"] == 0 for group in early["groups"])
    assert last["next"] == last["best"] == early["best"]
    assert "Ana+Bo  |  Chloé+Dev" in run_command("advise", EXAMPLES / "history.csv", "--rounds-left", 1)


def test_advise_measures_chance_best_among_allowed_sizes(write_log):
    rng, means = np.random.default_rng(0), {"A+B": 20, "C+D": 20, "A+C": 10, "B+D": 10, "A+D": 10, "B+C": 10}
    log = write_log(
        "team,score", *(f"{team},{rng.normal(mean):.1f}" for team, mean in list(means.items()) * 10)
    )
    pairs, anything = run_advise(log), run_advise(log, "--sizes", "any", "--rounds-left", 100)
    assert join_teams(pairs["best"]) == {"A+B", "C+D"} and pairs["chance_best"] > 0.99
    assert anything["chance_best"] < 0.9 and anything["untried_sizes"] and not pairs["untried_sizes"]


def test_advise_stays_uncertain_after_one_repeated_score(write_log):
    log = write_log("coalition,payoff", "A+B,10", "C+D,3", "A+C,10", "B+D,6", "A+D,2", "B+C,10", "A+B,10")
    result = run_advise(log, "--rounds-left", 5)
    assert result["best_deviation"] > 0.5 and result["chance_best"] < 0.95


def test_advise_counts_both_sides_of_match(write_log):
    result = run_advise(write_log("Ana,Bo\tCy,Di\t10,7", "Ana,Cy\tBo,Di\t10,4", "Ana,Di\tBo,Cy\t6,10"))
    assert (result["rows"], result["players"]) == (6, ["Ana", "Bo", "Cy", "Di"])


@pytest.mark.parametrize("agent", ["bayes", "cucb"])
def test_advise_applies_rules_absences_and_newcomers(agent):
    rules = "--apart", "Ana,Fay", "--together", "Gus+Zoe", "--together", "Chloé,Bo"
    result = run_advise(CLUB, "--absent", "Bo", "--new", "Zoe", *rules, "--agent", agent, "--rounds-left", 9)
    for key in ("next", "best"):
        teams = join_teams(result[key])
        assert len(teams) == 5 and "Gus+Zoe" in teams and "Ana+Fay" not in teams
        assert {name for team in result[key] for name in team} == set(result["players"]) - {"Bo"}
    newcomer = max(result["skills"], key=lambda row: row["deviation"])
    assert (newcomer["members"], newcomer["tried"]) == (["Zoe"], 0)


def test_advise_omits_weakest_if_roster_is_indivisible(log_of_fours):
    result = run_advise(log_of_fours, "--absent", "p23,p22", "--absent", "p0")
    assert list(map(len, result["best"])) == [4] * 5
    assert result["best_sitting_out"] == ["p1"]
    assert "Sitting out: " in run_command("advise", CLUB, "--absent", "Ana")


def test_advise_selects_best_single_team(log_of_fours):
    result = run_advise(log_of_fours, "--teams", 1)
    assert join_teams(result["best"]) == {"p20+p21+p22+p23"} and len(result["best_sitting_out"]) == 20
    assert result["skills"][0]["members"] == ["p23"]
    assert result["skills"][0]["estimate"] == pytest.approx(11.5, abs=1)


def test_advise_favors_recent_rows_with_half_life(write_log):
    rng, rows = np.random.default_rng(0), []
    for year, repeats, best_team in ((2020, 30, "A+B"), (2026, 5, "A+C")):
        for team in ["A+B", "C+D", "A+C", "B+D", "A+D", "B+C"] * repeats:
            rows.append(f"{year}-05-01,{team},{rng.normal(10 + 5 * (team == best_team)):.1f}")
    log = write_log("date,team,score", *rows)
    assert "A+B" in join_teams(run_advise(log)["best"])
    assert "A+C" in join_teams(run_advise(log, "--half-life", 200)["best"])


def test_advise_escapes_names_in_chart(write_log, tmp_path):
    log = write_log("team,score", "$a$+<b>,9", "c+d,8", "$a$+c,3", "<b>+d,4")
    run_command("advise", log, "--plot", tmp_path / "chart.svg")
    assert "$a$ + &lt;b&gt;" in (tmp_path / "chart.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--absent Chloe", "unknown player 'Chloe'. Did you mean 'Chloé'"),
        ("--apart Ana,Zed", "unknown player 'Zed'"),
        ("--new Ana", "'Ana' is in the log already"),
        ("--new " + ",".join(f"n{number}" for number in range(91)), "at most 100 people"),
        ("--together Ana,Bo,Dev", "must be together, but a group holds at most 2"),
        ("--together Ana,Bo --apart Ana,Bo", "Ana and Bo must be both together and apart"),
        ("--teams 6", "10 players cannot fill 6 team"),
        ("--sizes 11", "10 present cannot fill a team of 11"),
        ("--half-life 0", "the half-life must be"),
        ("--agent cucb --absent Ana", "cucb cannot let anyone sit out"),
        ("--agent known-prior", "known-prior needs one of the distributions"),
        ("--min-games 27", "no player has --min-games 27 rows: the maximum is 26"),
        ("--min-games -1", "must be an integer of at least 0"),
        ("--objective even", "unknown objective 'even'"),
        ("--objective balance --teams 3", "needs an even number of teams, got 3"),
        ("--objective balance --agent thompson", "does not use an agent"),
        ("--plot chart.doc", "must end in .png"),
    ],
)
def test_advise_rejects_infeasible_options(options, message):
    with pytest.raises(ValueError, match=message):
        run_advise(CLUB, *options.split())


def test_advise_runs_without_torch_and_prints_one_line_errors():
    code = "import sys; sys.modules['torch'] = None; from rscg_bench.cli import main; main()"
    command = [sys.executable, "-c", code, "advise", CLUB]
    success, failure = (
        subprocess.run([*command, *options], capture_output=True, text=True)
        for options in ([], ["--absent", "Zed"])
    )
    assert success.returncode == 0, success.stderr
    assert (failure.returncode, failure.stdout, failure.stderr.count("\n")) == (1, "", 1)


@pytest.mark.parametrize(("heading", "flags"), [("Total cost (€)", []), ("minutes", ["--costs"])])
def test_advise_minimizes_costs(heading, flags, write_log):
    costs = {"Ana+Bo": 10, "Cy+Di": 12, "Ana+Cy": 20, "Bo+Di": 20, "Ana+Di": 30, "Bo+Cy": 30}
    rows = [f"{team},{cost + noise}" for team, cost in costs.items() for noise in (-0.5, 0, 0.5) * 5]
    log = write_log(f"team,{heading}", *rows)
    result = run_advise(log, *flags)
    assert join_teams(result["best"]) == {"Ana+Bo", "Cy+Di"}
    assert result["best_payoff"] == pytest.approx(22, abs=0.3)
    assert [group["expected"] for group in result["groups"]] == pytest.approx([10, 12], abs=0.2)
    assert result["pairs"][0]["estimate"] < 0 <= result["shortfall"]
    assert "Lower scores are better" in run_command("advise", log, *flags)
    assert join_teams(run_advise(log, "--no-costs")["best"]) == {"Ana+Di", "Bo+Cy"}


def test_advise_keeps_pairs_despite_one_blank_cell(write_log):
    header, first_row, *rows = CLUB.read_text(encoding="utf-8").splitlines()
    result = run_advise(write_log(header, first_row.replace("Ivo", ""), *rows))
    assert list(map(len, result["best"])) == [2] * 5


@pytest.mark.parametrize("objective", ["total", "balance"])
@pytest.mark.parametrize(("absent", "expected_sizes"), [([], [6, 6]), (["--absent", "aaa"], [5, 6])])
def test_advise_forms_two_sides_for_football(write_log, objective, absent, expected_sizes):
    rng, names, rows = np.random.default_rng(0), [letter * 3 for letter in "abcdefghijkl"], []
    for red_size, blue_size in [(5, 5), (5, 6), (6, 6), (6, 5)] * 8:
        players, goals = rng.permutation(names), rng.poisson(6, 2)
        rows.append(f"{'+'.join(players[:red_size])},{'+'.join(players[-blue_size:])},{goals[0]},{goals[1]}")
    arguments = write_log("red,blue,red goals,blue goals", *rows), "--objective", objective, *absent
    result = run_advise(*arguments)
    assert sorted(map(len, result["best"])) == expected_sizes
    (match,) = result["matches"]
    assert sorted(match["teams"]) == sorted(result["next"]) and sum(
        match["win_probabilities"]
    ) == pytest.approx(1)
    assert f"({match['win_probabilities'][0]:.0%})  vs  " in run_command("advise", *arguments)


def test_advise_pairs_strongest_with_weakest_for_balance(write_log):
    rng, skills, rows = np.random.default_rng(0), {"Ana": 3, "Bo": 1, "Cy": -1, "Di": -3}, []
    for players in (rng.permutation(list(skills)) for _ in range(60)):
        lead = np.dot([skills[name] for name in players], [1, 1, -1, -1])
        rows.append("{}+{},{}+{},{:.0f},{:.0f}".format(*players, *rng.normal([20 + lead, 20 - lead], 3)))
    result = run_advise(write_log("red,blue,red score,blue score", *rows), "--objective", "balance")
    assert join_teams(result["best"]) == {"Ana+Di", "Bo+Cy"}
    assert result["matches"][0]["win_probabilities"] == pytest.approx([0.5, 0.5], abs=0.12)


def test_advise_rates_everyone_and_selects_by_min_games(write_log, tmp_path):
    matches = [range(first, first + 4) for first in range(0, 104, 4)] + [(0, 2, 4, 6), (1, 3, 5, 7)]
    rows = ["Player {:03}+Player {:03},Player {:03}+Player {:03}".format(*match) for match in matches]
    log = write_log("winners,losers", *rows)
    with pytest.raises(ValueError, match=r"at most 100 people present, got 104.*--min-games 2 leaves 8"):
        run_advise(log)
    result = run_advise(log, "--min-games", 2, "--new", "Zoe", "--plot", tmp_path / "chart.svg")
    assert (len(result["skills"]), len(result["absent"]), result["unit"]) == (105, 96, "log-odds")
    assert list(map(len, result["best"])) == [2] * 4 and len(result["best_sitting_out"]) == 1
    chart = (tmp_path / "chart.svg").read_text(encoding="utf-8")
    assert "Player 007" in chart and "Player 008" not in chart


def test_advise_never_makes_absent_column_a_team_member(write_log):
    log = write_log(
        "player 1,player 2,absent,score", "Ana,Bo,Cy,10", "Ana,Cy,Bo,4", "Di,Ana,Bo,10", "Cy,Di,Ana,10"
    )
    assert list(map(len, run_advise(log, "--names", "player 1,player 2")["best"])) == [2, 2]
