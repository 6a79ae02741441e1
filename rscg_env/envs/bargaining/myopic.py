"""The myopic strategy, which maximizes the payoff of the current state."""

import numpy as np

from rscg_env.arrays import Bools, Floats
from rscg_env.compiled import kernel

TOLERANCE = 1e-6  # relative; it exceeds the rounding of float32 observations and actions


@kernel
def is_offer_acceptable(offer: float, payoff: float) -> bool:
    return offer >= payoff - TOLERANCE * abs(payoff)


@kernel
def write_myopic_proposal(
    values: Floats, allowed: Bools, payoffs: Floats, proposer: int, uniform: float, weights: Floats
) -> None:
    """Write to `weights` [n] the proposer's coalition of largest excess, or zeros if none is positive.

    `values` and `allowed` are [2**n], and `payoffs` [n] are the current ones. Ties go to the smaller
    coalition, and are then broken by `uniform`.

    Shares cannot be negative. So a positive value is split as if negative payoffs were 0, and any other
    value can only be proposed to players whose payoffs are all negative, in proportion to those.
    """
    best_coalition, best_excess, best_size, tie_count = 0, 0.0, 0, 0
    bit = 1 << proposer
    for others in range(len(values) // 2):
        coalition = others + (others & -bit) + bit  # inserts the proposer's bit
        if not allowed[coalition]:
            continue
        value, size, gains, losses, loss_count = values[coalition], 0, 0.0, 0.0, 0
        for player in range(len(payoffs)):
            is_member = coalition >> player & 1
            size += is_member
            gains += is_member * max(payoffs[player], 0.0)
            losses += is_member * min(payoffs[player], 0.0)
            loss_count += is_member * (payoffs[player] < 0)
        excess = value - gains if value > 0 else (value - losses) * (loss_count == size)
        tolerance = TOLERANCE * abs(value)
        if excess <= tolerance or excess < best_excess - tolerance:
            continue
        if excess > best_excess + tolerance or size < best_size or tie_count == 0:
            best_coalition, best_excess, best_size, tie_count = coalition, excess, size, 1
        elif size == best_size:  # reservoir sampling, which rescales `uniform` to use it again
            tie_count += 1
            uniform *= tie_count
            if uniform < 1:
                best_coalition, best_excess = coalition, excess
            else:
                uniform = (uniform - 1) / (tie_count - 1)
    total = 0.0
    for player in range(len(payoffs)):
        weights[player] = 0.0
        if best_coalition >> player & 1:
            share_of_gain = max(payoffs[player], 0.0) + best_excess / best_size
            weights[player] = share_of_gain if values[best_coalition] > 0 else -payoffs[player]
            total += weights[player]
    if total > 0:
        for player in range(len(payoffs)):
            weights[player] /= total


@kernel
def select_myopic_actions(
    values: Floats, allowed: Bools, payoffs: Floats, offers: Floats, is_proposing: Bools, uniforms: Floats
) -> Floats:
    """The actions [batch, n + 1] of player 0, from a batch of each argument."""
    actions = np.zeros((len(payoffs), payoffs.shape[1] + 1))
    for row in range(len(payoffs)):
        if is_proposing[row]:
            write_myopic_proposal(values[row], allowed[row], payoffs[row], 0, uniforms[row], actions[row, 1:])
        else:
            actions[row, 0] = 1.0 if is_offer_acceptable(offers[row, 0], payoffs[row, 0]) else -1.0
    return actions
