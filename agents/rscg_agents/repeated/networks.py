"""The networks of a `CoalitionPolicy`. They need no Stable-Baselines3, which is slow to import."""

from typing import TypedDict

import numpy as np
import torch
from torch import nn

from rscg_agents.models.belief.network import BeliefNetwork
from rscg_agents.repeated.posterior_scoring import PosteriorScorer
from rscg_agents.repeated.scoring import BeliefScorer, Scores, list_coalitions
from rscg_agents.repeated.version_2 import Version2Belief
from rscg_env import checks
from rscg_env.arrays import Observations
from rscg_env.games.structures import Structures

BELIEF_VERSION = 3
# Per forward pass. The smaller one keeps a belief network's embeddings in the processor's cache.
_CHUNK_COALITIONS, _CPU_CHUNK_COALITIONS = 2**17, 2**11

type Scorer = BeliefScorer | PosteriorScorer
type Belief = BeliefNetwork | Version2Belief | None


class BeliefSize(TypedDict, total=False):
    width: int
    depth: int


def build_networks(
    hidden: int = 24, belief: BeliefSize | None = None, belief_version: int = 2, feature_count: int = 0
) -> tuple[Scorer, Belief]:
    """The scorer and the belief for `CoalitionPolicy`'s keyword arguments."""
    if belief is None:
        return PosteriorScorer(hidden).float(), None
    for name in belief:
        checks.validate_choice("key of belief", name, ("width", "depth"))
    width = checks.validate_integer("width", belief.get("width", 32), 4, 256)
    depth = checks.validate_integer("depth", belief.get("depth", 4), 1, 16)
    if checks.validate_integer("belief_version", belief_version, 2, BELIEF_VERSION) == 2:
        return PosteriorScorer(hidden).float(), Version2Belief(width, depth).float()
    return BeliefScorer(width).float(), BeliefNetwork(width, depth, feature_count).float()


def validate_setting(belief: Belief, structures: Structures, feature_count: int) -> None:
    """Refuse an env with `feature_count` observed features that `belief` cannot read."""
    if isinstance(belief, Version2Belief):
        belief.validate_player_count(structures.n_players)
    elif belief is not None:
        list_coalitions(structures)
        if belief.feature_count not in (0, feature_count):
            raise ValueError(
                f"the policy reads {belief.feature_count} features per player, but the env's observation has "
                f"{feature_count}: use the game that it was trained on, with observe_features=True"
            )


def score_coalitions(
    scorer: nn.Module,
    belief: Belief,
    observations: Observations,
    features: Observations | None,
    structures: Structures,
) -> Scores:
    """Call `scorer` on `observations` [batch, width] and `features` [batch, n, d], a chunk at a time."""
    is_cache_bound = belief is not None and not belief.head.weight.is_cuda
    step = max((_CPU_CHUNK_COALITIONS if is_cache_bound else _CHUNK_COALITIONS) >> structures.n_players, 1)
    chunks: list[Scores] = [
        scorer(belief, observations[rows], None if features is None else features[rows], structures)
        for rows in (slice(start, start + step) for start in range(0, len(observations), step))
    ]
    if len(chunks) == 1:
        return chunks[0]
    scores, stds, means, values = zip(*chunks, strict=True)
    return Scores(torch.cat(scores), np.concatenate(stds), np.concatenate(means), torch.cat(values))
