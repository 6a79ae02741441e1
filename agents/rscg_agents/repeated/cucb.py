"""Combinatorial UCB, a baseline that shares no information between coalitions."""

import numpy as np

from rscg_agents.base import Observation
from rscg_agents.repeated.bayesian import StructureAgent
from rscg_agents.repeated.bonus import infer_round_counts
from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints, Observations
from rscg_env.envs.access import AnyEnv
from rscg_env.envs.repeated.observation import split_observation
from rscg_env.games.coalitions import get_coalition_sizes

_TIE_SCALE = 0.01  # for observed coalitions: equal sample means must tie at random in any unit


class Cucb(StructureAgent):
    """The structure of highest Σ (sample mean + bonus_scale · √(3 ln t / (2 · count))) in round t.

    Until it has observed every coalition, it plays structures with as many unobserved ones as possible.

    Args:
        bonus_scale: in payoff units; the standard formula has the payoffs' range here. By default it is
            estimated from the observations, so that the payoffs' unit has no effect.
    """

    def __init__(self, env: AnyEnv, seed: int | None = None, bonus_scale: float | None = None) -> None:
        super().__init__(env, seed)
        self.bonus_scale = (
            None if bonus_scale is None else checks.validate_real("bonus_scale", bonus_scale, 0)
        )

    def estimate(self, observation: Observation) -> Floats:
        """The sample means [..., 2**n]; 0 for an unobserved coalition."""
        batch = self.parse_observation(observation)
        return batch.restore_shape(split_observation(batch.statistics).means)

    def act(self, observations: Observations) -> Ints:
        counts, means, _, _ = split_observation(observations)
        is_observed = counts > 0
        scale = self._estimate_scale(means, is_observed) if self.bonus_scale is None else self.bonus_scale
        log_round = np.log1p(infer_round_counts(observations)[0])[:, None]
        indices = means + scale * np.sqrt(1.5 * log_round / np.maximum(counts, 1))
        # An unobserved coalition outweighs any difference between two structures' observed coalitions.
        max_index = np.abs(indices).max(axis=1, keepdims=True)
        priority = 4 * self.structures.n_players * np.where(max_index > 0, max_index, 1.0)
        tie_scales = np.where(is_observed, _TIE_SCALE * priority, priority)
        return self.select_structures(np.where(is_observed, indices, priority), tie_scales)

    def _estimate_scale(self, means: Floats, is_observed: Bools) -> Floats:
        """The root mean square [batch, 1] of the sample means around a common payoff per member."""
        sizes = get_coalition_sizes(self.structures.n_players) * is_observed
        per_member = means.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True).clip(min=1)
        squares = ((means - per_member * sizes) ** 2).sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt(squares / is_observed.sum(axis=1, keepdims=True).clip(min=1)))
