"""Validation of actions, which Gymnasium leaves to the env."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Floats, Ints
from rscg_env.games.structures import Structures, validate_index

type ActionSpace = spaces.Discrete[np.int64] | spaces.MultiDiscrete | spaces.Box


def attach_rules[SpaceT: spaces.Space[Any]](space: SpaceT, structures: Structures) -> SpaceT:
    """Set `space.rules` and `space.n_players` on a space whose indices depend on them.

    A saved Stable-Baselines3 model retains its spaces, so it can be rejected under other rules.
    """
    vars(space).update(rules=structures.rules.to_dict(), n_players=structures.n_players)
    return space


def validate_action(action: object, space: ActionSpace, name: str = "the action") -> int | Ints | Floats:
    """Return `action` as an int for a `Discrete` space, and otherwise as a new int64 or float64 array."""
    if isinstance(space, spaces.Discrete):
        return validate_index(action, int(space.n), name)
    if isinstance(space, spaces.Box):
        return validate_real_array(name, action, space.shape)
    return _validate_array(name, action, space.shape, space.nvec)


def validate_actions(actions: object, space: ActionSpace, num_envs: int) -> Ints | Floats:
    """Return one action of `space` per copy, as a new int64 or float64 array [num_envs, ...]."""
    if isinstance(space, spaces.Box):
        return validate_real_array("the actions", actions, (num_envs, *space.shape))
    if isinstance(space, spaces.Discrete):
        return _validate_array("the actions", actions, (num_envs,), space.n)
    return _validate_array("the actions", actions, (num_envs, *space.shape), space.nvec)


def validate_real_array(name: str, values: object, shape: tuple[int, ...]) -> Floats:
    """Any finite numbers of `shape` are valid: the bounds of a `Box` only suggest a scale."""
    array = checks.validate_finite_array(name, values)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    return array


def _validate_array(name: str, values: object, shape: tuple[int, ...], value_counts: ArrayLike) -> Ints:
    array = np.asarray(values)
    if array.shape != shape or array.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be integers of shape {shape}, got {array.dtype} of shape {array.shape}"
        )
    out_of_range = (array < 0) | (array >= value_counts)
    if out_of_range.any():
        index = tuple(np.argwhere(out_of_range)[0].tolist())
        max_value = int(np.broadcast_to(value_counts, shape)[index]) - 1
        checks.validate_integer(f"entry {list(index)} of {name}", array.item(index), 0, max_value)
    return array.astype(np.int64, order="C")
