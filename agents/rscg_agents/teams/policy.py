"""A policy for `PairScores` that scores every pair with the same small network."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

_WIDTH = 16


class PairPolicy(ActorCriticPolicy):
    """Each pair's score comes from its own gain, its novelty and the time left, through shared weights.

    So every pair of every round trains the same few weights, which apply to any number of players.
    It plays `Teams-v0` under `ScaledObservation` and `PairScores`.
    """

    def __init__(
        self, observation_space: spaces.Box, action_space: spaces.Box, lr_schedule: Schedule, **options: Any
    ) -> None:
        super().__init__(observation_space, action_space, lr_schedule, **{**options, "ortho_init": False})
        # The default action layer and log-stds have weights for each pair.
        self.action_net, self.log_std = nn.Identity(), nn.Parameter(torch.full((1,), self.log_std_init))
        settings: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _build_mlp_extractor(self) -> None:
        """Stable-Baselines3's documented hook for a custom network."""
        self.mlp_extractor = _PairNetwork()  # type: ignore[assignment]


def split_scaled_observation(observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Split the output of `ScaledPairs` into gains and novelties [batch, pairs], and the time [batch, 1]."""
    pair_count = observations.shape[1] // 2
    return observations[:, :pair_count], observations[:, pair_count:-1], observations[:, -1:]


class _PairNetwork(nn.Module):
    latent_dim_pi, latent_dim_vf = 1, _WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.actor = nn.Sequential(nn.Linear(3, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))
        self.critic = nn.Sequential(nn.Linear(3, _WIDTH), nn.Tanh())
        nn.init.zeros_(self.actor[-1].weight)  # type: ignore[arg-type]

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(observations), self.forward_critic(observations)

    def forward_actor(self, observations: Tensor) -> Tensor:
        pairs = torch.stack(torch.broadcast_tensors(*split_scaled_observation(observations)), dim=-1)
        return torch.as_tensor(self.actor(pairs)).squeeze(-1)

    def forward_critic(self, observations: Tensor) -> Tensor:
        gains, novelty, time_left = split_scaled_observation(observations)
        summary = torch.stack([gains.abs().mean(dim=1), novelty.abs().mean(dim=1), time_left[:, 0]], dim=1)
        return torch.as_tensor(self.critic(summary))
