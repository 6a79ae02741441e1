"""Hand-written players. All but `Random` compare offers with their current payoff only."""

import numpy as np

from rscg_agents.bargaining.valuation import compute_payoffs, compute_upper_bounds
from rscg_agents.base import Agent
from rscg_env import checks
from rscg_env.arrays import Floats, Observations
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.bargaining.game_source import compute_superadditive_cover
from rscg_env.envs.bargaining.myopic import TOLERANCE, select_myopic_actions
from rscg_env.envs.bargaining.observation import BargainingObservation, split_bargaining_observation
from rscg_env.games.coalitions import decode_membership
from rscg_env.solvers.programs import DELTA, UCB, Criterion, build_program
from rscg_env.solvers.shapley import shapley


class Random(Agent):
    """Accepts with probability ½, and proposes a uniformly drawn allowed coalition with uniform shares."""

    def __init__(self, env: AnyEnv, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self._membership = decode_membership(get_setting(env, "n_players"))

    def act(self, observations: Observations) -> Floats:
        """Zeros for the players whose action does not count."""
        is_acting = split_bargaining_observation(observations).is_acting > 0
        actions = np.zeros((len(observations), self._membership.shape[1] + 1))
        if is_acting.any():
            actions[is_acting] = self.select_actions(split_bargaining_observation(observations[is_acting]))
        return actions

    def select_actions(self, batch: BargainingObservation) -> Floats:
        is_candidate = (batch.allowed > 0) & self._membership[:, 0]
        coalitions = np.where(is_candidate, self.rng.random(is_candidate.shape), -1).argmax(axis=1)
        weights = self._membership[coalitions] * self.rng.standard_exponential(batch.shares.shape)
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.column_stack([self.rng.uniform(-1, 1, len(shares)), shares])


class Myopic(Random):
    """The env's default opponent. It bargains on the observed values, as the paper's greedy strategy does.

    It proposes the coalition of largest excess, splits the excess equally, and accepts any offer that pays
    at least as much as now.
    """

    def estimate_values(self, batch: BargainingObservation) -> Floats:
        """The values [batch, 2**n] to bargain on."""
        return batch.values.astype(np.float64)

    def select_actions(self, batch: BargainingObservation) -> Floats:
        values = self.estimate_values(batch)
        payoffs, offers = compute_payoffs(batch, values)
        is_proposing, uniforms = batch.is_response_phase == 0, self.rng.random(len(values))
        return select_myopic_actions(values, batch.allowed > 0, payoffs, offers, is_proposing, uniforms)


class Optimistic(Myopic):
    """Myopic on upper confidence bounds. `bonus_scale` multiplies their distance from the estimates."""

    def __init__(self, env: AnyEnv, seed: int | None = None, bonus_scale: float = 1.0) -> None:
        super().__init__(env, seed)
        self.bonus_scale = checks.validate_real("bonus_scale", bonus_scale, 0)

    def estimate_values(self, batch: BargainingObservation) -> Floats:
        return compute_upper_bounds(batch, self.bonus_scale)


class Shapley(Optimistic):
    """Proposes shares in proportion to the Shapley values of its upper bounds' superadditive cover.

    It selects the coalition that pays it most among those that pay no member less than now. It responds as
    `Optimistic` does.
    """

    def select_actions(self, batch: BargainingObservation) -> Floats:
        actions, values = super().select_actions(batch), self.estimate_values(batch)
        payoffs = compute_payoffs(batch, values)[0]
        for row in np.flatnonzero(batch.is_response_phase == 0):
            allowed = batch.allowed[row] > 0
            magnitudes = np.abs(shapley(compute_superadditive_cover(values[row], allowed)))
            weights = self._membership * magnitudes
            totals = weights.sum(axis=1, keepdims=True)
            shares = weights / np.where(totals > 0, totals, 1)
            gains = shares * values[row, :, None] - payoffs[row]
            tolerances = TOLERANCE * np.abs(payoffs[row])
            is_acceptable = (magnitudes > 0) & (gains >= -tolerances)
            is_candidate = allowed & self._membership[:, 0] & (is_acceptable | ~self._membership).all(axis=1)
            best = np.where(is_candidate, gains[:, 0], -np.inf).argmax()
            actions[row, 1:] = shares[best] * (gains[best, 0] > tolerances[0])
        return actions


class EpsilonGreedy(Myopic):
    """Each decision is that of `Random` with probability `epsilon`, and otherwise myopic."""

    def __init__(self, env: AnyEnv, seed: int | None = None, epsilon: float = 0.1) -> None:
        super().__init__(env, seed)
        self.epsilon = checks.validate_real("epsilon", epsilon, 0, 1)

    def select_actions(self, batch: BargainingObservation) -> Floats:
        is_exploring = self.rng.random((len(batch.shares), 1)) < self.epsilon
        return np.where(is_exploring, Random.select_actions(self, batch), super().select_actions(batch))


class UcbCore(Optimistic):
    """Myopic on the values plus the UCB-core's exploration bonus (Definition 9 of Guéneron and Bonnet)."""

    def estimate_values(self, batch: BargainingObservation) -> Floats:
        return _compute_budgets(batch, UCB, self.bonus_scale)


class DeltaCore(Myopic):
    """Myopic on the values plus the δ-core's fraction ζ of each coalition's surplus (Definition 15)."""

    def estimate_values(self, batch: BargainingObservation) -> Floats:
        return _compute_budgets(batch, DELTA, 1.0)


def _compute_budgets(batch: BargainingObservation, concept: int, bonus_scale: float) -> Floats:
    """What each coalition can distribute in the program of `concept`, unless the true means are known."""
    values, counts, allowed = (
        batch.values.astype(np.float64),
        batch.counts.astype(np.float64),
        batch.allowed > 0,
    )
    for row in np.flatnonzero(batch.complete_information == 0):
        criterion = Criterion(concept, bonus_scale, False, allowed[row], False)
        budgets = build_program(values[row], counts[row], criterion).budgets
        np.copyto(values[row], budgets, where=budgets > -np.inf)
    return values
