"""How many copies of an env fit into a training run's memory, estimated before anything is allocated."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import get_action_dim

from rscg_agents.sb3.training_config import TrainingConfig
from rscg_bench.tasks.env_list import SingleEnv
from rscg_env import checks

MAX_TRAINING_BYTES = 2.5e9  # with torch and the env, a run then fits in 4 GB
_FLOAT_BYTES = 4
_BUFFER_COPIES = 3  # Stable-Baselines3 copies its rollout when it flattens it, and again for a minibatch
_WEIGHT_COPIES = 8  # weights, gradients, Adam's two moments, and all of them once more while saving
_OUTPUT_COPIES = 8  # logits, probabilities and their gradients


def compute_env_count(
    env: SingleEnv, config: TrainingConfig, settings: Mapping[str, Any], max_count: int, has_rollouts: bool
) -> int:
    """At most `config.n_envs` and `max_count`. `env` is wrapped, and `settings` are the algorithm's."""
    input_size, action_space = spaces.flatdim(env.observation_space), env.action_space
    steps = checks.validate_integer("n_steps", settings["n_steps"], 1) * has_rollouts
    bytes_per_env = _FLOAT_BYTES * _BUFFER_COPIES * steps * (input_size + get_action_dim(action_space))
    fixed_bytes = 0
    if config.policy is ActorCriticPolicy:
        output_size, net_arch = spaces.flatdim(action_space), settings["policy_kwargs"].get("net_arch")
        fixed_bytes = _FLOAT_BYTES * _WEIGHT_COPIES * _count_weights(input_size, output_size, net_arch)
        bytes_per_env += (
            _FLOAT_BYTES * _OUTPUT_COPIES * output_size * min(steps, settings.get("batch_size", steps))
        )
    if fixed_bytes + bytes_per_env > MAX_TRAINING_BYTES:
        raise ValueError(
            f"training would need {(fixed_bytes + bytes_per_env) / 1e9:,.1f} GB, past the limit of "
            f"{MAX_TRAINING_BYTES / 1e9} GB: use fewer players or a shorter horizon"
        )
    if not has_rollouts:
        return 2  # the minimum that PPO accepts for any n_steps
    return min(config.n_envs, max_count, int((MAX_TRAINING_BYTES - fixed_bytes) // bytes_per_env))


def _count_weights(
    input_size: int, output_size: int, net_arch: list[int] | dict[str, list[int]] | None
) -> int:
    """The number of weights in Stable-Baselines3's actor and critic."""
    hidden = [64, 64] if net_arch is None else net_arch
    actor, critic = (hidden.get(part, []) if isinstance(hidden, dict) else hidden for part in ("pi", "vf"))
    layers = *pairwise([input_size, *actor, output_size]), *pairwise([input_size, *critic, 1])
    return sum(rows * columns for rows, columns in layers)
