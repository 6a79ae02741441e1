"""The belief network's inputs. They have no unit, so a game in millions looks like one in cents."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

INPUT_COUNT = 22
OBSERVED_INPUT = 0  # the index of the input that is 1 where a coalition has been formed
_FLOAT32_RESOLUTION = 1e-7


class Statistics(NamedTuple):
    """The payoffs so far, each [coalitions, batch]."""

    counts: Tensor
    means: Tensor
    stds: Tensor


class Normalization(NamedTuple):
    """Maps a coalition's value to (value / size − center) / scale. Fields are [batch], in float64."""

    center: Tensor
    scale: Tensor
    magnitude: Tensor  # the mean absolute payoff per member
    is_undefined: Tensor  # every payoff so far was 0, so there is no unit

    def normalize_values(self, values: Tensor, sizes: Tensor) -> Tensor:
        return ((values.double() / sizes - self.center) / self.scale).clamp(-1e6, 1e6).float()

    def restore_values(self, values: Tensor, sizes: Tensor) -> Tensor:
        return (values.double() * self.scale + self.center) * sizes


def fit_normalization(statistics: Statistics, sizes: Tensor) -> Normalization:
    """The scale is half the mean absolute payoff per member, or less where payoffs are nearly equal."""
    is_observed = (statistics.counts > 0).double()
    weights = is_observed / is_observed.sum(0).clamp(min=1)
    payoffs, stds = statistics.means.double() / sizes, statistics.stds.double() / sizes
    center, magnitude = (weights * payoffs).sum(0), (weights * payoffs.abs()).sum(0)
    is_undefined = magnitude == 0
    magnitude = magnitude + is_undefined
    total_std = (weights * ((payoffs - center) ** 2 + stds**2)).sum(0).sqrt()
    has_variance = total_std > _FLOAT32_RESOLUTION * magnitude
    scale = torch.minimum(magnitude / 2, 5 * total_std).where(has_variance, magnitude / 2)
    return Normalization(center, scale, magnitude, is_undefined)


def stack_inputs(*columns: Tensor) -> Tensor:
    """Broadcast `columns` to [coalitions, batch], and stack them on a last axis in float32."""
    return torch.stack(torch.broadcast_tensors(*(column.float() for column in columns))).permute(1, 2, 0)


def encode_statistics(
    statistics: Statistics, normalization: Normalization, sizes: Tensor, n_players: int
) -> Tensor:
    """The inputs [coalitions, batch, INPUT_COUNT]. Constants bring each to a range of about ±2."""
    counts = statistics.counts
    is_observed, is_repeated = counts > 0, counts > 1
    center, scale, magnitude, is_undefined = normalization
    payoffs = is_observed * normalization.normalize_values(statistics.means, sizes)
    ratios, relative_stds = ((table / magnitude).float() / sizes for table in statistics[1:])
    return stack_inputs(
        is_observed,
        is_repeated,
        is_observed * counts.clamp(min=1).rsqrt(),
        counts.clamp(max=1000).log1p() / 2,
        payoffs.asinh(),
        payoffs.clamp(-6, 6) / 2,
        (payoffs * sizes).clamp(-24, 24) / 6,
        is_observed * (ratios.abs() + 0.05).log(),
        (ratios * sizes).clamp(-16, 16) / 4,
        (2 * relative_stds * (magnitude / scale).float()).asinh(),
        is_repeated * (relative_stds / (ratios.abs() + 0.01) + 0.02).log().clamp(max=3) / 2,
        is_repeated & (statistics.stds == 0),
        is_observed & (statistics.means == 0),
        2 / sizes - 1,
        sizes.log() - 1,
        sizes == 2,
        sizes == n_players,
        torch.full_like(sizes, math.log(n_players / 7)),
        is_observed.sum(0).clamp(1, 400).log() / 2 - 1,
        center / magnitude - 1,
        (2 * scale / magnitude).log().clamp(min=-4) / 2,
        is_undefined,
    )
