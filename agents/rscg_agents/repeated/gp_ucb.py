"""GP-UCB, the hand-written agent that uses the players' features."""

import numpy as np

from rscg_agents.base import Observation
from rscg_agents.models.posterior.gaussian_process import CoalitionProcess
from rscg_agents.repeated.bayesian import StructureAgent
from rscg_agents.repeated.bonus import compute_bonus_factor, infer_round_counts
from rscg_env import checks
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.envs.access import AnyEnv
from rscg_env.envs.repeated.observation import get_time_left, split_observation

MAX_COALITIONS = 4_096  # the kernel's inputs then need at most 1 GB
_BONUS_FACTOR = 0.75  # times that of `bayes`; tuned on the applications' games of split="train"


class GpUcb(StructureAgent):
    """The structure of highest Σ (mean + bonus) under a Gaussian process, with or without features.

    Args:
        bonus_scale: multiplies the bonus, which is in posterior stds and shrinks with the time left.
    """

    def __init__(self, env: AnyEnv, seed: int | None = None, bonus_scale: float = 1.0) -> None:
        super().__init__(env, seed)
        self.bonus_scale = checks.validate_real("bonus_scale", bonus_scale, 0)
        coalitions = 1 + np.flatnonzero(self.structures.allowed[1:])
        checks.validate_integer(
            "the number of allowed coalitions, for gp-ucb,", len(coalitions), 1, MAX_COALITIONS
        )
        self._process = CoalitionProcess(self.structures.n_players, coalitions)

    def act(self, observations: Observations) -> Ints:
        return self.act_with_features(observations, None)

    def act_with_features(self, observations: Observations, features: Observations | None) -> Ints:
        means, stds = self._compute_posterior(observations, features)
        factors = compute_bonus_factor(infer_round_counts(observations)[1], get_time_left(observations))
        return self.select_structures(
            means + self.bonus_scale * _BONUS_FACTOR * factors[:, None] * stds, stds
        )

    def estimate(self, observation: Observation) -> Floats:
        """The posterior means [..., 2**n]; 0 for a forbidden coalition."""
        batch = self.parse_observation(observation)
        return batch.restore_shape(self._compute_posterior(batch.statistics, batch.features)[0])

    def _compute_posterior(
        self, observations: Observations, features: Observations | None
    ) -> tuple[Floats, Floats]:
        """The means and the stds, each [batch, 2**n]."""
        means, stds = np.zeros((2, len(observations), 1 << self.structures.n_players))
        coalitions, tables = self._process.coalitions, split_observation(observations)[:3]
        for row, (counts, sample_means, sample_stds) in enumerate(zip(*tables, strict=True)):
            row_features = None if features is None else features[row]
            posterior = self._process.predict_values(counts, sample_means, sample_stds, row_features)
            means[row, coalitions], stds[row, coalitions] = posterior
        return means, stds
