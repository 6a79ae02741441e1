"""Argument validation, with errors that name the parameter and its allowed values."""

import difflib
import math
import numbers
import pkgutil
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rscg_env.arrays import Floats

_MAX_LISTED_CHOICES = 40


def validate_integer(name: str, value: object, low: int, high: int | None = None) -> int:
    """`value` as an int, if it is an integer from `low` to `high` inclusive."""
    if isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    allowed = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise ValueError(f"{name} must be an integer {allowed}, got {value!r}")


def validate_real(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, ends: str = "[]"
) -> float:
    """`value` as a finite float in an interval whose `ends` use interval notation, such as "[)"."""
    if isinstance(value, (float, numbers.Real)) and not isinstance(value, bool):
        number = float(value)
        meets_low = number >= low if ends[0] == "[" else number > low
        meets_high = number <= high if ends[1] == "]" else number < high
        if meets_low and meets_high and math.isfinite(number):
            return number
    raise ValueError(f"{name} must be a finite number in {ends[0]}{low:g}, {high:g}{ends[1]}, got {value!r}")


def validate_choice(kind: str, name: object, choices: Iterable[str], suffix: str = "") -> str:
    """`name`, if it is in `choices`. The error suggests the closest choice and ends with `suffix`."""
    choices = list(choices)
    if isinstance(name, str) and name in choices:
        return name
    matches = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {matches[0]!r}?" if matches else ""
    allowed = ", ".join(choices[:_MAX_LISTED_CHOICES]) or "none"
    if len(choices) > _MAX_LISTED_CHOICES:
        allowed += f" and {len(choices) - _MAX_LISTED_CHOICES:,} more"
    raise ValueError(f"unknown {kind} {name!r}.{hint} Allowed: {allowed}{suffix}")


def validate_finite_array(name: str, values: object) -> Floats:
    """A finite float64 copy of `values`, which shares no memory with the caller's array."""
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if np.count_nonzero(np.isfinite(array)) < array.size:  # faster than `all` on small arrays
        index = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} must be finite, but entry {index} is NaN or infinite")
    return array


def is_reference(text: str) -> bool:
    """Whether `text` has the form `module:name`."""
    module, colon, name = text.partition(":")
    return bool(colon) and all(part.isidentifier() for part in f"{module}.{name}".split("."))


def import_callable(reference: str) -> Callable[..., Any]:
    """The callable that `module:name` refers to."""
    try:
        resolved = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"cannot import {reference!r}: {error}") from error
    if not callable(resolved):
        raise ValueError(f"{reference!r} is not callable")
    return resolved  # type: ignore[no-any-return]
