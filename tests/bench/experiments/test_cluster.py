"""Experiments on a Dask cluster on the loopback interface."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import pytest
from sb3_contrib import RecurrentPPO

from rscg_bench import load_results, run_experiment, write_report
from tests.bench.experiments.project import (
    assert_same_numbers,
    wait_until,
)


def test_cluster_reports_a_worker_without_the_package_and_keeps_it_alive(spec, tmp_path, start_dask_node):
    _, address = start_dask_node(missing_modules=["rscg_bench"])
    worker, name = start_dask_node(address, missing_modules=["rscg_bench"])
    with pytest.raises(ValueError, match=f"{name}: a worker lacks .*rscg_bench"):
        run_experiment(spec, tmp_path / "out", scheduler=address)
    assert worker.poll() is None


def test_cluster_needs_no_shared_files_and_survives_a_killed_worker(
    spec, expected, tmp_path, start_dask_node, caplog
):
    block_file, (_, address) = tmp_path / "block_file", start_dask_node(missing_modules=["rscg_bench"])
    block_file.touch()
    workers = {worker.pid: worker for worker, _ in (start_dask_node(address, threads) for threads in (1, 2))}
    with ThreadPoolExecutor(1) as thread:
        try:
            running = thread.submit(run_experiment, spec, tmp_path / "out", scheduler=address)
            wait_until(lambda: list(tmp_path.glob("stalled-*")) or running.done())
            assert not running.done(), running.result()
            spec.parent.rename(tmp_path / "moved")
            workers[int(next(tmp_path.glob("stalled-*")).name.split("-")[1])].kill()
            block_file.unlink()
            assert_same_numbers(running.result(timeout=180), expected)
            # The surviving worker has imported the old agent, and must not play it again.
            (tmp_path / "moved/lab/offsets.py").write_text("OFFSET = 1")
            edited = run_experiment(
                tmp_path / "moved/spec.toml", tmp_path / "edited", runs=2, scheduler=address
            )
            assert_same_numbers(
                edited, run_experiment(tmp_path / "moved/spec.toml", tmp_path / "local", runs=2)
            )
            assert load_results(edited)["regret"][0] != load_results(expected)["regret"][0]
        finally:
            block_file.unlink(missing_ok=True)
    assert "--nworkers 2 --nthreads 1" in caplog.text


LAB_SPEC = """
env = "lab:Lab-v0"
runs = 6
batch = 2
options = { n_players = 4, horizon = 6 }
metrics = { switches = "lab:count_switches" }

[agents]
cucb = "cucb"
clock = { agent = "lab:Clock", wrappers = ["lab:NoisyObservation", "lab:TimeOnly"], training_seeds = [0, 3] }
recurrent = { agent = "loader:load_model", path = "model.zip" }
"""
LOADER = """
lazy from sb3_contrib import RecurrentPPO

def load_model(env, seed, path):
    return RecurrentPPO.load(path, device="cpu")
"""


def test_user_env_wrappers_and_metrics_give_the_same_numbers_everywhere(lab_directory, start_dask_node):
    _, address = start_dask_node()
    start_dask_node(address)
    Path("spec.toml").write_text(LAB_SPEC)
    Path("loader.py").write_text(LOADER)
    RecurrentPPO("MlpLstmPolicy", gym.make("rscg_env:RSCG-v0", n_players=4, horizon=6), seed=0).save(
        "model.zip"
    )
    expected = run_experiment("spec.toml", "expected")
    assert_same_numbers(run_experiment("spec.toml", "cluster", scheduler=address), expected)
    for shard in sorted(Path("cluster/pieces").iterdir())[::2]:
        shard.unlink()
    assert_same_numbers(run_experiment("spec.toml", "cluster", workers=2), expected)

    source = Path("lab.py")
    source.write_text(source.read_text().replace("SWITCHING_COST = 2.0", "SWITCHING_COST = 3.0"))
    with pytest.raises(ValueError, match="differs in: module lab"):
        run_experiment("spec.toml", "cluster")
    source.unlink()
    assert "switches" in write_report("cluster").read_text("utf-8")
