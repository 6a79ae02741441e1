"""A directory with one training run per seed, as one agent."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rscg_bench import (
    final_scores,
    load_curves,
    load_results,
    mean_interval,
    run_experiment,
    train,
    write_report,
)
from rscg_bench.reports.figures import iter_figures
from rscg_bench.reports.sections import build_sections
from rscg_bench.results import Results
from tests.commands import run_command

OPTIONS = {"n_players": 3, "horizon": 4, "game": "ndcs"}
SEEDS = [0, 2, 10]


@pytest.fixture(scope="module")
def training_directory(tmp_path_factory):
    """The directory, and each seed's training record."""
    directory = tmp_path_factory.mktemp("trained")
    arguments = {"policy": "mlp", "steps": 1, "eval_runs": 4, "settings": {"n_steps": 4}}
    return directory, [
        train(directory / f"seed-{seed}", options=OPTIONS, seed=seed, **arguments) for seed in SEEDS
    ]


@pytest.fixture(scope="module")
def results_directory(training_directory, tmp_path_factory):
    agents = {"cucb": "cucb", "trained": str(training_directory[0])}
    return run_experiment(
        {"runs": 9, "batch": 4, "options": OPTIONS, "agents": agents}, tmp_path_factory.mktemp("out")
    )


def test_each_training_seed_plays_every_game(training_directory, results_directory):
    results = load_results(results_directory)
    assert results["training_seed"].isna().equals(results["agent"] == "cucb")
    regrets = results.groupby("training_seed")["regret"].agg(list)
    assert regrets.index.tolist() == SEEDS
    for seed in SEEDS:
        assert (
            regrets[seed]
            == final_scores("rscg", OPTIONS, training_directory[0] / f"seed-{seed}", 9, 0).tolist()
        )
    assert len(set(map(tuple, regrets))) == len(SEEDS)


def test_report_statistics_cover_games_and_training_seeds(results_directory):
    report = write_report(results_directory).parent
    summary, aggregate = (
        pd.read_csv(report / f"{name}.csv", index_col="agent") for name in ("summary", "aggregate")
    )
    results = load_results(results_directory)
    reference, trained = (rows for _, rows in results.groupby("agent"))
    regrets = trained.pivot(index="training_seed", columns="run", values="regret").to_numpy()
    margins = [np.ptp(stats.ttest_1samp(regrets.mean(axis), 0).confidence_interval()) / 2 for axis in (0, 1)]
    expected = regrets.mean() + np.array([0, -1, 1]) * np.hypot(*margins)
    columns = ["regret", "regret_low", "regret_high"]
    assert summary.loc["trained", columns].tolist() == pytest.approx(expected)
    assert load_curves(results_directory)[columns].iloc[-1].tolist() == pytest.approx(expected, rel=1e-5)
    assert summary.loc["trained", "iqm"] == pytest.approx(stats.trim_mean(trained["regret"], 0.25))
    scores = 1 - trained["regret"] / trained["random_regret"]
    assert aggregate.loc["trained", "score_iqm"] == pytest.approx(stats.trim_mean(scores, 0.25))
    signs = np.sign(np.round(reference["regret"].to_numpy() - regrets, 9))
    assert aggregate.loc["trained", "improvement"] == pytest.approx((signs.mean() + 1) / 2)


def test_figures_show_performance_profiles_and_learning_curves(training_directory, results_directory):
    results = Results(results_directory)
    figures = {name: figure for name, _, figure in iter_figures(results, *build_sections(results))}
    trained = load_results(results_directory).query("agent == 'trained'")
    scores = (1 - trained["regret"] / trained["random_regret"]).to_numpy()
    thresholds, fractions = figures["performance-profiles"].axes[0].lines[1].get_data()
    assert fractions == pytest.approx((scores > thresholds[:, None]).mean(axis=1))

    (panel,) = figures["learning-curves"].axes
    values = np.array(
        [[point["measure"][0] for point in record["curve"]] for record in training_directory[1]]
    )
    assert panel.lines[0].get_ydata() == pytest.approx(values.mean(axis=0))
    band_top = panel.collections[0].get_paths()[0].vertices[:, 1].max()
    assert band_top == pytest.approx(max(mean_interval(column).high for column in values.T))


def test_unfinished_batch_is_listed_but_excluded_from_statistics(results_directory, tmp_path):
    directory = shutil.copytree(results_directory, tmp_path / "out")
    (directory / "pieces/setting000-agent01-seed2-run0000004.parquet").unlink()
    assert len(load_results(directory)) == 4 * 9 - 4
    assert load_curves(directory, per_run=True).groupby("training_seed").size().tolist() == [36, 20, 36]
    (section,) = build_sections(Results(directory))
    assert section.summary["runs"].tolist() == [9, 5]
    assert section.paired["runs"].tolist() == [5]


def test_compare_takes_the_directory_and_detects_a_new_seed(training_directory, tmp_path):
    directory = shutil.copytree(training_directory[0], tmp_path / "trained")
    arguments = (
        "compare",
        "--agents",
        directory,
        "--players",
        3,
        "--horizon",
        4,
        "--runs",
        3,
        "--out",
        tmp_path / "out",
    )
    assert json.loads(run_command(*arguments, "--json"))["agents"][str(directory)]["training_seeds"] == SEEDS
    (directory / "seed-11").mkdir()
    with pytest.raises(ValueError, match="seed-11 holds no checkpoint"):
        run_command(*arguments)
    shutil.copy(directory / "seed-0/policy.safetensors", directory / "seed-11")
    with pytest.raises(ValueError, match=r"differs in: checkpoint .*seed-11"):
        run_command(*arguments)
