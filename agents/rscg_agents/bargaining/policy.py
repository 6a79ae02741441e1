"""A Stable-Baselines3 policy for Bargaining-v0 that scores every option with the same small network."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import get_action_dim
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn
from torch.distributions import Categorical

from rscg_agents.bargaining.options import (
    CONTEXT_FEATURE_COUNT,
    OPTION_COUNT,
    STATE_FEATURE_COUNT,
    Options,
    list_options,
)
from rscg_agents.base import Predictor
from rscg_agents.devices import resolve_device
from rscg_agents.wrapped import wrap_model
from rscg_env.envs.access import AnyEnv, get_single_space
from rscg_env.envs.bargaining.observation import split_bargaining_observation
from rscg_env.seeding import seed_global_generators

_ACTOR_WIDTH, _CRITIC_WIDTH = 32, 48
_LOGIT_SCALE = 4.0  # so that a short training can make the choices sharp


class BargainingPolicy(ActorCriticPolicy):
    """A categorical policy over the options of `rscg_agents.bargaining.options`.

    Permuting the other players permutes its proposals, and its weights apply to any number of players.

    An action's first entry is its option's index over `OPTION_COUNT`. That is positive exactly when a
    responder accepts, and lets `evaluate_actions` recover the option from a stored action.
    """

    def _build(self, lr_schedule: Schedule) -> None:
        self.actor = _make_network(STATE_FEATURE_COUNT + CONTEXT_FEATURE_COUNT, _ACTOR_WIDTH)
        self.critic = _make_network(2 * STATE_FEATURE_COUNT + CONTEXT_FEATURE_COUNT, _CRITIC_WIDTH)
        optimizer_kwargs: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **optimizer_kwargs)

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        options = list_options(obs.numpy(force=True))
        distribution = self._compute_distribution(options)
        indices = distribution.mode if deterministic else distribution.sample()
        log_probabilities = self._expand_to_batch(distribution.log_prob(indices), options)
        return self._encode_actions(indices, options), self._compute_values(options), log_probabilities

    def evaluate_actions(self, obs: Any, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        options = list_options(obs.numpy(force=True))
        distribution = self._compute_distribution(options)
        indices = (actions[self._convert_to_tensor(options.is_acting), 0] * OPTION_COUNT).round().long()
        return (
            self._compute_values(options),
            self._expand_to_batch(distribution.log_prob(indices), options),
            self._expand_to_batch(distribution.entropy(), options),
        )

    def predict_values(self, obs: Any) -> Tensor:
        return self._compute_values(list_options(obs.numpy(force=True)))

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        """The abstract method that Stable-Baselines3's `predict` calls."""
        observations = observation.numpy(force=True)
        is_acting = split_bargaining_observation(observations).is_acting > 0
        actions = torch.zeros((len(observations), get_action_dim(self.action_space)), device=self.device)
        if is_acting.any():
            actions[self._convert_to_tensor(is_acting)] = self(
                self._convert_to_tensor(observations[is_acting]), deterministic
            )[0]
        return actions

    def create_agent(self, env: AnyEnv, seed: int | None, device: str) -> Predictor:
        """A copy of this policy for `env`, which may have another number of players."""
        with seed_global_generators(0):  # new layers must not advance the caller's generator
            policy = type(self)(
                get_single_space(env, "observation"), get_single_space(env, "action"), lambda _: 0.0
            )
        policy.load_state_dict(self.state_dict())
        return wrap_model(policy.to(resolve_device(device)), env, seed)

    def _compute_distribution(self, options: Options) -> Categorical:
        """The distribution over option indices in each row whose action counts."""
        is_selected = options.is_acting[options.rows]
        rows, indices = options.rows[is_selected], options.indices[is_selected]
        inputs = np.concatenate([options.features[is_selected], options.context[rows]], axis=1)
        scores = _LOGIT_SCALE * self.actor(self._convert_to_tensor(inputs)).squeeze(1)
        logits = scores.new_full((int(options.is_acting.sum()), OPTION_COUNT), -1e9)
        logits[self._convert_to_tensor(np.cumsum(indices == 0) - 1), self._convert_to_tensor(indices)] = (
            scores
        )
        return Categorical(logits=logits, validate_args=False)

    def _compute_values(self, options: Options) -> Tensor:
        """From the current state and the first other option, which is the open proposal if there is one."""
        starts = np.flatnonzero(options.indices == 0)
        seconds = starts + (np.bincount(options.rows) > 1)
        inputs = np.concatenate(
            [options.features[starts], options.features[seconds], options.context], axis=1
        )
        return self.critic(self._convert_to_tensor(inputs))  # type: ignore[no-any-return]

    def _encode_actions(self, acting_indices: Tensor, options: Options) -> Tensor:
        indices = self._expand_to_batch(acting_indices, options)
        shares = self._convert_to_tensor(options.shares)[
            self._convert_to_tensor(np.flatnonzero(options.indices == 0)) + indices
        ]
        return torch.column_stack([indices / OPTION_COUNT, shares])

    def _expand_to_batch(self, values: Tensor, options: Options) -> Tensor:
        """`values` in the rows whose action counts, and 0 in the others."""
        is_acting = self._convert_to_tensor(options.is_acting)
        return values.new_zeros(len(is_acting)).masked_scatter(is_acting, values)

    def _convert_to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)


def _make_network(input_size: int, width: int) -> nn.Module:
    """Its output is initially 0."""
    output = nn.Linear(width, 1, bias=False)
    nn.init.zeros_(output.weight)
    return nn.Sequential(nn.Linear(input_size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), output)
