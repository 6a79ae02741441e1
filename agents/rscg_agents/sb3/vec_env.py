"""A Gymnasium vector env as a Stable-Baselines3 `VecEnv`."""

import importlib
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from rscg_env import checks
from rscg_env.envs.access import get_setting
from rscg_env.seeding import derive_seed

type EnvWrapper = Callable[[gymnasium.Env[Any, Any]], Any]
type Info = dict[str, Any]


def make_sb3_env(
    id: str,
    n_envs: int = 1,
    seed: int | None = None,
    *,
    copies_per_game: int = 1,
    wrappers: Sequence[EnvWrapper] = (),
    **options: Any,
) -> VecEnv:
    """`n_envs` monitored copies of an env, as a Stable-Baselines3 `VecEnv`.

    Our ids step all copies in one call. Any other id, or one with `wrappers`, steps them in sequence.

    Args:
        id: one of our ids, or a registered id that wraps one.
        n_envs: the number of copies.
        seed: it is hashed, so that no game is one used for evaluation.
        copies_per_game: this many neighbours share a seed, and so play the same games.
        wrappers: applied to each copy, innermost first.
        **options: as for `gym.make`. On `RSCG-v0`, `split` is "train" by default.
    """
    copies_per_game = checks.validate_integer("copies_per_game", copies_per_game, 1)
    spec, options = _find_spec(id), add_training_split(id, options)
    autoreset: dict[str, Any] = {"autoreset_mode": AutoresetMode.SAME_STEP}
    if spec.vector_entry_point and not spec.additional_wrappers and not wrappers:
        vector = gymnasium.make_vec(id, n_envs, "vector_entry_point", **autoreset, **options)
    else:
        vector = gymnasium.make_vec(id, n_envs, "sync", autoreset, wrappers, **options)
    adapter = _VecEnvAdapter(vector, copies_per_game)
    adapter.seed(seed)
    return VecMonitor(adapter)


def add_training_split(env_id: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` with split="train", if the id passes `split` to `RSCG-v0` and nobody has set it."""
    spec = _find_spec(env_id)
    if "split" in options or "split" in spec.kwargs:
        return dict(options)
    creator = spec.entry_point if callable(spec.entry_point) else load_env_creator(str(spec.entry_point))
    parameters = inspect.signature(creator, annotation_format=Format.STRING).parameters
    accepts_split = "split" in parameters or (
        any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        and get_setting(gymnasium.make(env_id, **options), "task") == "rscg"
    )
    return {**options, "split": "train"} if accepts_split else dict(options)


def _find_spec(env_id: str) -> EnvSpec:
    module, _, name = env_id.rpartition(":")
    if module:
        importlib.import_module(module)  # which registers the id
    return gymnasium.spec(name)


class _VecEnvAdapter(VecEnv):
    """Wraps a vector env that resets in the same step."""

    def __init__(self, vector: Any, copies_per_game: int) -> None:
        self.vector, self._copies_per_game = vector, copies_per_game
        self._next_seeds: list[int | None] = [None] * vector.num_envs
        super().__init__(vector.num_envs, vector.single_observation_space, vector.single_action_space)

    def seed(self, seed: int | None = None) -> list[int | None]:
        if seed is not None:
            seed = checks.validate_integer("seed", seed, 0)
            game_indices = (row // self._copies_per_game for row in range(self.num_envs))
            self._next_seeds = [derive_seed("training", seed, index) for index in game_indices]
        return self._next_seeds

    def reset(self) -> VecEnvObs:
        observations, info = self.vector.reset(seed=self._next_seeds)
        self.reset_infos, self._next_seeds = self._split_info(info), [None] * self.num_envs
        return observations  # type: ignore[no-any-return]

    def set_options(self, options: list[Info] | Info | None = None) -> None:
        for copy_options in options if isinstance(options, list) else [options]:
            if copy_options:
                raise ValueError(
                    f"reset takes no options, got {list(copy_options)}: give them to make_sb3_env"
                )

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.vector.step(self._actions)
        infos, dones = self._split_info(info), terminated | truncated
        final_infos = self._split_info(info["final_info"]) if dones.any() else []
        for row in np.flatnonzero(dones).tolist():
            self.reset_infos[row] = infos[row]
            infos[row] = final_infos[row] | {"terminal_observation": info["final_obs"][row]}
        for copy_info, is_timeout in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            copy_info["TimeLimit.truncated"] = is_timeout
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.vector.close()

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        return self.vector.render()  # type: ignore[no-any-return]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return _select_copies(self.vector.get_attr(attr_name), indices)

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name}: the copies share the options given to make_sb3_env")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "render":
            raise AttributeError(f"cannot call {method_name} on one copy: they step together")
        return _select_copies(self.vector.render(), indices)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return _select_copies([False] * self.num_envs, indices)

    def _split_info(self, info: Info) -> list[Info]:
        """A vector env's info as SB3 has it: one dict per copy, with the keys that its masks select."""
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        for key, values in info.items():
            if not key.startswith(("_", "final_")):
                if isinstance(values, dict):
                    values = self._split_info(values)
                elif values.ndim == 1:
                    values = values.tolist()
                for copy_info, value, is_present in zip(infos, values, info[f"_{key}"].tolist(), strict=True):
                    if is_present:
                        copy_info[key] = value
        return infos


def _select_copies[T](values: Sequence[T], indices: VecEnvIndices) -> list[T]:
    if indices is None:
        return list(values)
    return [values[index] for index in ([indices] if isinstance(indices, int) else indices)]
