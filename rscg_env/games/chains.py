"""Finite Markov chains."""

from collections.abc import Iterable, Sequence

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.compiled import kernel

_ROW_TOLERANCE = 1e-6  # admits rows rounded to float32
_MAX_ROUNDING_ERROR = 0.05  # the largest rounding error accepted in a row's sum


def normalize_transitions(transitions: object, names: Sequence[str]) -> Floats:
    """Return a stochastic matrix [states, states] from rounded probabilities, percentages or counts."""
    matrix, n_states = checks.validate_finite_array("transitions", transitions), len(names)
    if matrix.shape != (n_states, n_states):
        raise ValueError(f"transitions must have shape {(n_states, n_states)}, got {matrix.shape}")
    if matrix.min() < 0:
        raise ValueError(f"transitions must not be negative, got {matrix.min():g}")
    totals = matrix.sum(axis=1)
    if not totals.all():
        raise ValueError(f"the state {names[int(totals.argmin())]!r} has no outgoing transition")
    errors = np.abs(totals - 1)
    if errors.max() > _ROW_TOLERANCE and (matrix % 1).any():
        unit = 100 if totals.min() > 50 else 1
        errors = np.abs(totals / unit - 1) - _bound_rounding_error(matrix / unit)
        if errors.max() > _ROW_TOLERANCE:
            worst = int(errors.argmax())
            raise ValueError(
                f"the probabilities after the state {names[worst]!r} sum to {totals[worst]:.9g}. "
                "They must sum to 1, up to rounding, unless every state has counts"
            )
    matrix /= totals[:, None]
    return matrix


def _bound_rounding_error(probabilities: Floats) -> Floats:
    """Bound each row's distance from a sum of 1, [states], if it is rounded to two to five decimals."""
    tolerance = np.zeros(len(probabilities))
    for decimals in (5, 4, 3, 2):
        is_rounded = (np.abs(probabilities - probabilities.round(decimals)) < 1e-8).all(axis=1)
        tolerance[is_rounded] = np.count_nonzero(probabilities[is_rounded], axis=1) * 0.5 * 10.0**-decimals
    return tolerance.clip(max=_MAX_ROUNDING_ERROR)


def count_transitions(log: Iterable[str], names: Sequence[str]) -> Floats:
    """Count the transitions [states, states] in `log`, a sequence of state names."""
    indices = {name: index for index, name in enumerate(names)}
    visits = [
        indices[state if state in indices else checks.validate_choice("state", state, names)] for state in log
    ]
    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (np.array(visits[:-1], np.int64), np.array(visits[1:], np.int64)), 1)
    return counts


def compute_state_weights(transitions: Floats, discount: float | None, start: int) -> Floats:
    """σ [states]: the Cesàro limit from `start`, or row `start` of (I − βP)⁻¹."""
    if discount is None:
        return _compute_limit_distribution(transitions.copy(), start)
    # Discounting is the average over a chain that jumps back to `start` with probability 1 − β.
    restarting = discount * transitions
    restarting[:, start] += 1 - discount
    return _compute_limit_distribution(restarting, start) / (1 - discount)


@kernel
def _compute_limit_distribution(flow: Floats, start: int) -> Floats:
    """State reduction (Grassmann, Taksar and Heyman), which has no subtraction. Overwrites `flow`.

    Each state with positive outflow is eliminated and its flow redistributed. One root per closed class
    remains, and `arrival` holds its absorption probability.
    """
    n = len(flow)
    is_retained, outflow, arrival = np.ones(n, np.bool_), np.zeros(n), np.zeros(n)
    arrival[start] = 1.0
    for state in range(n):
        exit_flow = flow[state] * is_retained
        exit_flow[state] = 0.0
        outflow[state] = exit_flow.sum()
        if outflow[state] > 0:
            is_retained[state] = False
            exit_flow /= outflow[state]
            arrival += arrival[state] * exit_flow
            for source in range(n):
                if is_retained[source]:
                    through = flow[source, state]
                    for target in range(n):
                        flow[source, target] += through * exit_flow[target]
    shares = np.zeros(n)
    for root in range(n):
        if is_retained[root] and arrival[root] > 0:
            visits = np.zeros(n)
            visits[root] = 1.0
            for state in range(n - 1, -1, -1):
                if not is_retained[state]:
                    inflow = 0.0
                    for source in range(n):
                        inflow += visits[source] * flow[source, state]
                    visits[state] = inflow / outflow[state]
            shares += arrival[root] / visits.sum() * visits
    return shares


@kernel
def sample_next_state(row: Floats, uniform: float) -> int:
    """Invert the distribution `row` [states] at `uniform`, skipping states of probability 0."""
    state = 0
    for candidate in range(len(row)):
        if row[candidate] > 0:
            state = candidate
            uniform -= row[candidate]
            if uniform < 0:
                break
    return state


@kernel
def fill_doublings(doublings: Floats) -> None:
    """Given P in `doublings[0, 0]`, set [j, 0] to P^(2^j) and [j, 1] to P + P² + … + P^(2^j)."""
    levels, _, n, _ = doublings.shape
    for source in range(n):
        for target in range(n):
            doublings[0, 1, source, target] = doublings[0, 0, source, target]
    for level in range(1, levels):
        for source in range(n):
            for target in range(n):
                doublings[level, 0, source, target] = 0.0
                doublings[level, 1, source, target] = doublings[level - 1, 1, source, target]
            for via in range(n):
                probability = doublings[level - 1, 0, source, via]
                for part in range(2):
                    for target in range(n):
                        doublings[level, part, source, target] += (
                            probability * doublings[level - 1, part, via, target]
                        )


@kernel
def compute_expected_visits(doublings: Floats, state: int, steps: int, scratch: Floats) -> None:
    """Set `scratch[0]` to the expected visits in the next `steps` moves; `scratch` is [3, states]."""
    n = scratch.shape[1]
    for target in range(n):
        scratch[0, target] = 0.0
        scratch[1, target] = target == state
    for level in range(len(doublings)):
        if steps >> level & 1:
            for target in range(n):
                scratch[2, target] = scratch[1, target]
                scratch[1, target] = 0.0
            for via in range(n):
                for target in range(n):
                    scratch[0, target] += scratch[2, via] * doublings[level, 1, via, target]
                    scratch[1, target] += scratch[2, via] * doublings[level, 0, via, target]
