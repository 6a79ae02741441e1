"""A continuous action for `RSCG-v0`: a score for each coalition."""

import numpy as np
from gymnasium import spaces

from rscg_env.arrays import Floats, Ints
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.actions import attach_rules
from rscg_env.games.structures import Structures
from rscg_env.wrappers.base import Wrapper
from rscg_env.wrappers.transform import Transform


class _ScoresToIndex(Transform):
    kind = "action"

    def __init__(self, env: AnyEnv) -> None:
        self._structures: Structures = get_setting(env, "structures")
        self._coalition_count = int(self._structures.allowed.sum())
        # `take` is ten times as fast as assigning columns. `best` never reads a forbidden coalition's entry.
        self._columns = (self._structures.allowed.cumsum() - 1).clip(0)
        self.env_space = spaces.Discrete(self._structures.count)
        self.agent_space = attach_rules(
            spaces.Box(-1.0, 1.0, (self._coalition_count,), np.float32), self._structures
        )

    def __call__(self, scores: Floats) -> Ints:
        if scores.shape[1:] != (self._coalition_count,) or scores.dtype.kind not in "fiu":
            raise ValueError(
                f"an action must be {self._coalition_count} scores, one for each allowed coalition, "
                f"got {scores.dtype} of shape {scores.shape[1:]}"
            )
        return np.asarray(self._structures.best(scores.take(self._columns, axis=1)))


class CoalitionScores(Wrapper):
    """Takes a score for each coalition of `RSCG-v0`, and plays the structure with the highest total.

    The action is a `Box` from −1 to 1, with an entry for each allowed coalition in the order of their
    bitmasks: 2**n − 1 entries without rules. Scores outside the bounds are not clipped.
    It wraps a single, vector or Stable-Baselines3 env.
    """

    transforms = {"rscg": _ScoresToIndex}  # noqa: RUF012
