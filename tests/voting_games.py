"""Random voting games and blocs."""

import numpy as np

import rscg_env as rs


def sample_voting_game(rng, n):
    """A game, and its table from the definition."""
    n_rules = rng.choice([1, 1, 2, 3])
    rows = rng.integers(0, rng.choice([2, 4, 14 // n_rules]), (n_rules, n)) * rng.integers(1, 3)
    rows[:, 0] += 1
    if rng.random() < 0.3:
        rows[-1] = 1
    quotas, vetoes = rng.integers(1, rows.sum(axis=1) + 1), np.flatnonzero(rng.random(n) < 0.08)
    blockers = int(rng.integers(1, n + 1)) if rng.random() < 0.2 else 1
    membership = np.arange(1 << n)[:, None] >> np.arange(n) & 1
    meets_quotas = (membership @ rows.T >= quotas).all(axis=1) | (n - membership.sum(axis=1) < blockers)
    table = 1.0 * (meets_quotas & membership[:, vetoes].all(axis=1))
    return rs.VotingGame(rows, quotas, vetoes=vetoes, blockers=blockers), table


def sample_blocs(rng, n):
    labels = rng.integers(0, rng.integers(1, n + 1), n)
    return [np.flatnonzero(labels == label).tolist() for label in set(labels)]
