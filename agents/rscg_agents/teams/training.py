"""Training configurations for Teams-v0."""

from stable_baselines3.common.policies import ActorCriticPolicy

from rscg_agents.sb3.training_config import TrainingConfig
from rscg_agents.teams.policy import PairPolicy
from rscg_env import checks
from rscg_env.envs.access import AnyEnv, get_setting

POLICIES = ("structured", "mlp")
_WRAPPERS = ("ScaledObservation", "PairScores")
_MAX_ROLLOUT_STEPS, _MAX_ROLLOUT_CELLS = 3_200, 1 << 22  # the second limits steps × n²


def get_training_config(policy: str, env: AnyEnv) -> TrainingConfig:
    """Return the configuration of `policy`, tuned on `synergy` with 24 players in teams of 4."""
    horizon, n_players = get_setting(env, "horizon"), get_setting(env, "n_players")
    is_mlp = checks.validate_choice("policy", policy, POLICIES) == "mlp"
    rollout_steps = min(
        _MAX_ROLLOUT_STEPS if is_mlp else _MAX_ROLLOUT_STEPS // 4, _MAX_ROLLOUT_CELLS // n_players**2
    )
    n_envs = max(2, rollout_steps // horizon)
    settings = {"n_steps": horizon, "batch_size": max(2, n_envs * horizon // 4), "n_epochs": 1}
    if is_mlp:
        # A single reward trains a score for every pair. That is too weak for hidden layers in the actor,
        # or for credit assignment across rounds.
        network = {"net_arch": {"pi": [], "vf": [32]}, "log_std_init": -0.5}
        settings |= {"gamma": 0.0, "learning_rate": 3e-4, "policy_kwargs": network}
        return TrainingConfig(
            ActorCriticPolicy, n_envs, 128_000, settings, False, _WRAPPERS, normalize_rewards=True
        )
    settings |= {
        "gamma": 0.9,
        "gae_lambda": 0.7,
        "learning_rate": 1e-2,
        "policy_kwargs": {"log_std_init": -1.0},
    }
    return TrainingConfig(PairPolicy, n_envs, 16_000, settings, True, _WRAPPERS, normalize_rewards=True)
