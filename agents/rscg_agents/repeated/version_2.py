"""The belief network that checkpoints of format version 2 store. It corrects the analytic posterior.

Its attribute names are the keys of the stored weights. Tables are [2**n, batch].
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rscg_agents.models.belief.graph import CoalitionGraph, build_graph, propagate_messages
from rscg_agents.models.belief.inputs import Statistics, fit_normalization, stack_inputs
from rscg_agents.models.belief.layers import Embeddings, build_mlp
from rscg_agents.models.belief.mixture import Mixture
from rscg_agents.models.belief.network import Belief
from rscg_agents.models.posterior import Posterior
from rscg_agents.repeated.bonus import infer_posterior
from rscg_env.arrays import Floats, Observations
from rscg_env.envs.repeated.observation import join_observation, split_observation
from rscg_env.limits import TooLarge

_MAX_PLAYERS, _INPUT_COUNT, _COMPONENT_COUNT = 12, 19, 2
_MIN_POSTERIOR_LOGIT = -7.0
# The fraction of the remaining rounds that can use a coalition, and the number of payoffs that reveal it.
_USABLE_FRACTION, _TRIAL_COUNT = 0.6, 4


class _Lattice(NamedTuple):
    graph: CoalitionGraph  # of all coalitions, the empty one included
    broadcast: Tensor  # to a coalition: the game's node, plus the sum of its other nodes over its size


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def _get_lattice(n_players: int, device: torch.device) -> _Lattice:
    graph = build_graph(np.arange(1 << n_players), n_players, device)
    return _Lattice(graph, graph.pooling.T / graph.sizes.where(graph.node_kinds[:, 0] == 0, 1))


class Version2Belief(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.embed = build_mlp(_INPUT_COUNT, width, width)
        self.layers = nn.ModuleList(_Layer(width, has_neighbors=index % 2 == 0) for index in range(depth))
        self.head, self.correlation = nn.Linear(width, 3 * _COMPONENT_COUNT + 2), nn.Linear(width, 1)

    @staticmethod
    def validate_player_count(n_players: int) -> None:
        if n_players > _MAX_PLAYERS:
            raise TooLarge(
                f"a belief of checkpoint version 2 takes at most {_MAX_PLAYERS} players, got {n_players}: "
                "train a new policy, or use the agent ppo or bayes"
            )

    def forward(self, statistics: Statistics, features: Tensor | None, graph: CoalitionGraph) -> Belief:
        """The belief about the coalitions of `graph`, as `BeliefNetwork` gives it, for supervision."""
        n_players = graph.members.shape[1]
        coalitions = graph.members.long().cpu().numpy() @ (1 << np.arange(n_players))
        tables = np.zeros((3, statistics.counts.shape[1], 1 << n_players))
        tables[..., coalitions] = torch.stack(statistics).mT.cpu().numpy()
        observations = join_observation(tables[0], tables[1], tables[2], np.ones(tables.shape[1]))
        belief = self._infer_belief(observations, infer_posterior(observations))
        return belief._replace(mixture=Mixture(*(table[..., coalitions, :] for table in belief.mixture)))

    @torch.no_grad()
    def correct_posterior(
        self, observations: Observations, posterior: Posterior, rounds_left: Floats
    ) -> tuple[Posterior, Floats]:
        """`posterior` with the network's means and stds, and the bonus in stds [batch, 2**n]."""
        mixture, normalization, embeddings = self._infer_belief(observations, posterior)
        mean, std = mixture.compute_moments()
        sizes = _get_lattice(len(mean).bit_length() - 1, mean.device).graph.sizes
        excess = _compute_expectile(mixture, torch.tensor(_USABLE_FRACTION * rounds_left).to(mean)) - mean
        means, stds, excesses = (
            table.T.contiguous().cpu().numpy()
            for table in (
                normalization.restore_values(mean, sizes),
                std * sizes * normalization.scale,
                excess / std,
            )
        )
        bonus = stds / np.sqrt(stds**2 + posterior.noise_stds**2 / _TRIAL_COUNT) * excesses.clip(0)
        means[:, 0] = stds[:, 0] = 0
        correlations = self.correlation(embeddings.nodes[0])[:, 0].clamp(0, 1).double().cpu().numpy()
        return posterior._replace(means=means, stds=stds, structure_probability=correlations), bonus

    def _infer_belief(self, observations: Observations, posterior: Posterior) -> Belief:
        device, n_players = self.head.weight.device, posterior.means.shape[1].bit_length() - 1
        lattice = _get_lattice(n_players, device)
        tables = *split_observation(observations)[:3], posterior.means, posterior.stds, posterior.noise_stds
        counts, means, stds, analytic_means, *analytic_stds = torch.tensor(np.stack(tables), device=device).mT
        sizes, is_observed = lattice.graph.sizes, counts > 0
        normalization = center, scale, magnitude, is_undefined = fit_normalization(
            Statistics(counts, means, stds), sizes
        )
        counts, sample_means = counts.float(), is_observed * normalization.normalize_values(means, sizes)
        analytic_means = normalization.normalize_values(analytic_means, sizes)
        analytic_std, noise_std = (
            (table / sizes / scale).clamp(1e-6, 1e6).float() for table in analytic_stds
        )
        inputs = stack_inputs(
            is_observed,
            counts > 1,
            is_observed / counts.clamp(min=1).sqrt(),
            counts.clamp(max=1000).log1p() / 2,
            sample_means.asinh(),
            is_observed * (means.abs() / sizes / magnitude + 0.05).log(),
            (2 * stds / sizes / scale).asinh(),
            analytic_means.asinh(),
            *((table.clamp(max=20) + 0.02).log() + 1 for table in (analytic_std, noise_std)),
            *(2 / sizes - 1, sizes.log() - 1, sizes == 2, sizes / n_players),
            is_observed.sum(0).clamp(min=1).log() / 2 - 1,
            *(center / magnitude - 1, 2 * scale / magnitude - 1, is_undefined),
            torch.tensor(2 * posterior.structure_probability - 1, device=device),
        )
        coalitions = self.embed(inputs)
        embeddings = Embeddings(
            coalitions, coalitions.new_zeros(lattice.broadcast.shape[1], *coalitions.shape[1:])
        )
        for layer in self.layers:
            embeddings = layer(embeddings, 4 * inputs[..., :1] - 3, lattice)
        outputs = self.head(embeddings.coalitions).permute(2, 0, 1).contiguous()
        locations, log_stds, logits, (analytic_logit, log_noise) = outputs.split(_COMPONENT_COUNT)
        noise_variance = noise_std**2 * (4 * (log_noise / 4).tanh()).exp()
        prior = Mixture(
            logits.log_softmax(0), locations, (10 * (log_stds / 5).tanh() - 1).exp(), noise_variance
        )
        learned = prior.condition_on_payoffs(counts, sample_means)
        analytic_logit = _MIN_POSTERIOR_LOGIT + nn.functional.softplus(analytic_logit + 3)
        mixture = Mixture(
            torch.cat([learned.log_weights, analytic_logit[None]]).log_softmax(0),
            torch.cat([learned.means, analytic_means[None]]),
            torch.cat([learned.variances, analytic_std[None] ** 2]),
            noise_variance,
        )
        return Belief(mixture, normalization, embeddings)


def _compute_expectile(mixture: Mixture, odds: Tensor) -> Tensor:
    """Solve x − mean = odds · E[(value − x)⁺] by Newton's method. Longer odds take more iterations."""
    weights, stds = mixture.log_weights.exp(), mixture.variances.sqrt()
    mean, std = mixture.compute_moments()
    point = mean + 0.4 * odds.log1p().clamp(max=5) * std
    for _ in range(5 + int(math.log1p(odds.max().item() / 100))):
        z_scores = ((mixture.means - point) / stds).clamp(min=-9)
        tails, densities = torch.special.ndtr(z_scores), (z_scores**2 / -2).exp() / math.sqrt(2 * math.pi)
        gain = (weights * stds * (z_scores * tails + densities)).sum(0)
        point = point + (mean - point + odds * gain) / (1 + odds * (weights * tails).sum(0))
    return point


class _Layer(nn.Module):
    def __init__(self, width: int, has_neighbors: bool) -> None:
        super().__init__()

        def build_linear() -> nn.Linear:
            return nn.Linear(width, width, bias=False)

        self.gate, self.heard = nn.Linear(width, 1), nn.Linear(width + 1, width)
        self.node_own, self.node_across, self.node_out = build_linear(), build_linear(), build_linear()
        self.kind_shift = nn.Parameter(0.3 * torch.randn(3, 1, width))
        self.kind_gain = nn.Parameter(torch.randn(3, 1, width))
        self.send, self.own, self.out = nn.Linear(width, width), build_linear(), build_linear()
        self.neighbours = nn.ModuleList([build_linear(), build_linear()] if has_neighbors else [])

    def forward(self, embeddings: Embeddings, gate_bias: Tensor, lattice: _Lattice) -> Embeddings:
        (coalitions, nodes), graph = embeddings, lattice.graph
        gates = torch.sigmoid(self.gate(coalitions) + gate_bias)
        mass = propagate_messages(graph.pooling, gates)
        pooled = torch.cat(
            [propagate_messages(graph.pooling, coalitions * gates) / (mass + 0.3), mass.log1p()], 2
        )
        hidden = (
            self.heard(pooled)
            + self.node_own(nodes)
            + propagate_messages(graph.nesting, self.node_across(nodes))
        )
        shift, gain = (
            propagate_messages(graph.node_kinds, table) for table in (self.kind_shift, self.kind_gain)
        )
        nodes = nodes + self.node_out(nn.functional.silu(hidden + shift))
        hidden = self.own(coalitions) + propagate_messages(lattice.broadcast, self.send(nodes) * gain)
        for matrix, linear in zip((graph.from_subsets, graph.from_supersets), self.neighbours, strict=False):
            hidden = hidden + propagate_messages(matrix, linear(coalitions))
        return Embeddings(coalitions + self.out(hidden.relu()), nodes)
