"""rscg shapley."""

import json
from pathlib import Path

import numpy as np
import pytest

import rscg_env as rs
from tests.commands import run_command

EXAMPLES = Path(__file__).parents[3] / "examples"


def run_json(*arguments):
    return json.loads(run_command(*arguments, "--json"))


def write_table(directory, text, name="table.csv"):
    (directory / name).write_text(text, encoding="utf-8")
    return directory / name


def test_banzhaf_matches_council_of_1958():
    result = run_json("shapley", EXAMPLES / "council.csv", "--quota", 12, "--banzhaf")
    assert (result["method"], result["banzhaf"]["Luxembourg"]) == ("exact", 0)
    assert result["normalized"]["France"] == pytest.approx(5 / 21)


def test_requested_intervals_contain_exact_value():
    arguments = ("shapley", EXAMPLES / "seasons.toml")
    sampled = run_json(*arguments, "--method", "kl", "--queries", 500, "--confidence", 0.999)
    for name, value in run_json(*arguments)["shapley"].items():
        assert value - 1 < sampled["lower"][name] < value < sampled["upper"][name] < value + 1


def test_shapley_samples_when_game_is_too_large(tmp_path):
    rs.save_game(rs.MultipleAccessGame([1.0] * 40), tmp_path / "radio.toml")
    result = run_json("shapley", tmp_path / "radio.toml")
    assert result["method"] != "exact" and "too many players" in result["sampled_because"]
    assert np.mean(list(result["shapley"].values())) == pytest.approx(np.log(41) / 40, rel=0.05)


def test_names_are_not_markup_in_table_or_chart(tmp_path):
    names = ["[bold]x[/]", r"$\frac{$", "<b>李明", ":smile:"]
    rs.save_game(rs.VotingGame([1, 2, 3, 4], 6, names), tmp_path / "game.toml")
    table = run_command("shapley", tmp_path / "game.toml", "--plot", tmp_path / "chart.svg")
    chart = (tmp_path / "chart.svg").read_text(encoding="utf-8")
    for name in names:
        assert name in table and name.replace("<", "&lt;").replace(">", "&gt;") in chart


def test_shapley_reports_unsettled_ranks(tmp_path):
    path = write_table(tmp_path, "Big,60\nMalta,1\nMid,26\nLux,1\n" + "".join(f"P{i},0\n" for i in range(12)))
    arguments = ("shapley", path, "--quota", 62, "--queries", 3000)
    (tied, null) = run_json(*arguments)["unsettled"]
    assert (tied["ranks"], set(tied["players"]), null["ranks"]) == ([3, 4], {"Malta", "Lux"}, [5, 16])
    assert "intervals were asked for" in (text := run_command(*arguments)) and "  3 to 4: " in text


def test_shapley_reports_costs_as_payments():
    arguments = ("shapley", EXAMPLES / "airport.csv")
    exact = run_json(*arguments)["shapley"]
    assert list(exact.values()) == pytest.approx([8 / 3, 8 / 3 + 3 / 2, 8 / 3 + 3 / 2 + 7])
    sampled = run_json(*arguments, "--method", "kl", "--queries", 500, "--confidence", 0.999)
    assert all(0 <= sampled["lower"][name] < cost < sampled["upper"][name] for name, cost in exact.items())


def test_shapley_accepts_quotas_vetoes_and_blocs(tmp_path):
    path = write_table(tmp_path, "State,People,Bloc\nNorth,60,\nSouth,25,coast\nEast,15,coast")
    result = run_json("shapley", path, "--quota", "people=51%", "--quota", "members=2")
    assert list(result["shapley"].values()) == pytest.approx([2 / 3, 1 / 6, 1 / 6])
    assert list(result["owen"].values()) == pytest.approx([1 / 2, 1 / 4, 1 / 4])
    text = run_command("shapley", path, "--quota", 51, "--veto", "East", "--blocs", "North+South")
    assert "51 of 100 votes, and must hold East" in text and "Blocs:  North+South" in text


def test_shapley_reports_state_weights_and_payments():
    result = run_json("shapley", EXAMPLES / "seasons.toml")
    weights = np.linalg.inv(np.eye(2) - 0.9 * np.array([[0.7, 0.3], [0.6, 0.4]]))[0]
    assert result["state_weights"] == pytest.approx({"rain": weights[0], "drought": weights[1]})
    assert result["state_payments"]["drought"] == pytest.approx(
        {"Hill": 1 / 6, "Marsh": 2 / 3, "Valley": 1 / 6}
    )
    assert "in drought" in run_command("shapley", EXAMPLES / "seasons.toml")
