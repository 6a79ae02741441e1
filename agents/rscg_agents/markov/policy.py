"""A Stable-Baselines3 policy for MarkovShapley-v0, and the PPO settings that suit it."""

from typing import Any

from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from rscg_agents.markov.budget_state import Sizes
from rscg_agents.markov.network import BudgetNetwork
from rscg_agents.markov.version_1 import Version1Network
from rscg_env.envs.access import AnyEnv, get_setting

_SETTINGS = (*Sizes._fields, "confidence", "interval")
_ROLLOUT_STEPS = 80
_MAX_BATCH_LOGITS = 1 << 24  # logits in a minibatch, which keeps the gradients within a few hundred MB
_NETWORKS = {1: Version1Network, 2: BudgetNetwork}


def ppo_settings(env: AnyEnv, n_envs: int | None = None) -> dict[str, Any]:
    """Keyword arguments for `PPO(BudgetPolicy, env, ...)`. They were tuned on MarkovShapleyHard-v0.

    `n_envs` is the number of env copies that PPO will step: by default, those of `env`.
    """
    rollout_size = _ROLLOUT_STEPS * (n_envs or getattr(env, "num_envs", 1))
    return {
        "n_steps": _ROLLOUT_STEPS,
        "batch_size": min(rollout_size // 4, max(2, _MAX_BATCH_LOGITS // get_setting(env, "max_queries"))),
        "n_epochs": 3,
        "gamma": 1.0,
        "gae_lambda": 0.85,
        "learning_rate": 6e-3,
        "vf_coef": 10.0,  # returns differ by hundredths
        "ent_coef": -0.015,  # evaluation takes the mode, so training must not rely on sampling noise
        "policy_kwargs": {name: get_setting(env, name) for name in (*_SETTINGS, "reward_kind")}
        | {"version": 2},
    }


class BudgetPolicy(ActorCriticPolicy):
    """A policy for `MarkovShapley-v0` whose weights carry over to other numbers of states, steps and queries.

    Use it as `PPO(BudgetPolicy, env, **ppo_settings(env))`, which passes it the env's settings.
    """

    def __init__(
        self, *arguments: Any, reward_kind: str = "narrowing", version: int = 1, **options: Any
    ) -> None:
        # The defaults are those of models that were saved before these two arguments existed.
        if missing := [name for name in _SETTINGS if name not in options]:
            raise ValueError(f"policy_kwargs lacks {', '.join(missing)}: use PPO(..., **ppo_settings(env))")
        if ignored := [name for name in ("net_arch", "activation_fn") if name in options]:
            raise ValueError(f"BudgetPolicy has a fixed network, so it takes no {ignored[0]}")
        self._settings = {name: options.pop(name) for name in _SETTINGS}
        self._settings |= {"reward_kind": reward_kind, "version": version}
        super().__init__(*arguments, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        settings = self._settings
        sizes = Sizes(*(settings[name] for name in Sizes._fields))
        network = _NETWORKS[settings["version"]](
            sizes, settings["confidence"], settings["interval"], settings["reward_kind"]
        )
        self.mlp_extractor = network  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        optimizer_kwargs = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **optimizer_kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        saved = super()._get_constructor_parameters()
        del saved["net_arch"], saved["activation_fn"]
        return saved | self._settings
