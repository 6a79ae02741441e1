"""Compilation and caching of numba kernels. Kernels are serial: numba's threads do not survive a fork.

numba copies the constants and kernels that a kernel uses into its machine code, but invalidates its cache
only when the kernel's own file changes. The cache locators here add a fingerprint of those dependencies.
"""

import functools
import hashlib
import re
import threading
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType, FunctionType, ModuleType
from typing import cast

import numba
import numpy as np
from numba.core import caching
from numba.extending import typeof_impl

_JIT_OPTIONS = {"error_model": "numpy", "nogil": True}
_REASSOCIATION_FLAGS = {"reassoc", "contract", "nsz"}
_is_interpreting = ContextVar("is_interpreting", default=False)
_config_lock = threading.Lock()


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` on first use, with IEEE arithmetic."""
    return cast(Function, _Kernel(function, fastmath=False))


def summing_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` on first use, allowing sums to be reordered so that they vectorize."""
    return cast(Function, _Kernel(function, fastmath=_REASSOCIATION_FLAGS))


@contextmanager
def interpret_kernels(enabled: bool = True) -> Iterator[None]:
    """Run kernels as plain Python if `enabled`. For one small job, that is faster than compiling them."""
    with _is_interpreting.set(enabled), np.errstate(all="ignore"):
        yield


class _Kernel:
    """A function that creates its numba dispatcher when Python or another kernel first uses it."""

    def __init__(self, function: Callable[..., object], fastmath: set[str] | bool) -> None:
        self.function, self.fastmath, self._name = function, fastmath, function.__qualname__
        functools.update_wrapper(self, function)

    def __reduce__(self) -> str:
        return self._name

    @property
    def __call__(self) -> Callable[..., object]:
        """A property, because a method that forwards its arguments would slow down every call."""
        return self.function if _is_interpreting.get() else self.dispatcher

    @functools.cached_property
    def dispatcher(self) -> Callable[..., object]:
        jit = functools.partial(numba.njit, self.function, fastmath=self.fastmath, **_JIT_OPTIONS)
        with _use_fingerprint_locators():
            try:
                return cast(Callable[..., object], jit(cache=True))
            except RuntimeError:  # no cache directory is writable
                return cast(Callable[..., object], jit())


typeof_impl.register(_Kernel, lambda value, context: typeof_impl(value.dispatcher, context))


class _FingerprintLocator:
    """Mixin that puts a kernel's fingerprint in the names of its cache files."""

    def __init__(self, function: FunctionType, source_path: str) -> None:
        super().__init__(function, source_path)  # type: ignore[call-arg]
        self._kernel_function = function

    def get_disambiguator(self) -> str:
        dependencies = (
            *_JIT_OPTIONS.items(),
            _REASSOCIATION_FLAGS,
            *_list_dependencies(self._kernel_function),
        )
        return hashlib.sha256("\n".join(_serialize_value(dependencies, set())).encode()).hexdigest()[:16]


class _UserProvidedLocator(_FingerprintLocator, caching.UserProvidedCacheLocator): ...  # type: ignore[misc]


class _InTreeLocator(_FingerprintLocator, caching.InTreeCacheLocator): ...  # type: ignore[misc]


class _UserWideLocator(_FingerprintLocator, caching.UserWideCacheLocator): ...  # type: ignore[misc]


@contextmanager
def _use_fingerprint_locators() -> Iterator[None]:
    """Set numba's `CACHE_LOCATOR_CLASSES` temporarily, so that other libraries keep their own locators."""
    locators = (_UserProvidedLocator, _InTreeLocator, _UserWideLocator)
    with _config_lock:
        previous = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{cls.__name__}" for cls in locators)
        try:
            yield
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = previous


def _list_dependencies(function: FunctionType) -> tuple[object, ...]:
    """The code of `function`, the globals that it reads, and the named tuples that it may receive."""
    code, namespace = function.__code__, function.__globals__
    referenced = _resolve_names(namespace, sorted(set(_iter_names(code))), set())
    return code, function.__defaults__, *referenced, *filter(_is_named_tuple_class, list(namespace.values()))


def _iter_names(code: CodeType) -> Iterator[str]:
    """The global and attribute names in `code` and its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)


def _resolve_names(namespace: Mapping[str, object], names: list[str], visited: set[str]) -> Iterator[object]:
    """The values of `names` in `namespace`, and recursively in the modules among those values."""
    for value in [namespace[name] for name in names if name in namespace]:
        if not isinstance(value, ModuleType):
            yield value
        elif value.__name__ not in visited:
            visited.add(value.__name__)
            yield from _resolve_names(vars(value), names, visited)


def _serialize_value(value: object, visited: set[int]) -> Iterator[str]:
    """Text that changes whenever `value` would compile differently, and is equal across processes."""
    if isinstance(value, _Kernel) or _is_named_tuple_class(value):
        if id(value) in visited:
            return
        visited.add(id(value))
    match value:
        case tuple():
            yield f"tuple of {len(value)}"
            for item in value:
                yield from _serialize_value(item, visited)
        case _Kernel(function=FunctionType() as function):
            yield from _serialize_value((value.fastmath, *_list_dependencies(function)), visited)
        case type() if _is_named_tuple_class(value):
            field_types = get_annotations(value, format=Format.FORWARDREF).values()
            yield from _serialize_value((repr(value), vars(value).get("_fields"), *field_types), visited)
        case CodeType():
            code_fields = value.co_code, value.co_names, value.co_varnames, value.co_consts
            yield from _serialize_value(code_fields, visited)
        case np.ndarray():
            yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
        case set() | frozenset():
            yield repr(sorted(map(repr, value)))
        case _:
            yield re.sub(r" at 0x\w+", "", repr(value))  # a memory address differs between processes


def _is_named_tuple_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields")
