"""The options among which `BargainingPolicy` chooses, each described by the state that it leads to.

Option 0 keeps the current state: it passes or rejects. In the response phase, option 1 accepts. A proposer
has one option for each of its best coalitions and each fraction of the surplus that it may keep. No feature
depends on the order or, in its meaning, on the number of the other players.
"""

from typing import NamedTuple

import numpy as np

from rscg_agents.bargaining.valuation import compute_upper_bounds, decode_blocks
from rscg_env.arrays import Bools, Floats, Ints, Observations
from rscg_env.compiled import kernel
from rscg_env.envs.bargaining.observation import split_bargaining_observation
from rscg_env.games.coalitions import decode_membership, encode_bitmasks, fill_sums, get_coalition_sizes

_KEPT_FRACTIONS = (0.03, 0.15, 0.26, 0.36, 0.5, 0.7, 0.995)  # the last leaves the partners a strict gain
_MAX_COALITIONS = 16  # all of a proposer's coalitions, up to 5 players
_TIE = 1e-5  # excesses closer than this, in units of the largest value, count as equal
OPTION_COUNT = 1 + _MAX_COALITIONS * len(_KEPT_FRACTIONS)
STATE_FEATURE_COUNT, CONTEXT_FEATURE_COUNT = 13, 9


class Options(NamedTuple):
    """The options of a batch of observations, ordered by row and then by index."""

    rows: Ints  # [options]
    indices: Ints  # [options]: below OPTION_COUNT
    features: Observations  # [options, STATE_FEATURE_COUNT]
    shares: Observations  # [options, n]: of the coalition that the option forms
    context: Observations  # [batch, CONTEXT_FEATURE_COUNT]
    is_acting: Bools  # [batch]


class _Position(NamedTuple):
    """One observation, with payoffs in units of the largest absolute upper bound."""

    bounds: Floats  # [2**n]: the upper bounds, on which the other players are assumed to bargain
    values: Floats  # [2**n]
    allowed: Bools  # [2**n]
    sizes: Floats  # [2**n]
    blocks: Ints  # [n]
    shares: Floats  # [n]
    powers: Floats  # [n]: mean marginal contributions
    proposer: int


def list_options(observations: Observations) -> Options:
    """The options of the observer in each of `observations` [batch, width]."""
    batch = split_bargaining_observation(observations)
    n, bounds = batch.shares.shape[1], compute_upper_bounds(batch)
    scales = np.abs(bounds).max(axis=1, keepdims=True)
    scales[scales == 0] = 1.0
    bounds /= scales
    powers = bounds @ (2.0 * decode_membership(n) - 1) / (1 << n - 1)
    is_acting, is_last = batch.is_acting > 0, batch.proposals_left == 0
    context = np.column_stack(
        [
            batch.is_response_phase,
            batch.is_proposer[:, 0],
            batch.is_invited[:, 0],
            is_last,
            2 / (1 + batch.proposals_left),
            batch.time_left,
            2 * powers[:, 0],
            2 * powers[:, 1:].max(axis=1),
            np.full(len(bounds), 2 / n),
        ]
    )
    options = _build_options(
        bounds,
        batch.values / scales,
        batch.allowed > 0,
        get_coalition_sizes(n).copy(),
        decode_blocks(batch),
        batch.shares.astype(np.float64),
        powers,
        batch.is_proposer.argmax(axis=1),
        is_acting & (batch.is_response_phase == 0),
        encode_bitmasks(batch.is_invited > 0),
        batch.proposed_shares.astype(np.float64),
    )
    return Options(*options, context.astype(np.float32), is_acting)


@kernel
def _build_options(
    bounds: Floats,
    values: Floats,
    allowed: Bools,
    sizes: Floats,
    blocks: Ints,
    shares: Floats,
    powers: Floats,
    proposers: Ints,
    is_proposing: Bools,
    proposals: Ints,
    proposed_shares: Floats,
) -> tuple[Ints, Ints, Observations, Observations]:
    """The first four fields of `Options`. All arguments but `sizes` have one row per observation."""
    n, capacity = shares.shape[1], 2 * len(shares) + OPTION_COUNT * is_proposing.sum()
    rows, indices = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    features, all_shares = (
        np.empty((capacity, STATE_FEATURE_COUNT), np.float32),
        np.empty((capacity, n), np.float32),
    )
    coalitions, row_shares = np.zeros(OPTION_COUNT, np.int64), np.zeros((OPTION_COUNT, n))
    scratch, sums, count = np.empty((4, n)), np.empty(len(sizes)), 0
    for row in range(len(shares)):
        position = _Position(
            bounds[row],
            values[row],
            allowed[row],
            sizes,
            blocks[row],
            shares[row],
            powers[row],
            proposers[row],
        )
        option_count = 1 + (proposals[row] > 0)
        coalitions[1] = proposals[row]
        for player in range(n):
            row_shares[1, player] = proposed_shares[row, player]
        if is_proposing[row]:
            option_count = _list_proposals(position, coalitions, row_shares, scratch[0], sums)
        for index in range(option_count):
            rows[count], indices[count] = row, index
            for player in range(n):
                all_shares[count, player] = row_shares[index, player]
            _describe_state(position, coalitions[index], row_shares[index], scratch, sums, features[count])
            count += 1
    return rows[:count], indices[:count], features[:count], all_shares[:count]


@kernel
def _list_proposals(
    position: _Position, coalitions: Ints, shares: Floats, prices: Floats, sums: Floats
) -> int:
    """Write the proposals to `coalitions` and `shares` from index 1 on. Returns the number of options.

    Each partner gets its current payoff, and an equal part of the surplus that the proposer does not keep.
    """
    bounds, sizes, count = position.bounds, position.sizes, 1
    for player in range(len(prices)):
        prices[player] = max(position.shares[player] * bounds[position.blocks[player]], 0.0) * (player > 0)
    fill_sums(prices, sums)
    for _ in range(_MAX_COALITIONS):
        best, best_key = 0, -np.inf
        for coalition in range(1, len(bounds), 2):
            surplus = bounds[coalition] - sums[coalition]
            is_candidate = surplus > _TIE or (coalition == 1 and sums[coalition] == 0)
            if position.allowed[coalition] and is_candidate and surplus - _TIE * sizes[coalition] > best_key:
                best, best_key = coalition, surplus - _TIE * sizes[coalition]
        if best == 0:
            break
        surplus, sums[best] = bounds[best] - sums[best], np.inf
        for fraction in _KEPT_FRACTIONS:
            coalitions[count], shares[count, 0] = (
                best,
                1.0 if best == 1 else fraction * surplus / bounds[best],
            )
            for player in range(1, len(prices)):
                shares[count, player] = 0.0
                if best >> player & 1:
                    offer = prices[player] + (1 - fraction) * surplus / (sizes[best] - 1)
                    shares[count, player] = offer / bounds[best]
            count += 1
            if best == 1:
                break
    return count


@kernel
def _describe_state(
    position: _Position, coalition: int, shares: Floats, scratch: Floats, sums: Floats, features: Observations
) -> None:
    """Write the `features` of the state after `coalition` forms with `shares`; 0 keeps the current state."""
    bounds, values, blocks, n = position.bounds, position.values, position.blocks, len(shares)
    payoffs, min_gain, min_offer, min_premium = scratch[0], np.inf, np.inf, np.inf
    block, share = blocks[0], position.shares[0]
    for player in range(n):
        payoffs[player] = previous = position.shares[player] * bounds[blocks[player]]
        if coalition >> player & 1:
            payoffs[player] = offer = shares[player] * bounds[coalition]
            if player > 0:
                min_gain, min_offer = min(min_gain, offer - previous), min(min_offer, offer)
                min_premium = min(min_premium, offer - position.powers[player])
        elif coalition & blocks[player]:
            payoffs[player] = bounds[1 << player]
    if coalition & 1:
        block, share = coalition, shares[0]
    elif coalition & block:
        block, share = 1, 1.0
    has_partners = coalition > 1
    features[0], features[1] = 3 * share * values[block], 3 * payoffs[0]
    features[2] = 3 * (share * values[block] - position.shares[0] * values[blocks[0]])
    features[3], features[4] = coalition > 0, 2 * position.sizes[block] / n
    features[5] = 3 * min_gain if has_partners else 0.0
    features[6] = 3 * min_offer if has_partners else 0.0
    features[7] = 3 * min_premium if has_partners else 0.0
    _predict_next_proposals(position, block, scratch, sums)
    excesses, next_payoffs, tie_counts = scratch[1], scratch[2], scratch[3]
    mean_payoff, max_excess = 0.0, 0.0
    for player in range(1, n):
        mean_payoff += next_payoffs[player] / tie_counts[player] / (n - 1)
        max_excess = max(max_excess, excesses[player])
    features[8], features[9] = 6 * mean_payoff, 3 * max_excess
    features[10], features[11] = 3 * (payoffs[0] + excesses[0]), 3 * next_payoffs[0] / tie_counts[0]
    features[12] = 3 * next_payoffs[position.proposer] / tie_counts[position.proposer]


@kernel
def _predict_next_proposals(position: _Position, block: int, scratch: Floats, sums: Floats) -> None:
    """For each player as a myopic proposer, find its coalitions of largest excess and smallest size.

    Row 0 of `scratch` [4, n] holds the payoffs. Rows 1 to 3 receive the excess, the sum over those
    coalitions of what the observer, who is in `block`, would then earn, and their number.
    """
    bounds, sizes, n, payoff = position.bounds, position.sizes, scratch.shape[1], scratch[0, 0]
    for player in range(n):
        scratch[1, player], scratch[2, player], scratch[3, player] = 0.0, payoff, 1.0
    fill_sums(scratch[0], sums)
    for coalition in range(1, len(bounds)):
        excess = bounds[coalition] - sums[coalition]
        key = excess - 2 * _TIE * sizes[coalition]
        if key > _TIE and position.allowed[coalition]:
            outcome = bounds[1] if coalition & block else payoff
            outcome = payoff + excess / sizes[coalition] if coalition & 1 else outcome
            for player in range(n):
                if coalition >> player & 1 and key > scratch[1, player] - _TIE:
                    if key > scratch[1, player] + _TIE:
                        scratch[1, player], scratch[2, player], scratch[3, player] = key, 0.0, 0.0
                    scratch[2, player] += outcome
                    scratch[3, player] += 1
