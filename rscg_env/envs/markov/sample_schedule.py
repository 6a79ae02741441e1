"""The anytime interval under a policy that chooses where to sample and observes the interval.

The states of slots 1, 2, … are drawn from the shares in advance, and a query fills its state's first open
slot. Only the contiguous prefix of filled slots is used, so its samples are i.i.d. under any policy: the
policy only chooses the stopping time.
"""

import numpy as np

from rscg_env.arrays import Ints
from rscg_env.estimators.anytime import RunningInterval
from rscg_env.estimators.sampling import Sampler


class SampleSchedule:
    """`open_slots` [states] counts the unfilled slots, and `running.bounds` is the interval for μ."""

    def __init__(self, sampler: Sampler, player: int, queries: int, alpha: float) -> None:
        shares = sampler.target.shares[:, player]
        states = sampler.rng.choice(len(shares), queries, p=shares) if shares.any() else np.zeros(0, np.int64)
        self._samples = sampler.sample_sequence(states, np.array([player]))[0]
        self._totals = self.open_slots = np.bincount(states, minlength=len(shares))
        self._by_state, self._ends = np.append(states.argsort(kind="stable"), 0), self._totals.cumsum()
        self.running = RunningInterval(1, queries, alpha)

    def fill_slots(self, counts: Ints) -> None:
        """Update the interval, given the queries spent in each state, `counts` [states]."""
        self.open_slots = np.maximum(self._totals - counts, 0)
        first_open: Ints = self._by_state[self._ends - self.open_slots]
        filled = first_open.min(where=self.open_slots > 0, initial=self._samples.shape[1])
        if filled > self.running.count:
            self.running.add_samples(self._samples[:, self.running.count : filled])
            self.running.update_bounds()
