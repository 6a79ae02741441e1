"""Lower bounds on the ε of every structure, from the dual solution of one.

With dual weights λ and prices aᵢ = Σ_{C∋i} λ_C, any structure has ε ≥ λ·targets − Σ_B gain(B), where
gain(B) is the maximum of a·z inside B. The bound is a sum over blocks, so a subset DP gives its minimum over
all completions of a partial structure.
"""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.best import fill_max_welfare
from rscg_env.solvers.programs import Program

POOL_SIZE = 128


class Cuts(NamedTuple):
    gains: Floats  # [POOL, 2**n]
    max_gains: Floats  # [POOL, 2**(n−1)]: the highest total gain of a partition of each set
    bounds: Floats  # [1 + n, POOL]: λ·targets less the gains of the first d blocks on the search path
    coalitions: Ints  # [1 + n], scratch: the coalitions of the next cut
    weights: Floats  # [1 + n], scratch: their dual weights
    prices: Floats  # [n], scratch
    max_prices: Floats  # [2**n], scratch: the highest price among each block's members


@kernel
def allocate_cuts(n_players: int) -> Cuts:
    size = 1 << n_players
    gains, max_gains = np.empty((POOL_SIZE, size)), np.empty((POOL_SIZE, size // 2))
    bounds = np.empty((n_players + 1, POOL_SIZE))
    coalitions, weights = np.empty(n_players + 1, np.int64), np.empty(n_players + 1)
    return Cuts(gains, max_gains, bounds, coalitions, weights, np.empty(n_players), np.empty(size))


@kernel
def set_cut(cuts: Cuts, slot: int, program: Program, n_terms: int, path: Ints) -> None:
    """Store in `slot` the cut of the first `n_terms` of `cuts.weights`, and its bounds along `path`."""
    prices, max_prices, gains, bounds = cuts.prices, cuts.max_prices, cuts.gains[slot], cuts.bounds
    coalitions, weights = cuts.coalitions, cuts.weights
    targets, budgets, floors = program.targets, program.budgets, program.floors
    for player in range(len(prices)):
        prices[player] = 0.0
    bounds[0, slot] = 0.0
    for index in range(n_terms):
        if coalitions[index] and weights[index] > 0:
            bounds[0, slot] += weights[index] * targets[coalitions[index]]
            for player in range(len(prices)):
                prices[player] += weights[index] * (coalitions[index] >> player & 1)
    max_prices[0] = 0.0
    for player in range(len(prices)):
        half, price = 1 << player, prices[player]
        for block in range(half):
            max_prices[np.uint64(half + block)] = max(max_prices[block], price)
    # The member with the highest price takes the whole budget, except for the others' floors.
    for block in range(len(gains)):
        gains[block] = max_prices[block] * budgets[block] if budgets[block] > -np.inf else -np.inf
    for player in range(len(prices)):
        price = prices[player]
        for block in range(len(gains)):
            gains[block] -= (max_prices[block] - price) * floors[player, block]
    fill_max_welfare(gains, cuts.max_gains[slot])
    for depth in range(len(path)):
        bounds[depth + 1, slot] = bounds[depth, slot] - gains[path[depth]]
