"""`rscg compare`."""

import json

import pytest
from PIL import Image

from rscg_bench import load_results
from tests.commands import run_command


def test_compare_accepts_rules_by_name_and_a_mixture_of_games(tmp_path):
    (tmp_path / "four.csv").write_text("player,weight\nAna,3\nBo,2\nCy,2\nDi,1\n")
    common = "compare", "--agents", "bayes", "--runs", 2, "--horizon", 3, "--json"
    game, rules = ("--game", tmp_path / "four.csv", "--quota", 4), ("--sizes", 2, "--together", "Ana,Bo")
    assert json.loads(run_command(*common, *game, *rules))["agents"]["bayes"]["regret"]["mean"] == 0
    options = json.loads(run_command(*common, "--game", "roles,ndcs", "--noise", 0.5, "--apart", "0,1"))[
        "options"
    ]
    assert (
        options.items() >= {"game": ["roles", "ndcs"], "noise": 0.5, "rules": {"apart": [["0", "1"]]}}.items()
    )


def test_compare_prints_json_and_draws_the_curves(tmp_path):
    (tmp_path / "council.csv").write_text("player,weight\nAna,3\nBo,2\nCy,2\n")
    game = "--game", tmp_path / "council.csv", "--quota", "majority"
    output = json.loads(
        run_command("compare", *game, "--runs", 4, "--horizon", 5, "--json", "--out", tmp_path / "out")
    )
    regrets = load_results(tmp_path / "out").groupby("agent", sort=False)["regret"].mean()
    assert list(output["agents"]) == ["random", "greedy", "epsilon-greedy", "ucb-core", "delta-core"]
    assert [agent["regret"]["mean"] for agent in output["agents"].values()] == pytest.approx(regrets.tolist())
    assert output["options"]["n_players"] == 3
    with Image.open(tmp_path / "out/curves.png") as image:
        assert len(image.getcolors(1 << 24)) > 100


def test_compare_plays_the_markov_env_without_an_output_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = run_command("compare", "--env", "markov-shapley", "--runs", 3, "--players", 5, "--discount", 0.9)
    assert all(word in output for word in ("equal-per-visit", "first-visit", "top-up", "Interval width"))
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="unknown option 'discount'"):
        run_command("compare", "--discount", 0.9)


def test_compare_measures_the_same_regret_under_any_reward_and_observation():
    def compare_regrets(*flags):
        output = run_command(
            "compare", "--agents", "cucb,bayes", "--runs", 3, "--horizon", 4, "--json", *flags
        )
        return [agent["regret"] for agent in json.loads(output)["agents"].values()]

    expected = compare_regrets("--game", "routing", "--players", 7)
    assert compare_regrets("--game", "routing", "--players", 7, "--observe-features") == expected
    assert compare_regrets("--env", "RSCGRouting-v0", "--reward", "payoff") == expected
    assert compare_regrets("--env", "RSCGRouting-v0", "--no-observe-features") == expected


def test_compare_plays_a_user_env_id(lab_directory):
    arguments = "compare", "--agents", "cucb", "--runs", 3, "--horizon", 4, "--sizes", "1-2", "--json"
    actual, expected = (json.loads(run_command(*arguments, "--env", env)) for env in ("lab:Lab-v0", "rscg"))
    assert actual["agents"] == expected["agents"]
