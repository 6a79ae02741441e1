import shutil
import sys
from pathlib import Path

import gymnasium as gym
import pytest


@pytest.fixture
def lab_directory(tmp_path, monkeypatch):
    """A current directory that holds `lab.py`. The module and its env ids are removed afterwards."""
    directory, env_specs = tmp_path / "lab-project", dict(gym.registry)
    directory.mkdir()
    shutil.copy(Path(__file__).with_name("lab.py"), directory)
    monkeypatch.chdir(directory)
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield directory
    sys.modules.pop("lab", None)
    gym.registry.clear()
    gym.registry.update(env_specs)
