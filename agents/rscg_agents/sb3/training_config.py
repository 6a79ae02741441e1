"""How `rscg train` trains a policy. Each env's `training` module defines its configurations."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from stable_baselines3.common.policies import ActorCriticPolicy
from torch.optim import Optimizer

from rscg_agents.sb3.checkpoint import Checkpoint
from rscg_agents.sb3.hyperparameters import decode_arguments
from rscg_env.envs.access import AnyEnv

MAX_ROLLOUT_ACTIONS = 2**24  # Stable-Baselines3 stores actions as float32, which is exact up to here
TRAINING_MODULES = {
    "rscg": "rscg_agents.repeated.training",
    "markov-shapley": "rscg_agents.markov.training",
    "teams": "rscg_agents.teams.training",
    "bargaining": "rscg_agents.bargaining.training",
}


def _get_stored_kwargs(checkpoint: Checkpoint) -> dict[str, Any]:
    return {
        name: value for name, value in decode_arguments(checkpoint.policy_kwargs).items() if name != "rules"
    }


class Supervisor(Protocol):
    """Fits a policy's `belief` by supervised learning, before reinforcement learning."""

    @property
    def optimizer(self) -> Optimizer: ...

    def update(self, completed_steps: int, total_steps: int, rng: np.random.Generator) -> tuple[int, float]:
        """Return the number of gradient steps taken, and their mean loss."""


class TrainingConfig(NamedTuple):
    policy: type[ActorCriticPolicy]
    n_envs: int
    steps: int  # the default number of env steps
    settings: dict[str, Any]  # PPO's keyword arguments
    decay: bool = False  # whether the learning rate falls linearly to 0
    wrappers: tuple[str, ...] = ()  # by their public names, innermost first
    normalize_rewards: bool = False  # with VecNormalize
    relative_rewards: bool = False  # divided by the regret of random play in each game
    supervision: Callable[..., Supervisor] | None = None  # (belief, env_id, env options, is_pretrained)
    belief_steps: int = 0  # the default number of its gradient steps
    max_steps: int | None = None  # the limit on `steps`, if the env's actions impose one
    steps_per_round: int = 1  # an episode has this many steps for each round of its horizon
    # The `policy_kwargs` that a checkpoint determines. The others come from `settings`, and so from the env.
    get_stored_kwargs: Callable[[Checkpoint], dict[str, Any]] = _get_stored_kwargs


class TrainingModule(Protocol):
    POLICIES: tuple[str, ...]  # the first is the default

    def get_training_config(self, policy: str, env: AnyEnv) -> TrainingConfig: ...


def get_training_module(task: str) -> TrainingModule:
    return importlib.import_module(TRAINING_MODULES[task])
