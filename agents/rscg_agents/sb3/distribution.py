"""The distribution over structures whose logit is the sum of its blocks' scores.

Subset dynamic programs normalize it, differentiate it and sample from it, so no structure is listed.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.structures import Structures

_MIN_LOG_RATIO = -20.0  # a log-ratio below float32's precision
_DIFFERENCE_STEP = 1e-4  # of the finite difference behind the entropy's gradient


@kernel
def _fill_log_totals(scores: Floats, partition_counts: Ints, totals: Floats) -> None:
    """Set `totals[S]` to log Σ exp(logit) over the partitions of S.

    S is the full set or any set without the last player. Forbidden coalitions score −∞. A set that has no
    partition, by `Ranking`'s `partition_counts`, is skipped.
    """
    half = len(scores) // 2
    totals[0], top_bit = 0.0, 1
    for step in range(1, half + 1):
        players = step if step < half else len(scores) - 1
        top_bit = 2 * top_bit if players >= 2 * top_bit else top_bit
        if len(partition_counts) and not partition_counts[players]:
            totals[players] = -np.inf
            continue
        other_players = players - top_bit
        max_logit, total, subset = scores[players], 1.0, other_players
        while subset:
            subset = (subset - 1) & other_players
            logit = scores[top_bit + subset] + totals[other_players - subset]
            if logit > max_logit:
                max_logit, total = logit, total * np.exp(max_logit - logit) + 1
            elif logit > max_logit + _MIN_LOG_RATIO:
                total += np.exp(logit - max_logit)
        totals[players] = max_logit + np.log(total)
    if totals[-1] == -np.inf:
        raise ValueError("every allowed structure has a block whose score is −∞")


@kernel
def compute_normalizer(scores: Floats, partition_counts: Ints) -> tuple[Floats, Floats]:
    """The log-normalizer [batch], and the probability that each coalition is a block [batch, 2**n]."""
    size = scores.shape[1]
    log_normalizers, probabilities = np.empty(len(scores)), np.zeros(scores.shape)
    totals, state_probabilities = np.empty(size), np.empty(size)
    for row in range(len(scores)):
        _fill_log_totals(scores[row], partition_counts, totals)
        log_normalizers[row], top_bit = totals[-1], size // 2
        state_probabilities.fill(0.0)
        state_probabilities[-1] = 1.0
        for step in range(size // 2, 0, -1):
            players = step if step < size // 2 else size - 1
            top_bit = top_bit // 2 if players < top_bit else top_bit
            other_players = subset = players - top_bit
            while state_probabilities[players] > 0:
                log_ratio = scores[row, top_bit + subset] + totals[other_players - subset] - totals[players]
                if log_ratio > _MIN_LOG_RATIO:
                    flow = state_probabilities[players] * np.exp(log_ratio)
                    probabilities[row, top_bit + subset] += flow
                    state_probabilities[other_players - subset] += flow
                if not subset:
                    break
                subset = (subset - 1) & other_players
    return log_normalizers, probabilities


@kernel
def _sample_blocks(scores: Floats, partition_counts: Ints, uniforms: Floats) -> Ints:
    """Blocks [batch, n], padded with 0. Each consumes one of `uniforms` [batch, n]."""
    size = scores.shape[1]
    totals, blocks = np.empty(size), np.zeros(uniforms.shape, np.int64)
    for row in range(len(scores)):
        _fill_log_totals(scores[row], partition_counts, totals)
        players, top_bit, count = size - 1, size // 2, 0
        while players:
            while not players & top_bit:
                top_bit //= 2
            other_players = subset = players - top_bit
            remaining = uniforms[row, count]
            while True:
                log_ratio = scores[row, top_bit + subset] + totals[other_players - subset] - totals[players]
                if log_ratio > _MIN_LOG_RATIO:  # so that rounding cannot end on a forbidden block
                    blocks[row, count] = top_bit + subset
                    remaining -= np.exp(log_ratio)
                if remaining < 0 or not subset:
                    break
                subset = (subset - 1) & other_players
            players, count = players - blocks[row, count], count + 1
    return blocks


class _Normalizer(torch.autograd.Function):
    """The log-normalizer and the entropy, each [batch]. `table` is `scores` as the kernels take it."""

    @staticmethod
    def forward(context: Any, scores: Tensor, table: Floats, partition_counts: Ints) -> tuple[Tensor, Tensor]:
        log_normalizers, probabilities = compute_normalizer(table, partition_counts)
        context.table, context.partition_counts, context.probabilities = (
            table,
            partition_counts,
            probabilities,
        )
        entropy = log_normalizers - (probabilities * np.where(probabilities > 0, table, 0.0)).sum(axis=1)
        return torch.from_numpy(log_normalizers).to(scores), torch.from_numpy(entropy).to(scores)

    @staticmethod
    def backward(
        context: Any, normalizer_gradient: Tensor, entropy_gradient: Tensor
    ) -> tuple[Tensor, None, None]:
        gradient = normalizer_gradient[:, None] * torch.from_numpy(context.probabilities).to(
            normalizer_gradient
        )
        if entropy_gradient.any():
            # The entropy's gradient is minus the derivative of the probabilities in the scores' scale.
            difference = (
                compute_normalizer(context.table * (1 + _DIFFERENCE_STEP), context.partition_counts)[1]
                - context.probabilities
            )
            gradient -= entropy_gradient[:, None] * torch.from_numpy(difference / _DIFFERENCE_STEP).to(
                normalizer_gradient
            )
        return gradient, None, None


class StructureDistribution:
    """A distribution over structure indices, in which a structure's logit is the sum of its blocks' scores.

    `log_prob` and `entropy` are differentiable in the scores. Results have the scores' leading shape.

    Args:
        scores: a tensor [..., 2**n], indexed by bitmask. The empty and the forbidden coalitions' are ignored.
        structures: the env's `structures`. By default there are no rules.
    """

    def __init__(self, scores: Tensor, structures: Structures | None = None) -> None:
        size = scores.shape[-1]
        self.structures = structures or Structures(max(size.bit_length() - 1, 1))
        if size != 1 << self.structures.n_players:
            raise ValueError(
                f"scores must have shape [..., 2**n], one per coalition, got {list(scores.shape)}"
            )
        self.scores = scores
        table = scores.detach().cpu().double().numpy().reshape(-1, size)
        self._table = np.ascontiguousarray(np.where(self.structures.allowed, table, -np.inf))
        if not (self._table < np.inf).all():
            raise ValueError("scores must not be NaN or +∞")

    @cached_property
    def _normalizer_and_entropy(self) -> list[Tensor]:
        rows, partition_counts = (
            self.scores.reshape(self._table.shape),
            self.structures.ranking.partition_counts,
        )
        outputs = _Normalizer.apply(rows, self._table, partition_counts)
        return [output.reshape(self.scores.shape[:-1]) for output in outputs]

    def log_prob(self, actions: Tensor) -> Tensor:
        """The log-probability of each index. `actions` broadcasts against the scores' leading shape."""
        batch = self.scores.shape[:-1]
        if actions.shape == (*batch, 1):  # as Stable-Baselines3 stores them
            actions = actions[..., 0]
        actions = actions.expand(np.broadcast_shapes(actions.shape, batch))
        blocks = torch.from_numpy(self.structures.blocks(actions.long().cpu().numpy())).to(self.scores.device)
        scores = self.scores.expand(*actions.shape, -1).gather(-1, blocks)
        return scores.masked_fill(blocks == 0, 0.0).sum(-1) - self._normalizer_and_entropy[0]

    def entropy(self) -> Tensor:
        return self._normalizer_and_entropy[1]

    def sample(self) -> Tensor:
        """Indices drawn with torch's global generator."""
        uniforms = torch.rand(len(self._table), self.structures.n_players, dtype=torch.float64, device="cpu")
        blocks = _sample_blocks(self._table, self.structures.ranking.partition_counts, uniforms.numpy())
        return self._convert_to_actions(self.structures.indices(blocks))

    def mode(self) -> Tensor:
        """The most probable indices."""
        return self._convert_to_actions(self.structures.best(self._table))

    def get_actions(self, deterministic: bool = False) -> Tensor:
        """The interface of Stable-Baselines3's distributions."""
        return self.mode() if deterministic else self.sample()

    def _convert_to_actions(self, indices: Ints) -> Tensor:
        return torch.from_numpy(indices).reshape(self.scores.shape[:-1]).to(self.scores.device)
