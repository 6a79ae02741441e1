"""The belief network: payoff statistics in, a distribution over each coalition's mean out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rscg_agents.models.belief.graph import CoalitionGraph, propagate_messages
from rscg_agents.models.belief.inputs import (
    INPUT_COUNT,
    OBSERVED_INPUT,
    Normalization,
    Statistics,
    encode_statistics,
    fit_normalization,
)
from rscg_agents.models.belief.layers import Embeddings, MessageLayer, build_mlp
from rscg_agents.models.belief.mixture import Mixture

_COMPONENT_COUNT = 3
_FEATURE_NOISE = 0.25  # in standard deviations; tuned on two halves of the microgrid's training days


class Belief(NamedTuple):
    mixture: Mixture  # after the update on each coalition's own payoffs
    normalization: Normalization
    embeddings: Embeddings


class BeliefNetwork(nn.Module):
    """Predicts a prior for each coalition's mean from all payoffs, and updates it on the coalition's own.

    Args:
        width: the length of each embedding.
        depth: the number of message-passing layers.
        feature_count: the number of features per player. With 0 the network ignores features.
    """

    def __init__(self, width: int = 32, depth: int = 4, feature_count: int = 0) -> None:
        super().__init__()
        self.embed = build_mlp(INPUT_COUNT, 2 * width, width)
        self.initial_nodes = nn.Parameter(0.3 * torch.randn(3, width))
        self.layers = nn.ModuleList(MessageLayer(width) for _ in range(depth))
        self.head = nn.Linear(width, 3 * _COMPONENT_COUNT + 1)
        self.feature_count = feature_count
        self.feature_encoder = FeatureEncoder(feature_count, width) if feature_count else None

    def forward(self, statistics: Statistics, features: Tensor | None, graph: CoalitionGraph) -> Belief:
        """`features` is [n, batch, feature_count]."""
        normalization = fit_normalization(statistics, graph.sizes)
        inputs = encode_statistics(statistics, normalization, graph.sizes, graph.members.shape[1])
        coalitions = self.embed(inputs).float()
        nodes = (graph.node_kinds @ self.initial_nodes).float()[:, None].repeat(1, coalitions.shape[1], 1)
        if self.feature_encoder is not None:
            coalitions = coalitions + self.feature_encoder(features, graph.members)
            nodes = nodes + self.feature_encoder(features, graph.node_members)
        embeddings = Embeddings(coalitions, nodes)
        gate_bias = (4 * inputs[..., OBSERVED_INPUT, None] - 3).contiguous()  # pool mainly what was observed
        for layer in self.layers:
            embeddings = layer(embeddings, gate_bias, graph)
        with torch.autocast(coalitions.device.type, enabled=False):
            outputs = self.head(embeddings.coalitions / 4).permute(2, 0, 1).contiguous()
        logits, means, log_stds, log_noise = outputs.split(_COMPONENT_COUNT)
        variances = (10 * (log_stds / 5).tanh() - 1).exp()
        prior = Mixture(logits.log_softmax(0), means, variances, (14 * (log_noise[0] / 7).tanh() - 1).exp())
        sample_means = (statistics.counts > 0) * normalization.normalize_values(statistics.means, graph.sizes)
        return Belief(prior.condition_on_payoffs(statistics.counts, sample_means), normalization, embeddings)


class FeatureEncoder(nn.Module):
    """Embeds groups of players from their features. Untrained, it returns 0."""

    feature_mean: Tensor
    feature_std: Tensor

    def __init__(self, feature_count: int, width: int) -> None:
        super().__init__()
        self.register_buffer("feature_mean", torch.zeros(feature_count))
        self.register_buffer("feature_std", torch.ones(feature_count))
        self.player, self.group = (
            build_mlp(feature_count, 2 * width, width),
            build_mlp(3 * width, 2 * width, width),
        )
        for parameter in self.group[-1].parameters():
            nn.init.zeros_(parameter)

    def fit_standardization(self, features: Tensor) -> None:
        """Set the mean and the standard deviation of each feature from `features` [..., feature_count].

        An encoder that has been trained keeps those that its weights were fitted with.
        """
        if any(parameter.any() for parameter in self.group[-1].parameters()):
            return
        std, mean = torch.std_mean(features.flatten(0, -2).double(), dim=0, correction=0)
        self.feature_mean.copy_(mean)
        self.feature_std.copy_(std.where(std > 0, mean.abs() + (mean == 0)))

    def add_noise(self, features: Tensor) -> Tensor:
        """Perturb `features` for training, so that they cannot identify a game of a finite dataset."""
        return features + _FEATURE_NOISE * self.feature_std * torch.randn_like(features)

    def forward(self, features: Tensor, members: Tensor) -> Tensor:
        """[groups, batch, width], for `features` [n, batch, feature_count] and `members` [groups, n]."""
        standardized = (features - self.feature_mean) / self.feature_std
        players = self.player(3 * (standardized / 3).asinh())  # compresses outliers
        sizes = members.sum(1).clamp(min=1)[:, None, None]
        totals = propagate_messages(members, players)
        variances = propagate_messages(members, players**2) / sizes - (totals / sizes) ** 2
        embeddings: Tensor = self.group(torch.cat([totals / 2, totals / sizes, (variances + 1e-3).sqrt()], 2))
        return embeddings
