"""The user's modules and files that a spec names, read once.

Every shard is played from this snapshot, in any process. So the manifest's hashes describe the code that
ran, an edit during a run has no effect, and a cluster needs no shared disk.
"""

import hashlib
import importlib
import json
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rscg_bench.experiments.spec import describe_as_json
from rscg_bench.experiments.user_code import CORE_PACKAGES, UserCode, get_top_level, read_file
from rscg_bench.experiments.versions import hash_package
from rscg_bench.tasks.base import Options
from rscg_env import checks
from rscg_env.paths import expand_user_path
from rscg_env.seeding import seed_global_generators
lazy from rscg_agents.sb3.checkpoint import resolve_checkpoint_path

_MAX_PATH_BYTES = 255


class SnapshotPaths(NamedTuple):
    """The path of each file's temporary copy, by the string that names the file in the spec."""

    options: dict[str, str]
    checkpoints: dict[str, str]  # separate, since a checkpoint's directory may have the name of a game

    def restore_names(self, message: str) -> str:
        """`message` with each temporary path replaced by its name in the spec."""
        for name, path in (*self.options.items(), *self.checkpoints.items()):
            message = message.replace(path, name)
        return message


class Snapshot:
    """Files are read when they are added. Modules are read by `seal`, after the spec's code has run once.

    Relative paths and modules are searched for in `directory`, then in the current directory.
    """

    def __init__(self, directory: Path) -> None:
        self.hashes: dict[str, str] = {}
        self.module_names: set[str] = set()  # those that the spec names
        self.code = UserCode(directory)
        self._directory = directory
        self._files: dict[str, bytes] = {}
        self._checkpoints: dict[str, bytes] = {}

    def add_env(self, env: str) -> None:
        """Add the module of a `module:Id-v0`, or the registry entry of an id without a module."""
        if ":" in env:
            self.code.env_ids.add(env)
            self._add_module(env.partition(":")[0])
        elif env in gym.registry:
            # As a string, the entry point resolves to the snapshot's copy of its module.
            spec = replace(gym.spec(env), entry_point=describe_as_json(gym.spec(env).entry_point))
            if not checks.is_reference(str(spec.entry_point)):
                raise ValueError(f"the entry point of {env} must be defined at the top level of a module")
            description = describe_as_json(
                vars(spec) | {"additional_wrappers": [*map(vars, spec.additional_wrappers)]}
            )
            self.code.env_specs[env] = spec
            self._record_hash(f"env {env}", json.dumps(description).encode())
            map_strings(description, self._add_reference)

    def add_options(self, options: object) -> None:
        """Add every file and `module:name` among the strings in `options`."""
        map_strings(options, self._add_option)

    def add_agent(self, agent: str) -> None:
        """Add a checkpoint or a `module:factory`."""
        if (path := self.find_path(agent)) is None:
            self._add_reference(agent)
        elif agent not in self._checkpoints:
            if not (path := resolve_checkpoint_path(path)).is_file():
                raise ValueError(f"{agent} holds no checkpoint: there is no file {path}")
            self._checkpoints[agent] = self._record_hash(f"checkpoint {agent}", read_file(path))

    def find_path(self, name: str) -> Path | None:
        if len(name.encode()) > _MAX_PATH_BYTES:
            return None
        return next(
            (path for path in (self._directory / expand_user_path(name), Path(name)) if path.exists()), None
        )

    def seal(self) -> None:
        """Read and hash the user's modules, and hash the installed packages that the spec names."""
        if not self.module_names:
            return
        with self.code.activate():
            self.code.read_sources(self.module_names)
            for name in sorted({*map(get_top_level, self.module_names)} - {*self.code.sources, "__main__"}):
                self.hashes[f"package {name}"] = hash_package(name)
        for name, source in sorted(self.code.sources.items()):
            if source.path:
                self._record_hash(f"module {name}", source.code)

    @contextmanager
    def activate(self, scratch_directory: str | None = None) -> Iterator[SnapshotPaths]:
        """Import from the snapshot, and write its files to a temporary directory in `scratch_directory`."""
        with (
            self.code.activate() if self.module_names else nullcontext(),
            tempfile.TemporaryDirectory(prefix="rscg-", dir=scratch_directory) as directory,
            redirect_stdout(sys.stderr),  # an agent's prints must not corrupt JSON output
        ):
            for name in sorted(self.module_names - sys.modules.keys()):
                # Seeded, so that top-level draws agree in every process. An error recurs at the first use.
                with seed_global_generators(0), suppress(Exception, SystemExit):
                    importlib.import_module(name)
            yield SnapshotPaths(
                _write_files(self._files, Path(directory, "files")),
                _write_files(self._checkpoints, Path(directory, "agents")),
            )

    def find_changed_packages(self) -> list[str]:
        """The installed packages whose hash in this process differs from the recorded one."""
        names = [key.removeprefix("package ") for key in self.hashes if key.startswith("package ")]
        return [name for name in names if hash_package(name) != self.hashes[f"package {name}"]]

    def get_imported_files(self) -> dict[str, str]:
        """While active: the path of each of the user's imported modules."""
        modules = self.code.find_imported_modules() if self.module_names else {}
        return {name: path for name in sorted(modules) if (path := getattr(modules[name], "__file__", None))}

    def check_imports(self) -> None:
        """While active: raise ValueError if a module was imported that the hashes do not cover."""
        if names := [name for name in self.get_imported_files() if name not in self.code.sources]:
            raise ValueError(
                f"it imported {names[0]} dynamically during an episode, too late to be hashed and sent to "
                "workers: use an import statement"
            )

    def _add_option(self, text: str) -> None:
        """A bare word may be a built-in name that is also a file's: that file is hashed but not copied."""
        if (path := self.find_path(text)) is None or not path.is_file():
            self._add_reference(text)
        elif text not in self._files:
            content = self._record_hash(f"file {text}", read_file(path))
            if path.suffix or text != Path(text).name:
                self._files[text] = content

    def _add_reference(self, text: str) -> None:
        if checks.is_reference(text):
            self._add_module(text.partition(":")[0])

    def _add_module(self, name: str) -> None:
        if name and get_top_level(name) not in CORE_PACKAGES:
            self.module_names.add(name)

    def _record_hash(self, key: str, content: bytes) -> bytes:
        self.hashes[key] = hashlib.sha256(content).hexdigest()
        return content


def hash_user_inputs(env: str, options: Options) -> dict[str, str]:
    """The SHA-256 of each file and module that an env id and its `options` name. No module is executed."""
    snapshot = Snapshot(Path.cwd())
    with suppress(ValueError):  # a local function as the entry point has no file to hash
        snapshot.add_env(env)
    snapshot.add_options(describe_as_json(options))
    snapshot.seal()
    return snapshot.hashes


@lru_cache(maxsize=1)
def unpickle_snapshot(pickled_snapshot: bytes) -> Snapshot:
    """Cached, so that a worker imports the user's modules once."""
    snapshot: Snapshot = pickle.loads(pickled_snapshot)
    return snapshot


def map_strings(value: Any, function: Callable[[str], object]) -> Any:
    """`value` with `function` applied to each string in it, through lists and the values of dicts."""
    if isinstance(value, dict):
        return {key: map_strings(item, function) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, function) for item in value]
    return function(value) if isinstance(value, str) else value


def _write_files(contents: dict[str, bytes], directory: Path) -> dict[str, str]:
    directory.mkdir()
    paths = {name: directory / f"{index}-{Path(name).name}" for index, name in enumerate(contents)}
    for name, path in paths.items():
        path.write_bytes(contents[name])
    return {name: str(path) for name, path in paths.items()}
