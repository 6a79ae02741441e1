"""Stable payoffs as a certificate: a partition into blocks that they pay exactly is at least as stable."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rscg_env.arrays import Floats
from rscg_env.compiled import kernel
from rscg_env.solvers.programs import Program

UNKNOWN, CERTIFIED, UNCERTIFIED = range(3)
_UNIT_ROUNDOFF = 2.0**-53  # the relative rounding error of float64


class Certificate(NamedTuple):
    payoffs: Floats  # [n]
    block_states: NDArray[np.int8]  # [2**n]: the result of `verify_block` for each block


@kernel
def allocate_certificate(n_players: int) -> Certificate:
    return Certificate(np.empty(n_players), np.empty(1 << n_players, np.int8))


@kernel
def replace_certificate(certificate: Certificate, point: Floats) -> None:
    """Store the payoffs of `point` [1 + n], and reset `block_states`."""
    for player in range(len(certificate.payoffs)):
        certificate.payoffs[player] = point[1 + player]
    for block in range(len(certificate.block_states)):
        certificate.block_states[block] = UNKNOWN


@kernel
def verify_block(certificate: Certificate, program: Program, block: int, tolerance: float) -> None:
    """Record whether the payoffs sum to the budget of `block` and meet its floors."""
    payoffs, floors = certificate.payoffs, program.floors
    residual, slack, margin, meets_floors = program.budgets[block], tolerance / len(payoffs), 0.0, True
    for player in range(len(payoffs)):
        if block >> player & 1:
            residual -= payoffs[player]
            margin += slack - _UNIT_ROUNDOFF * abs(payoffs[player])  # huge payoffs that cancel prove nothing
            meets_floors &= payoffs[player] >= floors[player, block] - slack
    certificate.block_states[block] = CERTIFIED if meets_floors and abs(residual) <= margin else UNCERTIFIED
