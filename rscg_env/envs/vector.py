"""A vector env that steps all copies in one compiled call, with the same results as `SyncVectorEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Observations
from rscg_env.envs.actions import validate_actions
from rscg_env.envs.base import BatchedEnv, Info, reject_reset_options

_ALL_ROWS = slice(None)


class NativeVectorEnv[GameT = Any, ObsT = Observations](VectorEnv[ObsT, Any, Any]):
    """Takes ownership of a new `env`, and steps `num_envs` rows of it. Its settings are attributes here too.

    `max_episode_steps` truncates episodes, as the `TimeLimit` wrapper that `gym.make` adds for it does.
    """

    single_action_space: Any

    def __init__(
        self,
        env: BatchedEnv[GameT, ObsT],
        num_envs: int,
        autoreset_mode: AutoresetMode | str,
        max_episode_steps: int | None = None,
    ) -> None:
        self.num_envs = checks.validate_integer("num_envs, with these options,", num_envs, 1, env.max_copies)
        mode_name = getattr(autoreset_mode, "value", autoreset_mode)
        self.autoreset_mode = AutoresetMode(
            checks.validate_choice("autoreset_mode", mode_name, (mode.value for mode in AutoresetMode))
        )
        self.max_episode_steps = None
        if max_episode_steps not in (None, -1):  # `gym.make` reads -1 as no limit
            self.max_episode_steps = checks.validate_integer("max_episode_steps", max_episode_steps, 1)
        self.metadata = {**env.metadata, "autoreset_mode": self.autoreset_mode}
        self.task, self.settings, self.max_copies = env.task, env.settings, env.max_copies
        self.render_mode = env.render_mode
        for name, value in self.settings.items():
            setattr(self, name, value)
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        self.observation_space = batch_space(env.observation_space, self.num_envs)
        self.action_space = batch_space(env.action_space, self.num_envs)
        env.resize_batch(self.num_envs)
        self._env = env
        self._running = np.zeros(self.num_envs, np.bool_)
        self._elapsed_steps = np.zeros(self.num_envs, np.int64)  # counted only under `max_episode_steps`
        self._has_started = False

    @property
    def games(self) -> list[GameT]:
        """The true game of each copy. For evaluation: agents must not read them."""
        return list(self._env.games)

    @property
    def seeds(self) -> list[int | None]:
        """The latest seed of each copy. `reset(seed=seeds)` repeats their games from the first."""
        return list(self._env.seeds)

    @property
    def np_random(self) -> np.random.Generator:
        """Assigning a generator seeds every copy from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self._env.seed_rows_from(rng)
        VectorEnv.np_random.fset(self, rng)  # type: ignore[attr-defined]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ObsT, Info]:
        """Start an episode in every copy, or in those of `options["reset_mask"]`.

        `seed` has an integer or None per copy, or is one integer, to which copy i adds i.
        """
        options = dict(options or {})
        mask = self._validate_reset_mask(options.pop("reset_mask", np.ones(self.num_envs, np.bool_)))
        reject_reset_options(options)
        rows = np.flatnonzero(mask).tolist()
        self._seed_rows(rows, self._expand_seed(seed))
        self._reset_rows(rows)
        self._running |= mask
        self._has_started |= bool(self._running.all())
        return self._env.copy_observations(_ALL_ROWS), _select_rows(self._env.get_batch_info(), mask)

    def step(self, actions: object) -> tuple[ObsT, Floats, Bools, Bools, Info]:
        env = self._env
        if not self._has_started:
            raise ResetNeeded("no episode has started: call reset() before step()")
        rows_to_reset = (~self._running).nonzero()[0].tolist()
        if rows_to_reset and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"the episode of copy {rows_to_reset[0]} has ended: call reset() before step()")
        valid_actions = validate_actions(actions, self.single_action_space, self.num_envs)
        rewards, terminated = env.step_rows(valid_actions, self._running)
        truncated, done = np.zeros(self.num_envs, np.bool_), terminated
        if self.max_episode_steps is not None:
            self._elapsed_steps += 1
            truncated = self._running & (self._elapsed_steps >= self.max_episode_steps)
            done = terminated | truncated
        final_info: Info = {}
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self._running = ~done
        elif done.any():
            final_info, rows_to_reset = self._get_final_info(done), np.flatnonzero(done).tolist()
        if rows_to_reset:
            self._reset_rows(rows_to_reset)
        info = _add_masks(env.get_batch_info(), np.ones(self.num_envs, np.bool_)) | final_info
        return env.copy_observations(_ALL_ROWS), rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...]:
        return tuple(self._env.render_row(row) for row in range(self.num_envs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The single env's attribute `name` for each copy, or each copy's frame for "render".

        An attribute that differs between copies, such as `game`, comes from the property of its plural name.
        """
        if name == "render":
            return self.render()
        if name == "np_random_seed":
            return tuple(self.seeds)
        if hasattr(self._env, name) and hasattr(type(self), f"{name}s"):
            return tuple(getattr(self, f"{name}s"))
        value = self.spec if name == "spec" else getattr(self._env, name)
        if callable(value):
            raise AttributeError(f'cannot call {name}() per copy: use vectorization_mode="sync"')
        return (value,) * self.num_envs

    call = get_attr  # as in `SyncVectorEnv`, whose `get_attr` also calls a method

    def _validate_reset_mask(self, reset_mask: object) -> Bools:
        mask = np.asarray(reset_mask)
        if mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must have shape ({self.num_envs},), got {mask.shape}")
        if mask.dtype != np.bool_:
            raise TypeError(f"reset_mask must have dtype bool, got {mask.dtype}")
        if not mask.any():
            raise ValueError(f"reset_mask must have at least one True value, got {mask}")
        return mask

    def _expand_seed(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if np.ndim(seed) == 0:
            return [checks.validate_integer("seed", seed, 0) + row for row in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} seeds, one per copy, got {len(seed)}")
        return [None if value is None else checks.validate_integer("seed", value, 0) for value in seed]

    def _seed_rows(self, rows: list[int], seeds: list[int | None]) -> None:
        """Rows that were never seeded derive their seed from `np_random_seed`, so it reproduces the run."""
        for row in rows:
            if (seed := seeds[row]) is not None:
                self._env.seed_row(row, seed)
            elif self._env.seeds[row] is None:
                self._env.seed_row(row, int(self.np_random_seed or 0) + row)
        super().reset(seed=seeds[0])

    def _reset_rows(self, rows: list[int]) -> None:
        self._env.reset_rows(rows)
        self._elapsed_steps[rows] = 0

    def _get_final_info(self, done: Bools) -> Info:
        observations = np.full(self.num_envs, None, dtype=object)
        for row in np.flatnonzero(done).tolist():
            observations[row] = self._env.copy_observations(row)
        info = _select_rows(self._env.get_batch_info(), done)
        return _add_masks({"final_obs": observations, "final_info": info}, done)


def _add_masks(info: Info, mask: Bools) -> Info:
    """Add Gymnasium's entry `_key` for each key of `info`: the mask of the rows that have a value."""
    return info | {f"_{key}": mask.copy() for key in info}


def _select_rows(info: Info, mask: Bools) -> Info:
    """Zero the rows of `info` outside `mask` in place, and add the masks."""
    for values in info.values():
        values[~mask] = 0
    return _add_masks(info, mask)
