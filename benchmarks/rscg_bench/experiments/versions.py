"""What an experiment's numbers depend on, apart from its spec and the user's files."""

import hashlib
import importlib.util
from functools import cache
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("gymnasium", "numba", "numpy", "scipy", "stable-baselines3", "torch")
_HASHED_SUFFIXES = (".py", ".safetensors", ".npz")
_PLAYING_MODULES = ("driver.py", "evaluation.py", "experiments/shards.py", "tasks/*.py")


@cache
def get_versions() -> dict[str, str]:
    project = {"rscg-env": version("rscg-env"), "rscg-env's source": _hash_project()}
    return project | {name: version(name) for name in _LIBRARIES}


def hash_package(name: str) -> str:
    """A hash of the code, weights and arrays of an installed package or module."""
    spec, digest = importlib.util.find_spec(name), hashlib.sha256()
    if spec is None:
        return "not installed"
    paths = [Path(spec.origin)] if spec.has_location and spec.origin else []
    for directory in spec.submodule_search_locations or []:
        paths += sorted(path for path in Path(directory).rglob("*") if path.suffix in _HASHED_SUFFIXES)
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _hash_project() -> str:
    """A hash of the parts of this project that results depend on."""
    paths = [*sorted(Path(__file__).parents[1].glob(pattern)) for pattern in _PLAYING_MODULES]
    packages = [hash_package(name).encode() for name in ("rscg_env", "rscg_agents")]
    return hashlib.sha256(b"".join(packages + [path.read_bytes() for path in paths])).hexdigest()
