"""The belief's training samples and loss. True means are its targets, and never its inputs."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rscg_agents.models.belief.bonus import compute_gaps
from rscg_agents.models.belief.graph import CoalitionGraph
from rscg_agents.models.belief.inputs import Statistics
from rscg_agents.models.belief.network import Belief
from rscg_agents.models.belief.simulation import GameBatch, Simulator, select_blocks

_MAX_ROUNDS = 1000
_EARLY_ROUNDS = 7  # round t is sampled with probability 1 / (1 + t / 7): early decisions cost the most
_BONUS_SCALE = 0.3  # times ln(rounds left), in standard deviations: near the index bonus, and cheaper
_SMOOTHING_STD = 0.05  # on the normalized scale; finer precision changes no decision
_RANDOM_PLAY_FRACTION = 0.1  # of the episodes, so that the belief also knows other agents' observations

type BeliefModel = Callable[[Statistics, Tensor | None, CoalitionGraph], Belief]


class Samples(NamedTuple):
    """Observations with their games' true means. The second axis is the sample."""

    statistics: Statistics
    true_means: Tensor
    features: Tensor | None

    def select_samples(self, indices: Tensor) -> Self:
        statistics = Statistics(*(table[:, indices] for table in self.statistics))
        game_indices = indices % self.true_means.shape[1]
        features = None if self.features is None else self.features[:, game_indices]
        return type(self)(statistics, self.true_means[:, game_indices], features)


def compute_sampling_probabilities(horizon: int) -> NDArray[np.float64]:
    """The probability that the observation before each round becomes a sample."""
    return 1 / (1 + np.arange(min(horizon, _MAX_ROUNDS)) / _EARLY_ROUNDS)


@torch.no_grad()
def collect_samples(
    model: BeliefModel, games: GameBatch, graph: CoalitionGraph, incidence: Tensor | None, horizon: int
) -> Samples:
    """Play one episode of each game by the model's mean plus a randomly scaled bonus.

    The posterior does not depend on why a coalition was formed, so approximate play biases nothing: the model
    runs in the sampled rounds only, and in between each coalition is updated on its own payoffs.
    """
    simulator, snapshots = Simulator(games), []
    row = games.means[0].float()
    bonus_scales = _BONUS_SCALE * (0.4 * torch.randn_like(row)).exp()
    random_rates = torch.rand_like(row) * (torch.rand_like(row) < _RANDOM_PLAY_FRACTION)
    cumulative = torch.rand(()).item() + np.r_[0, compute_sampling_probabilities(horizon).cumsum()]
    is_sampled = np.diff(np.floor(cumulative)) > 0
    for round_index in range(np.flatnonzero(is_sampled)[-1] + 1):
        statistics = simulator.get_statistics()
        if is_sampled[round_index]:
            snapshots.append(statistics)
            mixture, normalization, _ = model(statistics, games.features, graph)
            mean, std = mixture.compute_moments()
        else:
            previous = snapshots[-1]
            new_counts = statistics.counts - previous.counts
            new_totals = (
                statistics.counts * statistics.means.double() - previous.counts * previous.means.double()
            )
            new_means = normalization.normalize_values(new_totals / new_counts.clamp(min=1), graph.sizes)
            mean, std = mixture.condition_on_payoffs(
                new_counts, new_means * (new_counts > 0)
            ).compute_moments()
        noise = torch.randn_like(mean)
        bonus = math.log(horizon - round_index) * bonus_scales
        scores = graph.sizes * (mean + std * (bonus + 0.1 * noise))
        is_random = torch.rand_like(row) < random_rates + 0.3 * (round_index == 0)
        simulator.play_round(
            select_blocks(scores.where(~is_random, noise * graph.sizes**0.7), graph, incidence)
        )
    statistics = Statistics(*(torch.cat(tables, 1) for tables in zip(*snapshots, strict=True)))
    return Samples(statistics, games.means, games.features)


def compute_loss(model: BeliefModel, samples: Samples, graph: CoalitionGraph) -> Tensor:
    """The weighted negative log density of the true means.

    Each size weighs as the square root of its number of coalitions, and coalitions that may be optimal weigh
    more. The weights depend on the observation alone, so the optimum is still the posterior.
    """
    mixture, normalization, _ = model(samples.statistics, samples.features, graph)
    # Where the observation gives no unit, the target is the game's shape alone.
    magnitudes = (samples.true_means / graph.sizes).abs().mean(0)
    true_means = samples.true_means / magnitudes.where(normalization.is_undefined & (magnitudes > 0), 1.0)
    targets = normalization.normalize_values(true_means, graph.sizes).clamp(-40, 40)
    with torch.no_grad():
        mean, std = mixture.compute_moments()
        same_size = graph.sizes == torch.arange(graph.members.shape[1] + 1, device=mean.device)
        size_counts = (same_size * same_size.sum(0)).sum(1, keepdim=True)
        relevance = 0.4 + (compute_gaps(mean, graph) / (std + _SMOOTHING_STD) / -3).exp()
        weights = relevance * size_counts.rsqrt()
    log_density = mixture.compute_log_density(targets, _SMOOTHING_STD)
    return -((weights * log_density).sum(0) / weights.sum(0)).mean()
