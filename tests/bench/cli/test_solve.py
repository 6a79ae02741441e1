"""rscg solve."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rscg_env as rs
from rscg_bench.cli.solution import solve_game
from rscg_env.limits import MAX_STABILITY_PLAYERS
from tests import reference
from tests.commands import run_command
from tests.degenerate_games import KINDS, sample_degenerate_game

TEAM = Path(__file__).parents[3] / "examples" / "team.csv"
AIRPORT = "coalition,cost\nA,8\nB,11\nC,18\nA+B,11\nA+C,18\nB+C,18\nA+B+C,18"


def run_solve(*arguments):
    return json.loads(run_command("solve", *arguments, "--json"))


@pytest.fixture
def write_table(tmp_path):
    def write_file(text, name="game.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_file


def format_voters(weights):
    return "player,weight\n" + "".join(f"p{index},{weight}\n" for index, weight in enumerate(weights))


def test_solve_reports_reference_solutions_by_name():
    result, values = run_solve(TEAM), rs.load_game(TEAM).values
    assert (
        result["optimal"]["structure"] == result["stable"]["structure"] == [["Ana", "Bo"], ["Chloé", "Dev"]]
    )
    assert (result["optimal"]["welfare"], result["stable"]["epsilon"]) == (21, 0)
    assert result["core_empty"] == (reference.compute_least_core_epsilon(values) > 0)
    payoffs = reference.compute_nucleolus(values, (3, 12), values[[1, 2, 4, 8]])
    assert list(result["stable"]["payoffs"].values()) == pytest.approx(payoffs)
    assert result["shapley"] == pytest.approx(
        dict(zip(result["players"], reference.compute_shapley(values), strict=True))
    )
    assert "Ana+Bo  |  Chloé+Dev" in run_command("solve", TEAM)


def test_solve_separates_most_stable_from_optimal(tmp_path):
    games = (rs.random_game("ndcs", 5, np.random.default_rng(seed)) for seed in range(500))
    game = next(game for game in games if rs.optimal_structure(game).index not in rs.stable_structures(game))
    rs.save_game(game, tmp_path / "game.toml")
    result = run_solve(tmp_path / "game.toml")
    normalized_values = game.means - reference.build_membership(5) @ game.means[[1, 2, 4, 8, 16]]
    assert result["stable"]["epsilon"] == pytest.approx(
        reference.find_stable_structures(normalized_values)[0]
    )
    assert result["stable"]["epsilon"] < result["optimal"]["epsilon"]
    assert result["stable"]["welfare"] < result["optimal"]["welfare"]


@pytest.mark.parametrize(("n", "has_optimal"), [(MAX_STABILITY_PLAYERS + 1, True), (30, False)])
def test_solve_gives_partial_results_past_limits(write_table, n, has_optimal):
    arguments = (write_table(format_voters([1] * n)), "--quota", "majority")
    result = run_solve(*arguments)
    assert result["stable"] is None and (result["optimal"] is not None) == has_optimal
    assert list(result["shapley"].values()) == pytest.approx([1 / n] * n)
    assert result["notes"][0] in run_command("solve", *arguments)


def test_solve_charges_at_most_singleton_cost(write_table):
    rows = "Ana,-2\nBo,-20\nCy,-30\nAna+Bo,-20\nAna+Cy,-30\nBo+Cy,-30\nAna+Bo+Cy,-30"
    stable = run_solve(write_table(f"coalition,value\n{rows}"))["stable"]
    assert (stable["structure"], stable["epsilon"]) == ([["Ana", "Bo", "Cy"]], 0)
    assert stable["payoffs"] == pytest.approx({"Ana": -1, "Bo": -9.5, "Cy": -19.5})


def test_solve_reports_costs_as_payments(write_table):
    result, text = run_solve(write_table(AIRPORT)), run_command("solve", write_table(AIRPORT))
    assert (result["optimal"]["structure"], result["optimal"]["cost"]) == ([["A", "B", "C"]], 18)
    assert result["stable"]["payoffs"] == pytest.approx({"A": 11 / 3, "B": 11 / 3, "C": 32 / 3})
    assert result["shapley"] == pytest.approx({"A": 8 / 3, "B": 25 / 6, "C": 67 / 6})
    assert "Cheapest grouping:  A+B+C\n  It costs 18." in text and "The core is not empty" in text


def test_solve_reports_empty_core(write_table):
    assert "The core is empty" in run_command(
        "solve", write_table(format_voters([1, 1, 1])), "--quota", "majority"
    )


def test_check_reports_excess_and_efficiency(write_table):
    def run_check(amounts, *options):
        split = write_table(
            "player,amount\n" + "".join(f"{name},{amount}\n" for name, amount in amounts.items()), "split.csv"
        )
        arguments = (write_table(AIRPORT), "--check", split, *options)
        return run_solve(*arguments)["check"], run_command("solve", *arguments)

    check, text = run_check({"C": 6, "A": 6, "B": 6})
    assert (check["efficient"], check["in_core"], check["coalition"], check["excess"]) == (
        True,
        False,
        ["A", "B"],
        1,
    )
    assert "It overcharges A+B most, who would save 1 by leaving." in text
    rounded = {"A": 3.67, "B": 3.67, "C": 10.67}
    assert "It adds up to 18.01, but there is 18 to share." in run_check(rounded)[1]
    assert "The proposed split is in the core." in run_check(rounded, "--tolerance", 0.005)[1]


def test_check_uses_optimal_structure_when_efficient(write_table):
    rows = "".join(f"{name},{amount}\n" for name, amount in run_solve(TEAM)["stable"]["payoffs"].items())
    check = run_solve(TEAM, "--check", write_table(f"player,amount\n{rows}"))["check"]
    assert check["in_core"] and check["structure"] == [["Ana", "Bo"], ["Chloé", "Dev"]]


def test_solve_applies_rules_by_name():
    result = run_solve(TEAM, "--sizes", 2, "--apart", "Ana,Bo", "--together", "Bo+Dev")
    values = rs.load_game(TEAM).values
    assert (
        result["optimal"]["structure"] == result["stable"]["structure"] == [["Ana", "Chloé"], ["Bo", "Dev"]]
    )
    assert (result["optimal"]["welfare"], result["stable"]["epsilon"]) == (values[5] + values[10], 0)
    assert result["core_empty"] is None
    with pytest.raises(ValueError, match="cannot be split into groups of 3"):
        run_solve(TEAM, "--sizes", 3)


def test_solve_omits_structures_when_welfare_is_undefined(write_table, tmp_path):
    stages = [rs.MultipleAccessGame(snr) for snr in ([10, 5, 2], [0, 0, 0])]
    rs.save_game(rs.MarkovGame(stages, [[0.5, 0.5]] * 2), tmp_path / "channel.toml")
    for arguments, total in (
        ((tmp_path / "channel.toml",), np.log(18) / 2),
        ((write_table(format_voters([3, 2, 2])), "--quota", 3), 1),
    ):
        result = run_solve(*arguments)
        assert result["optimal"] is None and result["stable"] is None
        assert sum(result["shapley"].values()) == pytest.approx(total)
        assert "cannot all earn their values" in run_command("solve", *arguments)


def test_solve_prints_cents_beside_millions(write_table):
    text = run_command("solve", write_table("coalition,value\nA,100000000\nB,100000000\nA+B,200000000.02"))
    assert "A+B\n  It earns 200,000,000.02." in text and "100,000,000.01" in text


def test_solve_suggests_costs_option(write_table):
    fares = write_table(AIRPORT.replace("cost", "fare"))
    assert "say --costs" in run_command("solve", fares)
    assert "say --costs" not in run_command("solve", fares, "--costs") + run_command("solve", TEAM)


def test_solve_and_shapley_use_means_of_scenario_game(tmp_path):
    scenarios = np.random.default_rng(0).random((5, 16)) * np.bitwise_count(np.arange(16))
    rs.save_game(rs.ScenarioGame(scenarios), tmp_path / "scenarios.toml")
    means, result = scenarios.mean(axis=0), run_solve(tmp_path / "scenarios.toml")
    welfare = max(means[list(blocks)].sum() for blocks in reference.list_partitions(4))
    assert result["optimal"]["welfare"] == pytest.approx(welfare)
    for output in (result, json.loads(run_command("shapley", tmp_path / "scenarios.toml", "--json"))):
        assert list(output["shapley"].values()) == pytest.approx(reference.compute_shapley(means))


def test_solve_compiles_only_shapley_for_small_game(tmp_path):
    command = [sys.executable, "-c", "from rscg_bench.cli import main; main()", "solve", TEAM]
    output = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, text=True)
    assert "Most stable grouping" in output
    assert {path.name.partition(".")[0] for path in tmp_path.glob("solvers_*/*.nbc")} == {"shapley"}


@pytest.mark.parametrize("kind", KINDS)
def test_interpreted_solution_matches_compiled(kind, monkeypatch):
    rng = np.random.default_rng(KINDS.index(kind))
    for n_players, rules in ((1, rs.Rules()), (5, rs.Rules()), (6, rs.Rules((1, 3), together=[(0, 2)]))):
        game = rs.TableGame(sample_degenerate_game(kind, n_players, rng))
        interpreted = solve_game(game, rules, np.ones(n_players), 0.0)
        with monkeypatch.context() as patch:
            patch.setattr("rscg_bench.cli.solution._MAX_INTERPRETED_PLAYERS", 0)
            patch.setattr("rscg_bench.cli.solution._MAX_INTERPRETED_SEARCH_PLAYERS", 0)
            compiled = solve_game(game, rules, np.ones(n_players), 0.0)
        assert json.dumps(interpreted) == json.dumps(compiled)
