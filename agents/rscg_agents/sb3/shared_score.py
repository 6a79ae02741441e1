"""A small Stable-Baselines3 policy for `ScaledObservation`, with one network for all coalitions."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from rscg_agents.sb3.distribution import StructureDistribution
from rscg_agents.sb3.training_config import MAX_ROLLOUT_ACTIONS
from rscg_env.envs.repeated.observation import split_features
from rscg_env.games.coalitions import decode_membership
from rscg_env.games.structures import Structures
from rscg_env.wrappers.scaled import BONUS_SCALE, PRIOR_COUNT

_INPUT_COUNT = 10  # per coalition
_CRITIC_WIDTH = 32
_INVERSE_TEMPERATURE = 4.0  # checked on validation games of NDCS and roles with 5 players


class _CoalitionEncoder(nn.Module):
    """Computes the networks' inputs from scaled observations. It has no weights."""

    sizes: Tensor  # [m]
    membership: Tensor  # [m, players + pairs + sizes]: whether the coalition has each

    def __init__(self, structures: Structures) -> None:
        super().__init__()
        self.structures, self.coalitions = structures, np.flatnonzero(structures.allowed)
        n_players = structures.n_players
        members = torch.from_numpy(decode_membership(n_players, self.coalitions))
        sizes, (first, second) = members.sum(1), torch.triu_indices(n_players, n_players, 1)
        parts = members, members[:, first] & members[:, second], sizes[:, None] == torch.arange(n_players) + 1
        self._part_widths = [part.shape[1] for part in parts]
        self.register_buffer("sizes", sizes.float(), persistent=False)
        self.register_buffer("membership", torch.cat(parts, 1).float(), persistent=False)

    def forward(self, bounds: Tensor, confidences: Tensor, time_left: Tensor) -> Tensor:
        """The inputs of each coalition, [batch, m, inputs]."""
        sizes = self.sizes
        # Invert the formulas of `ScaledObservation`, to separate each bound's gain from its bonus.
        prior_weights = PRIOR_COUNT / ((1 - confidences) ** -2 - 1 + PRIOR_COUNT)
        stds = (prior_weights * sizes).sqrt() / sizes.sqrt().mean()
        gains = bounds - BONUS_SCALE * time_left.sqrt() * stds
        gains = gains - sizes * gains.sum(1, keepdim=True) / sizes.sum()
        pooled_gains = [
            prior_weights * _pool_gains(gains, 1 - prior_weights, part)
            for part in self.membership.split(self._part_widths, 1)
        ]
        size_inputs = 4 * sizes / self.structures.n_players - 2, 2 / sizes - 1
        known_fraction = confidences.mean(1, keepdim=True)
        columns = (
            gains,
            *pooled_gains,
            stds,
            prior_weights,
            *size_inputs,
            4 * known_fraction - 1,
            2 * time_left - 1,
        )
        return torch.stack([column.expand_as(gains) for column in columns], 2)


def _pool_gains(gains: Tensor, weights: Tensor, membership: Tensor) -> Tensor:
    """Average the gains over each column of `membership`, then sum those of a coalition, per √count."""
    column_means = gains @ membership / (weights @ membership + 1)
    return column_means @ membership.T / membership.sum(1).clamp(min=1).sqrt()


class SharedScorePolicy(BasePolicy):
    """For PPO or A2C with `gamma=0`, on RSCG-v0 under `rs.ScaledObservation(BonusReward(env))`.

    A coalition's score is its bound plus a correction, which is 0 before training. One network computes every
    correction from the coalition's statistics and the mean gains of its members, its pairs and its size. A
    structure's logit is the sum of its blocks' scores. The rules come from the observation space, and the
    features of a Dict observation are ignored.

    Args:
        hidden: the width of the correction network. It goes in `policy_kwargs`.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        hidden: int = 32,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        use_sde: bool = False,
    ) -> None:
        space = split_features(observation_space)[0]
        if use_sde or not (hasattr(space, "n_players") and isinstance(action_space, spaces.Discrete)):
            raise ValueError(
                "SharedScorePolicy needs RSCG-v0 under ScaledObservation, no action wrapper and no use_sde"
            )
        super().__init__(
            observation_space,
            action_space,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )
        self.hidden, self.encoder = hidden, _CoalitionEncoder(Structures(space.n_players, space.rules))
        output_layer = nn.Linear(hidden, 1, bias=False)
        nn.init.zeros_(output_layer.weight)
        self.actor = nn.Sequential(nn.Linear(_INPUT_COUNT, hidden), nn.ReLU(), output_layer)
        self.critic = nn.Sequential(
            nn.Linear(2 * _INPUT_COUNT, _CRITIC_WIDTH), nn.SiLU(), nn.Linear(_CRITIC_WIDTH, 1)
        )
        settings: dict[str, Any] = {"lr": lr_schedule(1)} | self.optimizer_kwargs
        self.optimizer = optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = "observation_space", "action_space", "hidden", "optimizer_class", "optimizer_kwargs"
        return {name: getattr(self, name) for name in names} | {"lr_schedule": self._dummy_schedule}

    def _evaluate_observations(self, obs: PyTorchObs) -> tuple[StructureDistribution, Tensor]:
        statistics, structures = split_features(obs)[0].float(), self.encoder.structures
        (bounds, confidences), time_left = statistics[:, :-1].chunk(2, 1), (statistics[:, -1:] + 1) / 2
        if ((confidences < 0) | (confidences >= 1) | (time_left < 0)).any():
            raise ValueError("SharedScorePolicy needs unnormalized inputs: use VecNormalize(norm_obs=False)")
        inputs = self.encoder(bounds, confidences, time_left)
        corrections = self.actor(inputs)[..., 0]
        logits = bounds.new_zeros(len(bounds), len(structures.allowed))
        logits[:, self.encoder.coalitions] = _INVERSE_TEMPERATURE * (bounds + corrections)
        values = self.critic(torch.cat([inputs.mean(1), inputs.amax(1)], 1))
        return StructureDistribution(logits, structures), values

    def forward(self, obs: PyTorchObs, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        if (action_count := self.encoder.structures.count) > MAX_ROLLOUT_ACTIONS:
            raise ValueError(f"a float32 rollout buffer cannot index {action_count:,} actions, only 2**24")
        distribution, values = self._evaluate_observations(obs)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: PyTorchObs, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._evaluate_observations(obs)
        return values, distribution.log_prob(actions), distribution.entropy()

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self._evaluate_observations(obs)[1]

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> Tensor:
        return self._evaluate_observations(observation)[0].get_actions(deterministic)
