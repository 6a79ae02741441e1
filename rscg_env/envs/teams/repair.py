"""Convert arbitrary labels to feasible teams."""

import numpy as np

from rscg_env.arrays import Ints
from rscg_env.solvers.teams.search import TeamSearch

_UNREQUESTED_PAIR_WEIGHT = -0.1  # negative, so that feasible teams are not merged


def repair_labels(search: TeamSearch, labels: Ints) -> Ints:
    """Return `labels` [n] itself if feasible, or else feasible teams that preserve many of its pairs.

    The search is seeded by `labels`, so the result is deterministic and favours no player.
    """
    if search.is_feasible(labels):
        return labels
    pair_weights = np.where(labels[:, None] == labels, 1.0, _UNREQUESTED_PAIR_WEIGHT) - np.eye(len(labels))
    rng = np.random.default_rng(labels.astype(np.uint32))
    return search.find_best_labels(np.zeros(len(labels)), pair_weights, rng, effort=0.5)


def sample_random_teams(search: TeamSearch, rng: np.random.Generator) -> Ints:
    """Sample uniform labels [n], and repair them as the env does."""
    return repair_labels(search, rng.integers(search.max_teams, size=search.n_players))
