"""Simulated episodes on the allowed coalitions, batched in torch. Tables are [coalitions, batch]."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rscg_agents.models.belief.graph import CoalitionGraph
from rscg_agents.models.belief.inputs import Statistics
from rscg_env.games.structures import Structures


class GameBatch(NamedTuple):
    means: Tensor  # in float64
    sample_payoffs: Callable[
        [Tensor], Tensor
    ]  # from a mask of blocks to a table that is valid under the mask
    features: Tensor | None  # [n, batch, feature_count]


class Simulator:
    """Accumulates the statistics that `RSCG-v0` would show."""

    def __init__(self, games: GameBatch) -> None:
        self._sample_payoffs = games.sample_payoffs
        self._counts, self._means, self._sum_of_squares = (torch.zeros_like(games.means) for _ in range(3))

    def get_statistics(self) -> Statistics:
        stds = (self._sum_of_squares.clamp(min=0) / (self._counts - 1).clamp(min=1)).sqrt()
        return Statistics(self._counts.float(), self._means.float(), stds.float())

    def play_round(self, blocks: Tensor) -> None:
        """Form the coalitions in the mask `blocks`."""
        payoffs = self._sample_payoffs(blocks).where(blocks, self._means)
        residuals = payoffs - self._means
        self._counts += blocks
        self._means += residuals / self._counts.clamp(min=1)
        self._sum_of_squares += residuals * (payoffs - self._means)


def list_structures(structures: Structures, coalitions: NDArray[np.int64], device: torch.device) -> Tensor:
    """[structures, coalitions]: 1 where a coalition is a block, so that a product scores every structure."""
    blocks = structures.blocks(np.arange(structures.count))
    columns = torch.tensor(np.searchsorted(np.r_[0, coalitions], blocks), device=device)
    incidence = torch.zeros(len(blocks), 1 + len(coalitions), device=device).scatter_(1, columns, 1.0)
    return incidence[:, 1:].contiguous()


def select_blocks(scores: Tensor, graph: CoalitionGraph, incidence: Tensor | None) -> Tensor:
    """The mask of the best structure in `incidence`; without one, of disjoint blocks taken greedily."""
    if incidence is not None:
        return incidence[(scores.T @ incidence.T).argmax(1)].T > 0
    scores, blocks = scores / graph.sizes, torch.zeros_like(scores, dtype=torch.bool)
    for _ in range(graph.members.shape[1]):
        best, indices = scores.max(0)
        blocks |= torch.zeros_like(blocks).scatter_(0, indices[None], best.isfinite()[None])
        scores = scores.masked_fill(graph.members @ graph.members[indices].T > 0, -torch.inf)
    return blocks
