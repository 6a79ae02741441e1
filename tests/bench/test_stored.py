"""Files written at each format version must open in every later release. Never regenerate them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rscg_bench import load_curves, load_results, run_experiment, write_report


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored" / "version-1", tmp_path / "stored")


def test_version_1_results_load_completely(stored):
    runs = load_results(stored / "results")
    assert runs["agent"].tolist() == ["bayes"] * 3 + ["greedy"] * 3
    assert runs["mae"].round(4).tolist() == [0.1799, 0.2063, 0.316, 0.8237, 0.3507, 0.8236]
    last = load_curves(stored / "results").query("round == 4")
    np.testing.assert_allclose(last["regret"], runs.groupby("agent")["regret"].mean(), rtol=1e-6)
    write_report(stored / "results")
    assert "greedy" in (stored / "results/report/index.html").read_text(encoding="utf-8")


def test_version_1_spec_draws_the_same_games(stored):
    rerun = load_results(run_experiment(stored / "spec.toml", stored / "again"))
    np.testing.assert_allclose(rerun["random_regret"], load_results(stored / "results")["random_regret"])


def test_version_2_results_load_and_spec_reproduces_them(tmp_path):
    stored = shutil.copytree(Path(__file__).parent / "stored" / "version-2", tmp_path / "stored")
    runs = load_results(stored / "results")
    assert runs["regret"].round(3).tolist() == [5.666, 1.969, 2.638, 14.331, 0, 5.055]
    assert runs["instability"].round(2).tolist() == [0.36, 0.63, 0.08, 1.8, 0, 0.72]
    assert len(load_curves(stored / "results")) == 2 * 4
    rerun = load_results(run_experiment(stored / "spec.toml", stored / "again"))
    columns = ["regret", "random_regret"]  # compared for the constant agent only
    np.testing.assert_allclose(rerun[columns][3:], runs[columns][3:], atol=1e-12)


def test_version_3_results_load_and_spec_reproduces_them(tmp_path):
    stored = shutil.copytree(Path(__file__).parent / "stored" / "version-3", tmp_path / "stored")
    rerun = load_results(run_experiment(stored / "spec.toml", stored / "again"))
    (stored / "counter.py").unlink()  # reading needs none of the user's code
    runs = load_results(stored / "results")
    assert runs["training_seed"].tolist() == [pd.NA] * 3 + [0] * 3 + [1] * 3
    assert runs["switches"][3:].tolist() == [3] * 6
    assert runs["regret"].round(3).tolist() == [
        9.028,
        6.436,
        11.429,
        9.028,
        6.436,
        11.429,
        7.702,
        5.664,
        15.735,
    ]
    assert len(load_curves(stored / "results", per_run=True)) == 9 * 4
    assert "2 training seeds" in write_report(stored / "results").read_text("utf-8")
    columns = ["regret", "random_regret", "switches"]  # compared for the user's agent only
    np.testing.assert_allclose(rerun[columns][3:], runs[columns][3:], atol=1e-12)
