"""The layout of an observation. Every entry is a fraction, in [0, 1]. Only this module knows the offsets."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces

from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.compiled import kernel


class Sliceable(Protocol):
    """A NumPy array or a torch tensor."""

    def __getitem__(self, key: Any, /) -> Any: ...


class BudgetObservation[Array](NamedTuple):
    """Views of an observation, each [..., states] or [...]. The last three are None except under anytime."""

    state: Array  # one-hot
    shares: Array  # each state's fraction of the value's range; they sum to 1
    visits: Array  # expected after this step, over the horizon
    counts: Array  # over the budget
    budget_left: Array
    time_left: Array  # this step included
    open_slots: Array | None  # over the budget
    lower: Array | None  # relative to the value's range before any sample
    upper: Array | None


def make_observation_space(n_states: int, anytime: bool) -> spaces.Box:
    return spaces.Box(0.0, 1.0, (4 * n_states + 2 + anytime * (n_states + 2),), np.float32)


def split_budget_observation[Array: Sliceable](observation: Array, n_states: int) -> BudgetObservation[Array]:
    """Return named views of an observation of `MarkovShapley-v0`, or of a batch, as an array or a tensor."""
    state, shares, visits, counts = (observation[..., k * n_states : (k + 1) * n_states] for k in range(4))
    tail = observation[..., 4 * n_states :]
    anytime_fields = (
        (tail[..., 2:-2], tail[..., -2], tail[..., -1]) if tail.shape[-1] > 2 else (None, None, None)
    )
    return BudgetObservation(state, shares, visits, counts, tail[..., 0], tail[..., 1], *anytime_fields)


@kernel
def write_observation(
    observation: Observations,
    current_state: int,
    shares: Floats,
    visits: Floats,
    counts: Ints,
    queries: int,
    remaining_steps: int,
    horizon: int,
) -> None:
    """Write the fields common to all intervals, from arrays [states] in units of steps and queries."""
    n_states = len(shares)
    for state in range(n_states):
        observation[state] = state == current_state
        observation[n_states + state] = shares[state]
        observation[2 * n_states + state] = visits[state] / horizon
        observation[3 * n_states + state] = counts[state] / queries
    observation[4 * n_states] = 1 - counts.sum() / queries
    observation[4 * n_states + 1] = remaining_steps / horizon
