"""The message-passing layer. No weight depends on the number of players or on their order."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rscg_agents.models.belief.graph import CoalitionGraph, propagate_messages

_PRIOR_MASS = 0.3  # shrinks a weighted mean over few coalitions toward 0


class Embeddings(NamedTuple):
    coalitions: Tensor  # [coalitions, batch, width]
    nodes: Tensor  # [nodes, batch, width]


def build_mlp(input_width: int, hidden_width: int, output_width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_width, hidden_width), nn.SiLU(), nn.Linear(hidden_width, output_width)
    )


class MessageLayer(nn.Module):
    """Pools coalitions into nodes, updates the nodes, and sends them back to the coalitions.

    A coalition also receives from those that differ by one member, and from those with similar embeddings.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head_count, channel_count = math.gcd(width, 8), width // 4
        self.coalition_split = [width, self.head_count, *[channel_count] * 3]
        self.node_split = [width, width, channel_count]
        self.coalition_norm, self.node_norm, self.send_norm, self.mlp_norm = (
            nn.LayerNorm(width) for _ in range(4)
        )
        self.coalition_input = nn.Linear(width, sum(self.coalition_split))
        self.kind_shift = nn.Parameter(0.3 * torch.randn(3, width))
        self.pair_input = nn.Linear(width, 2 * channel_count)
        self.node_mlp = build_mlp(3 * width + 2 * channel_count + self.head_count, 2 * width, width)
        self.send = nn.Linear(width, sum(self.node_split))
        self.kind_gain = nn.Parameter(torch.randn(3, sum(self.node_split)))
        self.receive = nn.Linear(5 * channel_count, width, bias=False)
        self.mlp_input, self.mlp_output = (
            nn.Linear(width, 3 * width // 2 * 2),
            nn.Linear(3 * width // 2, width),
        )

    def forward(self, embeddings: Embeddings, gate_bias: Tensor, graph: CoalitionGraph) -> Embeddings:
        """`gate_bias` [coalitions, batch, 1] is added to the logit of each coalition's pooling weight."""
        coalitions, nodes = embeddings
        values, gates, cluster_logits, to_supersets, to_subsets = self.coalition_input(
            self.coalition_norm(coalitions)
        ).split(self.coalition_split, 2)
        gates = torch.sigmoid(gates + gate_bias).to(values.dtype)
        gated = values.unflatten(2, (-1, self.head_count)) * gates[:, :, None]
        mass = propagate_messages(graph.pooling, gates)
        pooled = propagate_messages(graph.pooling, gated) / (mass[:, :, None] + _PRIOR_MASS)
        nodes = nodes + self._compute_node_update(nodes, pooled.flatten(2), mass.log1p(), graph)

        sent = self.send(self.send_norm(nodes)) * (graph.node_kinds @ self.kind_gain)[:, None]
        to_mean, to_sum, to_maximum = sent.split(self.node_split, 2)
        player_logits = to_maximum[1 : graph.members.shape[1] + 1].clamp(-8, 8)
        messages = (
            propagate_messages(graph.from_subsets, to_supersets),
            propagate_messages(graph.from_supersets, to_subsets),
            propagate_messages(graph.members, (4 * player_logits).exp()).log() / 4,  # a soft maximum
            _average_clusters(values[..., : 2 * cluster_logits.shape[2]], cluster_logits, gates[..., :1]),
        )
        coalitions = (
            coalitions
            + propagate_messages(graph.broadcast, torch.cat([to_mean, to_sum]) / 2)
            + self.receive(torch.cat([message.to(values.dtype) for message in messages], 2))
        )
        hidden, hidden_gates = self.mlp_input(self.mlp_norm(coalitions)).chunk(2, 2)
        return Embeddings(coalitions + self.mlp_output(hidden * nn.functional.silu(hidden_gates)), nodes)

    def _compute_node_update(
        self, nodes: Tensor, pooled: Tensor, log_mass: Tensor, graph: CoalitionGraph
    ) -> Tensor:
        """A pair {i, j} also reads the products of the nodes {i}, {j} and of {i, k}, {j, k} over k."""
        n_players = graph.members.shape[1]
        state = self.node_norm(nodes) + (graph.node_kinds @ self.kind_shift)[:, None]
        edges, endpoints = self.pair_input(state).chunk(2, 2)
        edges = propagate_messages(graph.to_square, edges).unflatten(0, (n_players, n_players))
        players = endpoints[1 : n_players + 1]
        products = torch.cat([(edges[:, None] * edges).mean(2), players[:, None] * players], 3)
        parts = (
            state,
            pooled,
            log_mass,
            propagate_messages(graph.nesting, state),
            propagate_messages(graph.from_square, products.flatten(0, 1)),
        )
        update: Tensor = self.node_mlp(torch.cat([part.to(edges.dtype) for part in parts], 2))
        return update


def _average_clusters(values: Tensor, logits: Tensor, gates: Tensor) -> Tensor:
    """Assign coalitions softly to clusters, and return to each the gated mean of its clusters' `values`."""
    # [batch, clusters, coalitions]: a softmax over a short last axis is several times slower.
    assignments = (2 * logits).permute(1, 2, 0).softmax(1)
    weights = assignments * gates.permute(1, 2, 0).contiguous()
    means = weights @ values.transpose(0, 1) / (weights.sum(2, keepdim=True) + _PRIOR_MASS)
    return (assignments.mT @ means).transpose(0, 1)
