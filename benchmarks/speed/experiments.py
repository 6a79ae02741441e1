"""`rscg run` as a user runs it, start-up included: on one worker and two, and at ten times the runs.

`python -m benchmarks.speed.experiments DIR` times the two full paper experiments, and keeps their results.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.speed.commands import RSCG, time_process
from benchmarks.speed.timing import Row

PAPER_EXPERIMENTS = ("paper-epsilon", "paper-strategies")
_SMALL_SPEC = 'options = { n_players = 7 }\nagents = { greedy = { estimator = "tabular" } }'
_LARGE_TEAMS_SPEC = 'env = "teams"\noptions = { n_players = 100, rules = { sizes = 5 } }\nagents = ["bayes"]'

_LAB_MODULE = """
import gymnasium as gym, rscg_agents
gym.register("Lab-v0", lambda **options: gym.Wrapper(gym.make("rscg_env:RSCG-v0", **options)))
def get_one(env, info): return 1
def make_agent(env, seed, training_seed): return rscg_agents.make_agent("thompson", env, seed + training_seed)
"""
_USER_PARTS = {
    "of cucb": 'agents = ["cucb"]',
    "of cucb with an env id and metric": 'agents = ["cucb"]\nenv = "lab:Lab-v0"\nmetrics.x = "lab:get_one"',
    "of thompson with 5 training seeds": 'agents."lab:make_agent".training_seeds = [0, 1, 2, 3, 4]',
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident memory of the largest process, parent or worker


def measure_experiment(spec, out, *options):
    if Path(out).exists():
        raise SystemExit(f"{out} exists, and resuming it would not time the whole experiment")
    command = [sys.executable, *RSCG, "run", spec, "--out", out, *options]
    start_time, peak = time.perf_counter(), 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, _read_peak_kibibytes(process.pid))
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"rscg run {spec} failed")
    return Cost(time.perf_counter() - start_time, peak * 1024 / 1e6)


def _read_peak_kibibytes(pid):
    """Linux's high-water mark, for a process and its children."""
    try:
        pids = [pid, *(child.pid for child in psutil.Process(pid).children())]
        return max(
            int(Path(f"/proc/{process_id}/status").read_text().split("VmHWM:")[1].split()[0])
            for process_id in pids
        )
    except OSError, IndexError, psutil.Error:  # a process has just exited
        return 0


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        directory, spec_path = Path(scratch), Path(scratch, "spec.toml")
        spec_path.write_text(_SMALL_SPEC)
        measure_experiment("paper-strategies", directory / "compiling", "--runs", 1)
        for workers in (1, 2):
            cost = measure_experiment(
                "paper-strategies", directory / f"{workers}", "--runs", 100, "--workers", workers
            )
            yield Row(f"paper-strategies at 100 runs, --workers {workers}", cost.seconds)
        yield Row(
            "rscg report of that", time_process(*RSCG, "report", directory / "2", repeats=1, warm_up=False)
        )
        measure_experiment(spec_path, directory / "compiling again", "--runs", 1)
        for runs in (1_000, 10_000):
            cost = measure_experiment(spec_path, directory / f"{runs}", "--runs", runs)
            yield Row(f"{runs:,} runs of tabular greedy (peak {cost.megabytes:.0f} MB)", cost.seconds)
        (directory / "lab.py").write_text(_LAB_MODULE)
        for job, extra_keys in _USER_PARTS.items():
            spec_path.write_text(f"options = {{ n_players = 7 }}\n{extra_keys}")
            yield Row(
                f"1,000 runs {job}", measure_experiment(spec_path, directory / job, "--runs", 1_000).seconds
            )
        report_seconds = time_process(*RSCG, "report", directory / job, repeats=1, warm_up=False)
        yield Row("rscg report of that", report_seconds)
        spec_path.write_text(_LARGE_TEAMS_SPEC)
        cost = measure_experiment(spec_path, directory / "teams", "--runs", 5)
        yield Row(
            f"5 runs of bayes on Teams-v0 with 100 players (peak {cost.megabytes:.0f} MB)", cost.seconds
        )


def time_paper_experiments(directory):
    """Run both in full on two workers, into `directory`/NAME. Returns each one's `Cost`."""
    return {
        name: measure_experiment(name, Path(directory, name), "--workers", 2) for name in PAPER_EXPERIMENTS
    }


if __name__ == "__main__":
    costs = time_paper_experiments(sys.argv[1])
    for name, cost in costs.items():
        print(f"{name}: {cost.seconds:.0f} s, at most {cost.megabytes:.0f} MB a process")
    total = sum(cost.seconds for cost in costs.values())
    print(f"together: {total:.0f} s")
