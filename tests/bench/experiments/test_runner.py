"""Running, interrupting and resuming an experiment."""

import errno
import os
import random
import signal
import subprocess
import sys

import pytest

from rscg_bench import AgentError, load_results, run_experiment
from tests.bench.experiments.project import (
    assert_same_numbers,
    read_files,
    start_process,
    wait_until,
)


def test_run_experiment_gives_agents_the_same_games_and_sweeps_columns(expected):
    results = load_results(expected)
    assert len(results) == 2 * 3 * 12
    assert results.groupby(["game", "run"])["random_regret"].nunique().eq(1).all()
    assert results.groupby("game")["n_players"].first().to_dict() == {"team.csv": 2, "uniform": 5}
    assert results.dropna(subset="epsilon").groupby("agent")["epsilon"].first().tolist() == [0.1, 0.5]
    assert results["mae"].isna().equals(results["agent"] == "mine")
    assert load_results(expected, timing=True)["seconds"].gt(0).all()


@pytest.mark.parametrize(
    ("signal_number", "workers"), [(signal.SIGKILL, 2), (signal.SIGINT, 1), (signal.SIGINT, 2)]
)
def test_run_experiment_resumes_to_the_same_numbers_after_a_signal(
    spec, expected, tmp_path, signal_number, workers
):
    out, block_file = tmp_path / "out", tmp_path / "block_file"
    block_file.touch()
    main = (
        "import signal, rscg_bench.cli; signal.signal(2, signal.default_int_handler); rscg_bench.cli.main()"
    )
    with start_process(
        "-c",
        main,
        "run",
        spec,
        "--out",
        out,
        "--workers",
        workers,
        block_file=block_file,
        stderr=subprocess.PIPE,
    ) as run:
        try:
            wait_until(
                lambda: (list(tmp_path.glob("stalled-*")) and read_files(out, "*.parquet")) or run.poll()
            )
            with pytest.raises(ValueError, match="in use by another run"):
                run_experiment(spec, out)
        finally:
            run.send_signal(signal_number)
        # The pipe closes only once the workers have gone too.
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode != 0
    assert signal_number == signal.SIGKILL or not list(
        tmp_path.glob("rscg-*")
    )  # no copy of the user's files is left
    assert not load_results(out).attrs["complete"]
    saved_files = read_files(out, "*.parquet")
    run_experiment(spec, out)
    assert saved_files.items() < read_files(out).items()
    assert_same_numbers(out, expected)


def test_run_experiment_recovers_from_full_disk_and_corrupt_shard(spec, expected, tmp_path, monkeypatch):
    allowed_calls = iter(range(8))

    def fsync(descriptor):
        if next(allowed_calls, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space left"):
            run_experiment(spec, tmp_path / "out")
    shards = list((tmp_path / "out/pieces").iterdir())
    assert len(shards) == 7
    shards[0].write_bytes(shards[0].read_bytes()[:200])
    assert len(load_results(tmp_path / "out")) == 12
    assert_same_numbers(run_experiment(spec, tmp_path / "out"), expected)


def test_run_experiment_with_networks_is_independent_of_worker_count(tmp_path):
    spec = {"runs": 6, "batch": 2, "options": {"horizon": 8}, "agents": ["ucb-core"]}
    assert_same_numbers(
        run_experiment(spec, tmp_path / "two", workers=2), run_experiment(spec, tmp_path / "one")
    )


@pytest.mark.parametrize("workers", [1, 2])
def test_run_experiment_names_a_failing_agent_and_keeps_finished_shards(spec, tmp_path, workers):
    (spec.parent / "broken.py").write_text(
        "class Agent:\n    def __init__(self, env, seed): pass\n    def predict(self, obs, **_): return 1 / 0"
    )
    state = random.getstate()
    with pytest.raises(AgentError, match=r"'broken:Agent'.* seed 5 .*ZeroDivisionError.*broken.py, line 3"):
        run_experiment(spec, tmp_path / "out", agents=["broken:Agent"], workers=workers)
    assert 6 <= len(load_results(tmp_path / "out")) < 72
    assert workers > 1 or random.getstate() == state
    assert "broken" not in sys.modules
