"""What a coalition and a share of it are worth to a player who sees only an observation."""

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.envs.bargaining.observation import BargainingObservation
from rscg_env.games.coalitions import encode_bitmasks, get_coalition_sizes

# In stds. Tuned for the welfare of optimistic players on `roles`, `factions` and `ndcs` with 5 and 7 players.
_BONUS = 0.4


def compute_upper_bounds(batch: BargainingObservation, bonus_scale: float = 1.0) -> Floats:
    """Each coalition's value plus a bonus that shrinks with its count and the time left, [batch, 2**n].

    The prior std is the coalition's size times the mean absolute value per member of the observed ones.
    There is no bonus under complete information.
    """
    values, counts = batch.values.astype(np.float64), batch.counts.astype(np.float64)
    sizes, is_observed = get_coalition_sizes(batch.shares.shape[1]), counts > 0
    total = (is_observed * np.abs(values) / np.maximum(sizes, 1)).sum(axis=1, keepdims=True)
    unit = np.where(total > 0, total / np.maximum(is_observed.sum(axis=1, keepdims=True), 1), 1.0)
    sum_of_squares = np.maximum(counts - 1, 0) * np.square(batch.stds, dtype=np.float64)
    stds = np.sqrt((unit * sizes) ** 2 + sum_of_squares) / (counts + 1)
    factors = _BONUS * bonus_scale * np.sqrt(batch.time_left) * (1 - batch.complete_information)
    return np.asarray(values + factors[:, None] * stds * batch.allowed)


def decode_blocks(batch: BargainingObservation) -> Ints:
    """Each player's coalition as a bitmask, [batch, n]."""
    return encode_bitmasks(batch.partners > 0)


def compute_payoffs(batch: BargainingObservation, values: Floats) -> tuple[Floats, Floats]:
    """Each player's current payoff and its offer in the open proposal, [batch, n], under `values`."""
    proposals = encode_bitmasks(batch.is_invited > 0)[:, None]
    return (
        batch.shares * np.take_along_axis(values, decode_blocks(batch), axis=1),
        batch.proposed_shares * np.take_along_axis(values, proposals, axis=1),
    )
