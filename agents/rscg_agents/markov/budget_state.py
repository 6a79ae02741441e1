"""Observations in units of queries and steps, and the allocation of the remaining budget."""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Bools, Floats, Ints, Observations
from rscg_env.compiled import kernel
from rscg_env.envs.markov.observation import split_budget_observation


class Sizes(NamedTuple):
    """The env's settings that convert an observation's fractions to queries and steps."""

    n_states: int
    queries: int
    max_queries: int
    horizon: int


class BudgetState(NamedTuple):
    """A batch of observations in queries and steps. Arrays are [batch] or [batch, states]."""

    sizes: Sizes
    state: Ints
    shares: Floats  # under anytime, the shares of the slots
    visits: Floats  # expected after this step
    counts: Floats
    budget_left: Floats
    remaining_steps: Floats

    @classmethod
    def from_observations(cls, observations: Observations, sizes: Sizes) -> BudgetState:
        fields = split_budget_observation(observations.astype(np.float64), sizes.n_states)
        shares = fields.shares if fields.open_slots is None else fields.counts + fields.open_slots
        return cls(
            sizes,
            fields.state.argmax(axis=1),
            shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300),
            fields.visits * sizes.horizon,
            np.rint(fields.counts * sizes.queries),
            np.rint(fields.budget_left * sizes.queries),
            np.rint(fields.time_left * sizes.horizon).clip(min=1),
        )

    @property
    def is_current(self) -> Bools:
        """[batch, states]: True at the current state."""
        return np.equal(np.arange(self.sizes.n_states), self.state[:, None])

    def get_current(self, per_state: Floats) -> Floats:
        """[batch]: the current state's entry of `per_state` [batch, states]."""
        return per_state[np.arange(len(self.state)), self.state]

    def compute_target_counts(self, probabilities: Floats) -> Floats:
        """Return the target final counts, given each state's visit probability. Both are [batch, states].

        They minimise Σ p²/n, within what the expected visits allow, and use the budget in expectation.
        """
        visits = (self.visits + self.is_current) / np.maximum(probabilities, 1e-300)
        ceilings = self.counts + self.sizes.max_queries * visits
        return _allocate_budget(self.shares, self.counts, ceilings, probabilities, self.budget_left)


@kernel
def _allocate_budget(
    shares: Floats, floors: Floats, ceilings: Floats, probabilities: Floats, budgets: Floats
) -> Floats:
    """Water-filling: counts proportional to `shares` within their bounds, of expected cost ≤ `budgets`."""
    counts = np.empty_like(shares)
    for row in range(len(shares)):
        low, high = -1.0, 40.0  # the logarithm of the queries per unit of share
        for _ in range(32):
            middle = (low + high) / 2
            rate, cost = np.exp(middle), 0.0
            for state in range(shares.shape[1]):
                floor = floors[row, state]
                counts[row, state] = min(max(rate * shares[row, state], floor), ceilings[row, state])
                cost += probabilities[row, state] * (counts[row, state] - floor)
            low, high = (middle, high) if cost < budgets[row] else (low, middle)
    return counts
