"""Training one update at a time. Each update has its own seed, so resuming changes no result."""

import dataclasses
import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn
from torch import Tensor

from rscg_agents.devices import resolve_device
from rscg_agents.sb3.checkpoint import Checkpoint, load_weights
from rscg_agents.sb3.hyperparameters import list_hyperparameters
from rscg_agents.sb3.storage import ALGORITHMS, create_checkpoint, resolve_policy_class, restore_env
from rscg_agents.sb3.training_config import Supervisor, TrainingConfig
from rscg_agents.sb3.vec_env import add_training_split, make_sb3_env
from rscg_agents.wrapped import apply_wrappers, require_same_rules, select_applicable_wrappers
from rscg_bench.tasks.base import EnvTask, derive_agent_seed, wrap_env
from rscg_bench.tasks.repeated import compute_random_regret
from rscg_bench.training.memory import compute_env_count
from rscg_bench.training.record import Record
from rscg_env import checks
from rscg_env.envs.access import get_setting


class RelativeRegret(VecEnvWrapper):
    """Divides `RSCG-v0`'s rewards by the regret of random play, so that all games have equal weight."""

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        self._update_scales()
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        rewards = rewards / self._scales
        if dones.any():
            self._update_scales()
        return observations, rewards, dones, infos

    def _update_scales(self) -> None:
        means = np.array([game.means for game in self.venv.get_attr("game")])
        regrets = compute_random_regret(means, get_setting(self.venv, "structures"))
        self._scales = np.where(regrets > 0, regrets, 1.0).astype(np.float32)


class Learner:
    """The model and optimizers of a run.

    Args:
        task: the run's env.
        config: of the run's policy.
        record: the run's settings, with the Python objects themselves in place of their names.
        device: where torch runs.
        start: provides the initial weights.
        resume: whether `start` also provides the state of the optimizers.
    """

    def __init__(
        self,
        task: EnvTask,
        config: TrainingConfig,
        record: Record,
        device: str,
        start: Checkpoint | None,
        resume: bool,
    ) -> None:
        self._config, self._seed = config, record["seed"]
        env, algorithm = task.make_env(record["options"]), ALGORITHMS[record["algorithm"]]
        policy_kwargs = (
            resolve_policy_class(start, env)[1] if start else config.settings.get("policy_kwargs", {})
        )
        settings = _merge_settings(
            algorithm, config.settings | {"policy_kwargs": policy_kwargs}, record["settings"]
        )
        vec_env = _make_training_env(
            task, config, record, settings, start.wrappers if start else config.wrappers
        )
        if start:
            vec_env = restore_env(start if resume else dataclasses.replace(start, reward_moments={}), vec_env)
        is_multi_input = config.policy is ActorCriticPolicy and isinstance(
            vec_env.observation_space, spaces.Dict
        )
        policy_class = MultiInputActorCriticPolicy if is_multi_input else config.policy
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "You have specified a mini-batch size"
            )  # a short last one is fine
            seed = derive_agent_seed(self._seed, 0, "weights")
            self.model: OnPolicyAlgorithm = algorithm(
                policy_class, vec_env, seed=seed, device=resolve_device(device), **settings
            )
        self.model.set_logger(Logger(None, []))  # the default logger creates a directory at every update
        self._learning_rate = checks.validate_real("learning_rate", self.model.learning_rate, 0)
        # Each update starts from a reset, so it must last until the episodes end.
        rollout_count = math.ceil(get_setting(env, "horizon") * config.steps_per_round / self.model.n_steps)
        self._steps_per_update: int = vec_env.num_envs * self.model.n_steps * rollout_count
        self._optimizers = {"": self.model.policy.optimizer}  # by the prefix of their keys in a checkpoint
        self.supervisor: Supervisor | None = None
        if config.supervision is not None and self.model.policy.belief is not None:
            variations = [{**record["options"], **variation} for variation in record["variations"] or [{}]]
            env_options = [add_training_split(task.env_id, options) for options in variations]
            is_pretrained = bool(record["start_from"])
            self.supervisor = config.supervision(
                self.model.policy.belief, task.env_id, env_options, is_pretrained
            )
            self._optimizers["belief."] = self.supervisor.optimizer
        if start:
            load_weights(self.model.policy, start)
            require_same_rules(start.rules, env)
            self._restore_optimizers(start.optimizer if resume else {})

    def update_belief(self, completed_steps: int, total_steps: int) -> int:
        """Fit the belief to new episodes. Return the number of gradient steps taken."""
        assert self.supervisor is not None
        rng = np.random.default_rng(derive_agent_seed(self._seed, completed_steps, "supervision"))
        step_count, loss = self.supervisor.update(completed_steps, total_steps, rng)
        self.model.logger.record("belief/loss", loss)
        return step_count

    def update_policy(self, completed_steps: int, total_steps: int) -> int:
        """Play whole episodes and learn from them. Return the number of env steps taken."""
        self.model.set_random_seed(derive_agent_seed(self._seed, completed_steps, "rollout"))
        decay = 1 - completed_steps / total_steps if self._config.decay else 1
        self.model.lr_schedule = ConstantSchedule(self._learning_rate * decay)
        self.model.learn(self._steps_per_update, log_interval=None)  # type: ignore[arg-type]
        if episodes := self.model.ep_info_buffer:
            self.model.logger.record("rollout/ep_rew_mean", np.mean([episode["r"] for episode in episodes]))
        return self._steps_per_update

    def create_checkpoint(self, record: Record) -> Checkpoint:
        checkpoint = create_checkpoint(self.model)
        checkpoint.training = dict(record)
        checkpoint.optimizer = {
            f"{prefix}{index}/{name}": tensor
            for prefix, optimizer in self._optimizers.items()
            for index, state in optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        return checkpoint

    def _restore_optimizers(self, tensors: Mapping[str, Tensor]) -> None:
        for prefix, optimizer in self._optimizers.items():
            states: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key, tensor in tensors.items():
                index, name = key.removeprefix(prefix).split("/")
                if key.startswith(prefix) and index.isdigit():
                    states[int(index)][name] = tensor
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(states)})


def _make_training_env(
    task: EnvTask,
    config: TrainingConfig,
    record: Record,
    settings: Mapping[str, Any],
    wrappers: Sequence[str],
) -> VecEnv:
    """The env inside the user's wrappers, then those of the policy's `wrappers` that still apply."""
    options, user_wrappers = record["options"], record["wrappers"]
    env = wrap_env(task.make_env(options), user_wrappers)
    wrappers = select_applicable_wrappers(env, wrappers)
    max_count, has_rollouts = task.get_max_batch_size(options), record["steps"] > 0
    env_count = compute_env_count(apply_wrappers(env, wrappers), config, settings, max_count, has_rollouts)
    env_count = math.ceil(env_count / task.count_rows_per_env(options))
    # Our wrappers transform whole batches, but a `module:Class` needs single envs.
    needs_single_envs = any(map(checks.is_reference, user_wrappers))
    single_wrappers = [partial(wrap_env, names=user_wrappers)] if needs_single_envs else []
    vec_env = make_sb3_env(task.env_id, env_count, wrappers=single_wrappers, **options)
    if config.relative_rewards:
        vec_env = RelativeRegret(vec_env)
    vec_env = apply_wrappers(vec_env, wrappers if needs_single_envs else [*user_wrappers, *wrappers])
    if config.normalize_rewards:
        vec_env = VecNormalize(vec_env, norm_obs=False, gamma=settings.get("gamma", 0.99))
    return vec_env


def _merge_settings(
    algorithm: type[OnPolicyAlgorithm], defaults: Mapping[str, Any], user_settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Those of `defaults` that `algorithm` accepts, overridden by `user_settings`."""
    names = list_hyperparameters(algorithm)
    for name in user_settings:
        checks.validate_choice(f"setting of {algorithm.__name__}", name, names)
    if not isinstance(user_kwargs := user_settings.get("policy_kwargs", {}), Mapping):
        raise ValueError(
            f"policy_kwargs must be a dict, such as {{'net_arch': [64, 64]}}, got {user_kwargs!r}"
        )
    settings = {name: value for name, value in defaults.items() if name in names}
    return {**settings, **user_settings, "policy_kwargs": {**defaults["policy_kwargs"], **user_kwargs}}
