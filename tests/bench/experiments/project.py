"""A user's project with an agent and a game file, and helpers for experiments on it."""

import os
import subprocess
import sys
import time

from pandas.testing import assert_frame_equal

from rscg_bench import load_curves, load_results

SPEC = """
runs = 12
batch = 2
seed = 5
options = { game = ["uniform", "team.csv"], horizon = 6 }

[agents]
mine = "lab.agent:Noisy"
epsilon-greedy = { estimator = "tabular", sweep = { epsilon = [0.1, 0.5] } }
"""


AGENT = """
import os, time
from pathlib import Path
import numpy as np
from .offsets import OFFSET

class Noisy:
    '''Draws from the global generator. While the file BLOCK_FILE exists, it stalls on its fourth shard.'''
    shard_count = 0

    def __init__(self, env, seed):
        self.count = env.action_space.n

    def predict(self, obs, state=None, episode_start=None, deterministic=False):
        if obs[0, -1] < 0.2:
            Noisy.shard_count += 1
            block_file = Path(os.environ.get("BLOCK_FILE", "absent"))
            while Noisy.shard_count == 4 and block_file.exists():
                block_file.with_name(f"stalled-{os.getpid()}").touch()
                time.sleep(0.02)
        return (np.random.randint(self.count, size=len(obs)) + OFFSET) % self.count, state
"""


TEAM = "coalition,value,std\nAna,1,0.5\nBo,2,0.5\nAna+Bo,4,1\n"


def write_project(directory):
    (directory / "lab").mkdir(parents=True)
    files = {"spec.toml": SPEC, "lab/agent.py": AGENT, "lab/offsets.py": "OFFSET = 0", "team.csv": TEAM}
    for name, text in files.items():
        (directory / name).write_text(text)
    return directory / "spec.toml"


def assert_same_numbers(directory, expected):
    assert_frame_equal(load_results(directory), load_results(expected), check_exact=True)
    assert_frame_equal(load_curves(directory), load_curves(expected), check_exact=True)


def read_files(directory, pattern="*"):
    files = (path for path in directory.rglob(pattern) if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def start_process(*arguments, block_file, **options):
    environment = os.environ | {"BLOCK_FILE": str(block_file), "TMPDIR": str(block_file.parent)}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, text=True, **options)
