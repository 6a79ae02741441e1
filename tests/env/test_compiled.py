"""Cache invalidation of kernels, and execution without the compiler."""

import os
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest

from rscg_env.compiled import interpret_kernels, kernel

CALLER = """
import constants
from callees import Pair, scale_value
from constants import OFFSET
from rscg_env.compiled import kernel

@kernel
def compute_total(pair):
    return scale_value(pair.first) + OFFSET + constants.TABLE[1]
"""
CALLEES = """
from typing import NamedTuple
from factors import FACTOR, PADDING
from rscg_env.compiled import kernel

class Pair(NamedTuple):
    first: int
    second: int

@kernel
def scale_value(x):
    return x * FACTOR + PADDING[0:2][1]

def get_unrelated_text():
    return "before"
"""
FILES = {
    "caller": CALLER,
    "callees": CALLEES,
    "factors": "import numpy as np\nFACTOR = 2\nPADDING = np.array([5, 0, 7])",
    "constants": "import numpy as np\nOFFSET = 100\nTABLE = np.array([0, 1000])",
}


@pytest.fixture
def run_caller(tmp_path, monkeypatch):
    """Imports `FILES` afresh after one replacement. Returns the result, and whether it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run_modules(old="", new=""):
        for name, source in FILES.items():
            path = tmp_path / f"{name}.py"
            if not path.exists() or path.read_text() != source.replace(old, new):
                path.write_text(source.replace(old, new))
        try:
            import caller

            return caller.compute_total(caller.Pair(first=3, second=4)), bool(
                caller.compute_total.dispatcher.stats.cache_hits
            )
        finally:
            for name in FILES:
                sys.modules.pop(name, None)

    return run_modules


def test_kernel_recompiles_only_when_dependency_changes(run_caller):
    assert run_caller() == (1106, False)
    assert run_caller() == run_caller("before", "after") == (1106, True)
    assert run_caller("OFFSET = 100", "OFFSET = 200") == (1206, False)
    assert run_caller("1000", "2000") == (2106, False)
    assert run_caller("FACTOR = 2", "FACTOR = 3") == (1109, False)
    assert run_caller("x * FACTOR", "x + FACTOR") == (1105, False)
    assert run_caller("first: int\n    second: int", "second: int\n    first: int") == (1106, False)
    assert run_caller("[0:2]", "[1:3]") == (1113, False)
    assert run_caller("[5, 0, 7]", "[5, 9, 7]") == (1115, False)


@kernel
def divide_values(values):
    return values[0] / values[1]


def test_interpret_kernels_skips_compilation_and_keeps_ieee_arithmetic():
    with interpret_kernels():
        assert divide_values(np.array([1.0, 0.0])) == np.inf
    assert not divide_values.dispatcher.signatures
    assert divide_values(np.array([1.0, 0.0])) == np.inf
    assert divide_values.dispatcher.signatures
    assert not numba.config.CACHE_LOCATOR_CLASSES


def test_kernel_pickles_by_reference():
    assert pickle.loads(pickle.dumps(divide_values)) is divide_values


EPISODE_SCRIPT = """
import gymnasium as gym

rewards = []
for id, options in (("RSCG-v0", {}), ("RSCG-v0", {"rules": {"sizes": (2, 3)}}), ("MarkovShapley-v0", {})):
    env = gym.make(f"rscg_env:{id}", **options)
    env.reset(seed=0)
    rewards += [env.step(action)[1] for action in (1, 2, 3)]
"""


def test_envs_give_same_rewards_without_jit():
    compiled = {}
    exec(EPISODE_SCRIPT, compiled)
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{EPISODE_SCRIPT}print(*rewards)"],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    assert list(map(float, printed.split())) == pytest.approx(compiled["rewards"])
