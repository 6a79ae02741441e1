"""The exploration bonus: how much is added to each coalition's believed mean before selecting a structure."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rscg_agents.models.belief.graph import CoalitionGraph
from rscg_agents.models.belief.inputs import stack_inputs
from rscg_agents.models.belief.layers import build_mlp
from rscg_agents.models.belief.mixture import Mixture

DECISION_INPUT_COUNT = 14
GAP_INPUT = 0  # the index of the input that grows with a coalition's gap, in standard deviations
# Tuned on shipped families and the validation kinds, at 7 players and 100 rounds.
_USABLE_FRACTION = 0.4  # of the remaining rounds: a coalition is only played with good complements
_TRIAL_COUNT = 4  # payoffs observed before a coalition is kept or dropped
_MAX_TRAINED_ROUNDS = 1000
_ROUNDS_PER_TRIAL = 3  # the MOSS bonus spends at most about a third of the rounds on trials


class Decision(NamedTuple):
    """What a belief says about the next round. Tables are [coalitions, batch]."""

    inputs: Tensor  # [coalitions, batch, DECISION_INPUT_COUNT]
    means: Tensor  # of the coalition's total, in `unit`
    stds: Tensor
    default_bonus: Tensor  # in standard deviations
    unit: Tensor  # [1, batch]: the root mean square of the standard deviations, on the normalized scale


def compute_index_bonus(mixture: Mixture, mean: Tensor, std: Tensor, rounds_left: Tensor) -> Tensor:
    """The loss, in standard deviations, at which one trial just pays for itself over `rounds_left`.

    It is larger for a belief with a long upper tail, and smaller where a few payoffs are mostly noise.
    """
    revealed_fraction = std / (std**2 + mixture.noise_variance / _TRIAL_COUNT).sqrt()
    return revealed_fraction * mixture.compute_expectile(mean, std, _USABLE_FRACTION * rounds_left)


def compute_gaps(means: Tensor, graph: CoalitionGraph) -> Tensor:
    """How far each mean per member lies below the best that its members have in any coalition, on average."""
    best = means.masked_fill(graph.members.T[..., None] == 0, -1e9).amax(1)
    return ((graph.members.T[..., None] * best[:, None]).sum(0) / graph.sizes - means).clamp(min=0)


def describe_decision(
    mixture: Mixture, counts: Tensor, rounds_left: Tensor, graph: CoalitionGraph
) -> Decision:
    """`counts` is [coalitions, batch], and `rounds_left` [batch] excludes the coming round."""
    mean, std = mixture.compute_moments()
    index_bonus, sizes = compute_index_bonus(mixture, mean, std, rounds_left), graph.sizes
    unit = (std * sizes).square().mean(0, keepdim=True).sqrt() + 1e-3
    stds, gaps = std * sizes / unit, compute_gaps(mean, graph) * sizes / unit
    rounds_played = (counts * sizes).sum(0) / graph.members.shape[1]
    inputs = stack_inputs(
        (gaps / (stds + 0.05)).clamp(max=50).asinh() - 1,
        gaps.clamp(max=50).asinh() - 1,
        mean.asinh(),
        (stds + 0.02).log(),
        2 * std**2 / (std**2 + mixture.noise_variance) - 1,
        index_bonus.clamp(max=4) - 1,
        counts == 0,
        counts.clamp(max=_MAX_TRAINED_ROUNDS).log1p() / 2,
        2 / sizes - 1,
        unit.log() / 2,
        torch.full_like(unit, min(len(sizes), 1024)).log() / 2 - 2,
        rounds_left.clamp(max=_MAX_TRAINED_ROUNDS).log1p() / 2 - 2,
        rounds_played.clamp(max=_MAX_TRAINED_ROUNDS).log1p() / 2 - 1,
        2 * rounds_left / (rounds_left + rounds_played + 1) - 1,
    )
    bonus = index_bonus.maximum(
        _compute_moss_bonus(mean, std, mixture.noise_variance, counts, rounds_left) / std
    )
    return Decision(inputs, mean * sizes / unit, stds, bonus, unit)


def _compute_moss_bonus(
    mean: Tensor, std: Tensor, noise_variance: Tensor, counts: Tensor, rounds_left: Tensor
) -> Tensor:
    """A bonus per member from a coalition's count, so that a wrong belief cannot exclude it permanently.

    It is 0 unless the remaining rounds far outnumber the coalitions.
    """
    variance = mean.var(0, correction=0) + std.square().mean(0) + noise_variance
    shortage = (rounds_left / (_ROUNDS_PER_TRIAL * len(counts)) / (counts + 1)).clamp(min=1)
    return (2 * variance * shortage.log() / (counts + 1)).sqrt()


class BonusNetwork(nn.Module):
    """Corrects a coalition's default bonus from its embedding. Untrained, it changes nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.mlp = nn.LayerNorm(width), build_mlp(width + DECISION_INPUT_COUNT, width, 2)
        for parameter in self.mlp[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, embeddings: Tensor, decision: Decision) -> Tensor:
        """The bonus [coalitions, batch] in `decision.unit`, for `embeddings` [coalitions, batch, width]."""
        relative, absolute = self.mlp(torch.cat([self.norm(embeddings) / 2, decision.inputs], 2)).unbind(2)
        bonus: Tensor = decision.stds * (decision.default_bonus + relative) + 0.3 * absolute
        return bonus
