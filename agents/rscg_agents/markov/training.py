"""How policies are trained on MarkovShapley-v0. The settings were tuned on MarkovShapleyHard-v0."""

from typing import Any

from stable_baselines3.common.policies import ActorCriticPolicy

from rscg_agents.markov.policy import BudgetPolicy, ppo_settings
from rscg_agents.sb3.checkpoint import Checkpoint
from rscg_agents.sb3.training_config import TrainingConfig
from rscg_env import checks
from rscg_env.envs.access import AnyEnv

POLICIES = ("structured", "mlp")
_ENV_COUNT = 64


def get_training_config(policy: str, env: AnyEnv) -> TrainingConfig:
    if checks.validate_choice("policy", policy, POLICIES) == "mlp":
        settings = {
            "n_steps": 128,
            "batch_size": 512,
            "n_epochs": 5,
            "gamma": 0.95,
            "gae_lambda": 0.8,
            "learning_rate": 1e-3,
            "policy_kwargs": {},
        }
        return TrainingConfig(ActorCriticPolicy, 32, 1_000_000, settings, decay=True)
    return TrainingConfig(
        BudgetPolicy,
        _ENV_COUNT,
        1_000_000,
        ppo_settings(env, _ENV_COUNT),
        decay=True,
        get_stored_kwargs=_get_network_kwargs,
    )


def _get_network_kwargs(checkpoint: Checkpoint) -> dict[str, Any]:
    return {"version": checkpoint.policy_kwargs.get("version", 1)}
