"""A factored action for `RSCG-v0`, for algorithms that do not scale to millions of discrete actions."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rscg_env.arrays import Floats, Ints
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.games.coalitions import encode_bitmasks, get_coalition_sizes
from rscg_env.games.structures import Structures
from rscg_env.wrappers.base import Wrapper
from rscg_env.wrappers.transform import Transform


class _LabelsToIndex(Transform):
    kind = "action"

    def __init__(self, env: AnyEnv) -> None:
        self._structures: Structures = get_setting(env, "structures")
        n = self._structures.n_players
        self.env_space = spaces.Discrete(self._structures.count)
        self.agent_space = spaces.MultiDiscrete([n] * n)

    def __call__(self, labels: Ints) -> Ints:
        structures, n = self._structures, self._structures.n_players
        if labels.shape[1:] != (n,) or labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= n:
            raise ValueError(f"an action must be {n} integer labels from 0 to {n - 1}, got {labels}")
        groups = encode_bitmasks(labels[:, None, :] == np.arange(n)[:, None])
        if structures.restricted:
            is_infeasible = (~structures.allowed[groups] & (groups > 0)).any(axis=1)
            groups[is_infeasible] = structures.blocks(
                structures.best(_compute_pair_agreement(groups[is_infeasible]))
            )
        return np.asarray(structures.indices(groups))


def _compute_pair_agreement(groups: Ints) -> Floats:
    """For each coalition [batch, 2**n], its pairs within one of `groups` [batch, n] minus its other pairs."""
    sizes = get_coalition_sizes(groups.shape[1])
    pair_counts = sizes * (sizes - 1) / 2
    shared_counts = sum(pair_counts[np.arange(len(sizes)) & group[:, None]] for group in groups.T)
    return shared_counts - (pair_counts - shared_counts)


class GroupLabels(Wrapper, gymnasium.ActionWrapper[Any, Any, Any]):
    """Takes a label from 0 to n − 1 for each player of `RSCG-v0`. Players with equal labels form a group.

    Labels that violate the rules give the nearest allowed structure: the one that differs from them on the
    fewest pairs of players. It wraps a single, vector or Stable-Baselines3 env.
    """

    transforms = {"rscg": _LabelsToIndex}  # noqa: RUF012
