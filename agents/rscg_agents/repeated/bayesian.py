"""Agents that play from a posterior over coalition values. They do not know the game's distribution."""

import numpy as np
from numpy.typing import ArrayLike

from rscg_agents.base import Agent, Observation
from rscg_agents.repeated.bonus import compute_moss_index, infer_bonus_factor, infer_posterior
from rscg_env import checks
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.games.structures import Structures

_TIE_BREAK = 1e-4  # in posterior stds: above rounding error, so that the result is scale invariant


def select_best_structures(structures: Structures, scores: Floats, stds: ArrayLike, uniforms: Floats) -> Ints:
    """The structure of highest total score [batch]. `uniforms`, scaled by `stds`, break ties."""
    return np.asarray(structures.best(scores + _TIE_BREAK * np.asarray(stds) * uniforms))


class StructureAgent(Agent):
    """An agent for `RSCG-v0` that scores coalitions, and plays the best structure that the rules allow."""

    def __init__(self, env: AnyEnv, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self.structures: Structures = get_setting(env, "structures")

    def select_structures(self, scores: Floats, stds: ArrayLike) -> Ints:
        """The structure of highest total score [batch], with ties broken at random."""
        return select_best_structures(self.structures, scores, stds, self.rng.random(scores.shape))


class PosteriorAgent(StructureAgent):
    def __init__(self, env: AnyEnv, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self._allowed_count = int(self.structures.allowed.sum())

    def estimate(self, observation: Observation) -> Floats:
        """The posterior means [..., 2**n]."""
        batch = self.parse_observation(observation)
        return batch.restore_shape(infer_posterior(batch.statistics).means)


class Bayes(PosteriorAgent):
    """The structure of highest Σ (mean + bonus), where the bonus shrinks with the time left.

    Args:
        bonus_scale: multiplies the bonus. With 0 the agent plays the best structure of its estimate.
    """

    def __init__(self, env: AnyEnv, seed: int | None = None, bonus_scale: float = 1.0) -> None:
        super().__init__(env, seed)
        self.bonus_scale = checks.validate_real("bonus_scale", bonus_scale, 0)

    def act(self, observations: Observations) -> Ints:
        posterior = infer_posterior(observations)
        bonus = np.maximum(
            infer_bonus_factor(observations, posterior)[:, None] * posterior.stds,
            compute_moss_index(observations, posterior, self._allowed_count) - posterior.means,
        )
        return self.select_structures(posterior.means + self.bonus_scale * bonus, posterior.stds)


class Thompson(PosteriorAgent):
    """The best structure of one game sampled from the posterior, each coalition from its own marginal."""

    def act(self, observations: Observations) -> Ints:
        posterior = infer_posterior(observations)
        samples = self.rng.normal(posterior.means, posterior.stds)
        min_scores = compute_moss_index(observations, posterior, self._allowed_count)
        return self.select_structures(np.maximum(samples, min_scores), posterior.stds)
