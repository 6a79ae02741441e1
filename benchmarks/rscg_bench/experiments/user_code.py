"""The user's modules, which are those that no installer manages: finding, reading and importing them.

Workers import them from their source text, so any language feature works, and a module that registers an
env id registers it in every process.
"""

import ast
import importlib.abc
import importlib.metadata
import importlib.util
import site
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rscg_env import checks
from rscg_env.limits import MAX_FILE_BYTES

# Treated as libraries even in a source checkout: importing them twice would duplicate the envs' classes.
CORE_PACKAGES = frozenset({"rscg_env", "rscg_agents", "rscg_bench", "gymnasium", "stable_baselines3"})
_GENERATED_MODULES = {"_remote_module_non_scriptable"}  # torch writes it to a temporary directory
_LIBRARY_DIRECTORIES = [
    Path(directory).resolve()
    for directory in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
]


class ModuleSource(NamedTuple):
    path: str | None  # None for a namespace package
    code: bytes
    package_directories: list[str] | None  # None unless the module is a package


class UserCode(importlib.abc.MetaPathFinder):
    """An import context for the user's modules, separate from the rest of the process.

    Modules come from `sources`. Any others are searched for in `directory` first, and in the current
    directory last.
    """

    def __init__(self, directory: Path) -> None:
        self.sources: dict[str, ModuleSource] = {}
        self.env_ids: set[str] = set()  # the `module:Id-v0` ids in use
        self.env_specs: dict[str, EnvSpec] = {}  # of ids that the calling process registered
        self._directory = directory
        self._modules: dict[str, ModuleType] = {}
        self._imported_env_specs: dict[str, EnvSpec] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_modules": {}, "_imported_env_specs": {}}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        spec = ModuleSpec(name, _SourceLoader(source) if source.path else None, origin=source.path)
        spec.has_location, spec.submodule_search_locations = bool(source.path), source.package_directories
        return spec

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Hide the user's modules that the process imported earlier, which may predate an edit."""
        hidden_modules, dont_write_bytecode = self._pop_modules(), sys.dont_write_bytecode
        added_paths = str(self._directory), str(Path.cwd())
        sys.modules.update(self._modules)
        sys.path[:] = [added_paths[0], *sys.path, added_paths[1]]
        sys.meta_path.insert(0, self)
        sys.dont_write_bytecode = True  # cached bytecode misses an edit made within the same second
        importlib.invalidate_caches()
        try:
            with self._swap_env_specs():
                yield
        finally:
            self._modules.update(self._pop_modules())
            sys.modules.update(hidden_modules)
            sys.meta_path.remove(self)
            # By identity: equal entries may have been on the path before, or have been added since.
            sys.path[:] = [entry for entry in sys.path if all(entry is not added for added in added_paths)]
            sys.dont_write_bytecode = dont_write_bytecode

    def read_sources(self, module_names: Iterable[str]) -> None:
        """While active: read the imported modules, `module_names`, and all that their statements import."""
        for name in [*self.find_imported_modules(), *module_names]:
            self._read_source(name)

    def find_imported_modules(self) -> dict[str, ModuleType]:
        """The user's modules in `sys.modules`."""
        names_by_package: dict[str, list[str]] = {}
        for name in list(sys.modules):
            names_by_package.setdefault(get_top_level(name), []).append(name)
        return {
            name: sys.modules[name]
            for package, names in names_by_package.items()
            if package in self.sources
            or package in self._modules
            or _is_user_package(package, getattr(sys.modules.get(package), "__spec__", None), names)
            for name in names
        }

    def _pop_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self.find_imported_modules()}

    @contextmanager
    def _swap_env_specs(self) -> Iterator[None]:
        """Put this context's env ids in Gymnasium's registry, and restore the entries that they replace."""
        previous_specs = dict(gym.registry)
        for module_name, _, env_id in (env_id.partition(":") for env_id in self.env_ids):
            if module_name not in sys.modules:  # it will be imported, and may not overwrite a stale entry
                gym.registry.pop(env_id, None)
        gym.registry.update(self.env_specs | self._imported_env_specs)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*Overriding environment")
                yield
        finally:
            user_modules = self.find_imported_modules()
            for env_id, spec in list(gym.registry.items()):
                if spec is not previous_specs.get(env_id):
                    self._imported_env_specs[env_id] = spec
                    # A library is imported only once, so an id that it may have registered must remain.
                    if env_id in self.env_specs or _get_entry_module(spec) in user_modules:
                        del gym.registry[env_id]
            gym.registry.update(previous_specs)

    def _read_source(self, name: str) -> None:
        if parent_name := name.rpartition(".")[0]:
            self._read_source(parent_name)
        if name in self.sources or (spec := self._find_user_spec(name)) is None:
            return
        path, locations = spec.origin if spec.has_location else None, spec.submodule_search_locations
        code = read_file(Path(path)) if path else b""
        self.sources[name] = ModuleSource(path, code, None if locations is None else list(locations))
        for imported_name in _find_imported_names(code, parent_name if locations is None else name):
            self._read_source(imported_name)

    def _find_user_spec(self, name: str) -> ModuleSpec | None:
        """The spec of `name` if it is a user's module. Nothing is imported."""
        parent_name, _, child_name = name.rpartition(".")
        if parent_name and parent_name not in self.sources:
            return None
        if name in sys.modules:
            spec = getattr(sys.modules[name], "__spec__", None)
        elif parent_name:
            spec = PathFinder.find_spec(child_name, self.sources[parent_name].package_directories or [])
        else:
            spec = importlib.util.find_spec(name)
        imported_names = (other for other in list(sys.modules) if get_top_level(other) == name)
        return spec if parent_name or _is_user_package(name, spec, imported_names) else None


class _SourceLoader(importlib.abc.SourceLoader):
    def __init__(self, source: ModuleSource) -> None:
        self._source = source

    def get_filename(self, fullname: str) -> str:
        return str(self._source.path)

    def get_data(self, path: str) -> bytes:
        return self._source.code if path == self._source.path else Path(path).read_bytes()


def get_top_level(module_name: str) -> str:
    return module_name.partition(".")[0]


def read_file(path: Path) -> bytes:
    """The content of a file of at most `MAX_FILE_BYTES`."""
    checks.validate_integer(f"the size of {path} in bytes", path.stat().st_size, 0, MAX_FILE_BYTES)
    return path.read_bytes()


def _get_entry_module(spec: EnvSpec) -> str:
    entry_point = spec.entry_point
    return entry_point.partition(":")[0] if isinstance(entry_point, str) else entry_point.__module__


def _find_imported_names(code: bytes, package: str) -> list[str]:
    """Every name that an import statement may load, including lazy ones and those inside functions."""
    names: list[str] = []
    with suppress(SyntaxError, ImportError):  # raised again if the module is ever imported
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{base}.{alias.name}" for alias in node.names]
    return names


def _is_user_package(name: str, spec: ModuleSpec | None, imported_names: Iterable[str]) -> bool:
    """`imported_names` are the modules of the top-level package `name` that are in `sys.modules`."""
    is_library = name in CORE_PACKAGES or name in _GENERATED_MODULES or name in sys.stdlib_module_names
    if spec is None or spec.name != name or is_library:
        return False
    locations = list(spec.submodule_search_locations or [str(spec.origin)] * spec.has_location)
    if not locations or any(map(_is_installed, locations)):
        return False
    # An extension module can be neither imported twice nor sent as source.
    paths = [*locations, *(getattr(sys.modules[other], "__file__", None) or "" for other in imported_names)]
    return not any(path.endswith(tuple(EXTENSION_SUFFIXES)) for path in paths)


@cache
def _is_installed(location: str) -> bool:
    """Whether a package is in a library directory, or listed by an installer's RECORD beside it."""
    path = Path(location).resolve()
    return any(map(path.is_relative_to, _LIBRARY_DIRECTORIES)) or any(
        line.startswith((f"{path.name}/", f"{path.name},"))
        for distribution in importlib.metadata.distributions(path=[str(path.parent)])
        for line in (distribution.read_text("RECORD") or "").splitlines()
    )
