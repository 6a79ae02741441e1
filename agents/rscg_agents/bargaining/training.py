"""Training configurations for Bargaining-v0."""

from stable_baselines3.common.policies import ActorCriticPolicy

from rscg_agents.bargaining.policy import BargainingPolicy
from rscg_agents.sb3.training_config import TrainingConfig
from rscg_env import checks
from rscg_env.envs.access import AnyEnv, get_setting

POLICIES = ("structured", "mlp")
_MAX_ENV_COUNT = 250
_MAX_UPDATE_STEPS = 60_000  # an update plays whole episodes, so long ones get fewer copies


def get_training_config(policy: str, env: AnyEnv) -> TrainingConfig:
    """Return the configuration of `policy`, tuned on BargainingVoting-v0 against myopic players."""
    is_mlp = checks.validate_choice("policy", policy, POLICIES) == "mlp"
    steps_per_round = 2 * get_setting(env, "proposals")
    episode_steps = steps_per_round * get_setting(env, "horizon")
    settings = {
        "n_steps": 40,
        "batch_size": 1_250,
        "n_epochs": 4 if is_mlp else 2,
        "learning_rate": 2e-3 if is_mlp else 4e-3,
        "gamma": 1 - 1 / (2 * steps_per_round),  # a state rarely outlasts two rounds
        "gae_lambda": 0.6,
        "policy_kwargs": {"log_std_init": -1.0} if is_mlp else {},
    }
    return TrainingConfig(
        ActorCriticPolicy if is_mlp else BargainingPolicy,
        n_envs=min(_MAX_ENV_COUNT, max(2, _MAX_UPDATE_STEPS // episode_steps)),
        steps=1_000_000 if is_mlp else 300_000,
        settings=settings,
        decay=True,
        normalize_rewards=True,
        steps_per_round=steps_per_round,
    )
