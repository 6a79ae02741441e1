"""Reduce a game to a well-scaled `Problem` that has all of its improving solutions.

Tolerances are relative to the largest synergy, so one outlier, such as -1e9 to keep two players apart, would
hide all the others. Such pairs become constraints before any tolerance applies.
"""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.solvers.teams.constraints import TeamConstraints
from rscg_env.solvers.teams.enumeration import Problem


class Presolved(NamedTuple):
    problem: Problem
    scale: float  # the unit of `problem.synergies`: the largest remaining magnitude, or 0 if none remains
    max_gain: float  # an upper bound on the improvement over the incumbent, in the game's unit


def presolve_game(constraints: TeamConstraints, synergies: Floats, incumbent: Ints) -> Presolved:
    """Fix each pair that every partition better than the labels `incumbent` [n] treats as it does."""
    same_team = incumbent[:, None] == incumbent
    while True:
        synergies = synergies * constraints.get_variable_pairs()
        flip_gains = np.where(same_team, -synergies, synergies)
        max_gain = float(np.maximum(flip_gains, 0).sum() / 2)
        # No combination of gains repays these pairs' losses. The factor 2 is a margin for rounding.
        is_fixed = flip_gains < -2 * max_gain
        if not is_fixed.any():
            break
        constraints = constraints.fix_pairs(together=is_fixed & same_team, apart=is_fixed & ~same_team)

    scale, n_players = float(np.abs(synergies).max()), len(incumbent)
    synergies = constraints.aggregate_game(np.zeros(n_players), synergies / (scale or 1))[1]
    kinds = _classify_units(constraints, synergies)
    if constraints.min_size == constraints.max_size and len(kinds) == n_players > 2:
        # In teams of one size, an offset on all of a player's pairs adds a constant to every partition.
        # Removing it tightens the bounds.
        totals = synergies.sum(axis=1)
        offsets = (totals - totals.sum() / (2 * n_players - 2)) / (n_players - 2)
        synergies = (synergies - (offsets[:, None] + offsets)) * ~np.eye(n_players, dtype=np.bool_)
    return Presolved(Problem(constraints, synergies, kinds, np.bincount(kinds)), scale, max_gain)


def _classify_units(constraints: TeamConstraints, synergies: Floats) -> Ints:
    """Return a kind [units], shared by the units that are symmetric in both the game and the rules."""
    is_free = (constraints.unit_sizes == 1) & ~constraints.apart.any(axis=1) & (not constraints.has_graph)
    # The rows of two symmetric units differ only in those units' own columns.
    difference_counts = (synergies[:, None] != synergies).sum(axis=2) - 2 * (synergies != 0)
    is_symmetric = (difference_counts == 0) & is_free & is_free[:, None]
    np.fill_diagonal(is_symmetric, True)
    return np.unique(is_symmetric.argmax(axis=1), return_inverse=True)[1]
