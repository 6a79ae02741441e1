"""How `rscg train` trains policies on RSCG-v0."""

from stable_baselines3.common.policies import ActorCriticPolicy

from rscg_agents.repeated.networks import BELIEF_VERSION
from rscg_agents.repeated.policy import CoalitionPolicy
from rscg_agents.repeated.supervision import Supervision
from rscg_agents.sb3.training_config import MAX_ROLLOUT_ACTIONS, TrainingConfig
from rscg_env import checks
from rscg_env.envs.access import AnyEnv, get_setting

POLICIES = ("structured", "mlp")
_MLP_ROLLOUT_STEPS, _STRUCTURED_ROLLOUT_EPISODES = 6_400, 64


def get_training_config(policy: str, env: AnyEnv) -> TrainingConfig:
    is_mlp = checks.validate_choice("policy", policy, POLICIES) == "mlp"
    return _get_mlp_config(env) if is_mlp else _get_structured_config(env)


def _get_mlp_config(env: AnyEnv) -> TrainingConfig:
    horizon = get_setting(env, "horizon")
    n_envs = max(2, _MLP_ROLLOUT_STEPS // horizon)
    settings = {
        "n_steps": horizon,
        "batch_size": max(2, n_envs * horizon // 4),
        "n_epochs": 2,
        "gamma": 0.8,
        "gae_lambda": 0.0,
        "learning_rate": 2e-3,
        "policy_kwargs": {"net_arch": {"pi": [], "vf": [64]}, "log_std_init": -1.0},
    }
    wrappers = "ScaledObservation", "CoalitionScores"
    return TrainingConfig(
        ActorCriticPolicy, n_envs, 500_000, settings, True, wrappers, normalize_rewards=True
    )


def _get_structured_config(env: AnyEnv) -> TrainingConfig:
    """The belief alone by default: one round's regret says little about a bonus."""
    horizon, structures = get_setting(env, "horizon"), get_setting(env, "structures")
    supports_rollouts = structures.count <= MAX_ROLLOUT_ACTIONS
    settings = {
        "n_steps": horizon if supports_rollouts else 1,
        "batch_size": max(2, 2**16 >> structures.n_players),
        "n_epochs": 1,
        "gamma": 1.0,
        "gae_lambda": 0.85,
        "learning_rate": 1e-4,
        "policy_kwargs": {
            "belief": {"width": 32, "depth": 4},
            "belief_version": BELIEF_VERSION,
            "feature_count": get_setting(env, "feature_count"),
            "rules": structures.rules.to_dict(),
        },
    }
    return TrainingConfig(
        CoalitionPolicy,
        n_envs=_STRUCTURED_ROLLOUT_EPISODES if supports_rollouts else 2,
        steps=0,
        settings=settings,
        decay=True,
        relative_rewards=True,
        supervision=Supervision,
        belief_steps=1_800,
        max_steps=None if supports_rollouts else 0,
    )
