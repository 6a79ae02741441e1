"""The constructor arguments of a Stable-Baselines3 model and of its policy, to and from JSON values."""

import inspect
from collections.abc import Mapping
from enum import Enum
from functools import partial
from typing import Any

import numpy as np
import torch
from stable_baselines3.common import buffers
from stable_baselines3.common.base_class import BaseAlgorithm

# Arguments that describe one run, not the algorithm.
_RUN_ARGUMENTS = {"policy", "env", "seed", "device", "tensorboard_log", "verbose", "_init_setup_model"}
# A class is stored by its name in one of these modules, so that a checkpoint cannot name other code.
_CLASS_MODULES = {"activation_fn": torch.nn, "optimizer_class": torch.optim}
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf")
_PROGRESS_GRID = np.linspace(0, 1, 201)  # a schedule is stored as its values at these points


def list_hyperparameters(algorithm: type[BaseAlgorithm]) -> list[str]:
    """The keyword arguments of `algorithm` that affect learning."""
    return [name for name in inspect.signature(algorithm).parameters if name not in _RUN_ARGUMENTS]


def get_hyperparameters(model: BaseAlgorithm, algorithm: type[BaseAlgorithm]) -> dict[str, Any]:
    """The arguments with which `algorithm` learns as `model` does, except for the policy's network."""
    arguments = {
        name: getattr(model, name) for name in list_hyperparameters(algorithm) if hasattr(model, name)
    }
    for kind in "rollout", "replay":  # the algorithm selects its default buffer again, to suit the env
        if getattr(arguments.get(f"{kind}_buffer_class"), "__module__", None) == buffers.__name__:
            del arguments[f"{kind}_buffer_class"], arguments[f"{kind}_buffer_kwargs"]
    del arguments["policy_kwargs"]
    policy = model.policy
    return arguments | {
        "optimizer_class": policy.optimizer_class,
        "optimizer_kwargs": policy.optimizer_kwargs,
    }


def encode_arguments(arguments: Mapping[str, object]) -> tuple[dict[str, Any], list[str]]:
    """The `arguments` that JSON can hold, and the names of the others."""
    encoded, unsaved_names = {}, []
    for name, value in arguments.items():
        try:
            encoded[name] = _encode_argument(name, value)
        except TypeError:
            unsaved_names.append(name)
    return encoded, unsaved_names


def decode_arguments(encoded: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `encode_arguments`. A schedule is interpolated linearly between its stored values."""
    arguments = dict(encoded)
    for name, value in encoded.items():
        if name in _CLASS_MODULES:
            arguments[name] = vars(_CLASS_MODULES[name]).get(value)
            if not inspect.isclass(arguments[name]):
                raise ValueError(f"{name} must be a class of {_CLASS_MODULES[name].__name__}, got {value!r}")
        elif name in _SCHEDULES and isinstance(value, list):
            arguments[name] = partial(np.interp, xp=_PROGRESS_GRID, fp=value)
        elif name == "train_freq":
            arguments[name] = tuple(value)
    return arguments


def _encode_argument(name: str, value: object) -> object:
    if name in _CLASS_MODULES and inspect.isclass(value):
        if vars(_CLASS_MODULES[name]).get(class_name := value.__name__) is value:
            return class_name
    elif name in _SCHEDULES and callable(value):
        values = [float(value(progress)) for progress in _PROGRESS_GRID.tolist()]
        return values[0] if len(set(values)) == 1 else values
    return _convert_to_json(value)


def _convert_to_json(value: object) -> object:
    match value:
        case np.generic() | np.ndarray():
            return _convert_to_json(value.tolist())
        case Enum():
            return _convert_to_json(value.value)
        case None | bool() | int() | float() | str():
            return value
        case list() | tuple() | range():
            return [_convert_to_json(item) for item in value]
        case Mapping() if all(isinstance(key, str) for key in value):
            return {key: _convert_to_json(item) for key, item in value.items()}
    raise TypeError(f"JSON cannot hold {value!r}")
