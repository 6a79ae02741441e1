"""Helpers that the tests of the team solvers share."""

import numpy as np

import rscg_env as rs


def sample_game(n, rng, kind="gaussian"):
    if kind == "factions":
        faction = rng.integers(3, size=n)
        synergies = np.where(faction[:, None] == faction, 0.5, -0.5)
    elif kind == "ties":
        synergies = rng.integers(-1, 2, (n, n))
    else:
        synergies = rng.normal(rng.choice([-0.4, 0, 0.4]), 0.5, (n, n))
    return rs.PairGame(rng.uniform(0.5, 1.5, n), np.triu(synergies, 1))


def convert_to_bitmasks(labels):
    return [sum(1 << int(p) for p in np.flatnonzero(labels == team)) for team in set(labels.tolist()) - {-1}]
