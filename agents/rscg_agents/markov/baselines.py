"""Rule-based agents that allocate a budget of queries along the chain."""

from abc import abstractmethod

import numpy as np

from rscg_agents.base import Agent
from rscg_agents.markov.budget_state import BudgetState, Sizes
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.estimators.allocation import compute_optimal_counts


class BudgetAgent(Agent):
    """Subclasses implement `select_queries`, whose result is clipped to [0, `max_queries`]."""

    def __init__(self, env: AnyEnv, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self.sizes = Sizes(*(get_setting(env, name) for name in Sizes._fields))

    @abstractmethod
    def select_queries(self, budget_state: BudgetState) -> Floats | Ints:
        """Return the queries [batch] to spend at this step."""

    def act(self, observations: Observations) -> Ints:
        queries = self.select_queries(BudgetState.from_observations(observations, self.sizes))
        return np.asarray(queries).clip(0, self.sizes.max_queries).astype(np.int64)


class Random(BudgetAgent):
    """Uniform over 0 to `max_queries`."""

    def select_queries(self, budget_state: BudgetState) -> Floats | Ints:
        return self.rng.integers(self.sizes.max_queries + 1, size=len(budget_state.state))


class EqualPerVisit(BudgetAgent):
    """The same number at every step, to within one (the paper's Theorem 4)."""

    def select_queries(self, budget_state: BudgetState) -> Floats | Ints:
        return np.asarray(np.ceil(budget_state.budget_left / budget_state.remaining_steps))


class FirstVisit(BudgetAgent):
    """A state's whole optimal allocation at its first visit, or as soon after as `max_queries` allows."""

    def select_queries(self, budget_state: BudgetState) -> Floats | Ints:
        return budget_state.get_current(
            np.array(
                [compute_optimal_counts(shares, self.sizes.queries, False) for shares in budget_state.shares]
            )
            - budget_state.counts
        )


class TopUp(BudgetAgent):
    """Spends towards the optimal allocation that the expected visits allow, replanned at each step."""

    def select_queries(self, budget_state: BudgetState) -> Floats | Ints:
        target_count = budget_state.get_current(
            budget_state.compute_target_counts(probabilities=np.ones_like(budget_state.shares))
        )
        share, count = (
            budget_state.get_current(budget_state.shares),
            budget_state.get_current(budget_state.counts),
        )
        deficit = np.minimum(target_count, share * self.sizes.queries) - count
        # The expected surplus of other states is spent gradually, since they may still be visited.
        paced_deficit = (target_count - count) / (1 + budget_state.get_current(budget_state.visits))
        return np.asarray(np.maximum(np.rint(np.maximum(deficit, paced_deficit)), (count == 0) & (share > 0)))
