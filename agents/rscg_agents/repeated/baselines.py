"""The strategies of Guéneron and Bonnet (Section 3.4), over any estimator."""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rscg_agents.base import Agent, Observation
from rscg_agents.repeated.estimators import Estimator, build_estimator
from rscg_env import checks
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.repeated.observation import split_observation
from rscg_env.games.structures import Structure, Structures
from rscg_env.limits import MAX_STABILITY_PLAYERS
from rscg_env.solvers.core import compute_structure_epsilon, nucleolus
from rscg_env.solvers.programs import make_criterion
from rscg_env.solvers.stable import StableStructures
from rscg_env.solvers.ties import sample_stable_structures

_FLOOR = "zero"  # the paper's lower bound on payoffs


class Solution(NamedTuple):
    """Definition 5: a structure and its payoffs [n], stable at `epsilon`."""

    structure: Structure
    index: int  # type: ignore[assignment]
    payoffs: Floats
    epsilon: float


class _Decision(NamedTuple):
    observations: Observations
    values: Floats  # the estimates [batch, 2**n]
    counts: Floats
    actions: Ints


class EstimatingAgent(Agent):
    """Estimates every coalition's value. The options after `prior` are those of `NeuralEstimator`."""

    def __init__(
        self,
        env: AnyEnv,
        seed: int | None = None,
        estimator: str | Estimator = "neural",
        prior: ArrayLike | None = None,
        hidden: int | None = None,
        learning_rate: float | None = None,
        steps: int | None = None,
        replay: bool | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__(env, seed)
        self.structures: Structures = get_setting(env, "structures")
        self.n_players = self.structures.n_players
        network = {"hidden": hidden, "learning_rate": learning_rate, "steps": steps, "replay": replay}
        self.estimator = build_estimator(estimator, self.n_players, seed, prior, device=device, **network)
        self._last_decision: _Decision | None = None

    def act(self, observations: Observations) -> Ints:
        values, counts = self._estimate_values(observations, learn=True)
        actions = self._select_actions(values, counts, self.rng)
        self._last_decision = _Decision(observations.copy(), values, counts, actions.copy())
        return actions

    def estimate(self, observation: Observation) -> Floats:
        """The estimated value table [..., 2**n]. The call does not change later actions."""
        batch = self.parse_observation(observation)
        return batch.restore_shape(self._estimate_values(batch.statistics, learn=False)[0])

    def solution(self, observation: Observation) -> Solution | list[Solution]:
        """The `Solution` of the structure that `predict` plays for `observation`; a list for a batch.

        That is the action of the last `predict` if it had this observation, and otherwise of the next one.
        The call does not change later actions.
        """
        batch, decision = self.parse_observation(observation), self._last_decision
        if decision is not None and np.array_equal(decision.observations, batch.statistics):
            _, values, counts, actions = decision
        else:
            values, counts = self._estimate_values(batch.statistics, learn=False)
            actions = self._select_actions(values, counts, copy.deepcopy(self.rng))
        solutions = list(map(self._compute_solution, values, counts, actions.tolist(), strict=True))
        return solutions if batch.shape else solutions[0]

    def _estimate_values(self, observations: Observations, learn: bool) -> tuple[Floats, Floats]:
        """The estimates and the counts, each [batch, 2**n]."""
        counts, means, stds, _ = split_observation(observations)
        estimator = self.estimator if learn else getattr(self.estimator, "preview", self.estimator)
        values = checks.validate_finite_array("the estimator's result", estimator(counts.copy(), means, stds))
        if values.shape != counts.shape:
            raise ValueError(f"the estimator must return shape {counts.shape}, got {values.shape}")
        values[:, 0] = 0.0
        return values, counts

    def _select_actions(self, values: Floats, counts: Floats, rng: np.random.Generator) -> Ints:
        """A structure's index for each row: by default, a uniformly random one."""
        return rng.integers(self.structures.count, size=len(values))

    def _compute_solution(self, values: Floats, counts: Floats, index: int) -> Solution:
        """Any structure, at the smallest ε that makes it stable."""
        structure = self.structures.structure(index)
        epsilon = compute_structure_epsilon(values, structure, self.structures.allowed, _FLOOR)
        return Solution(structure, index, nucleolus(values, index, _FLOOR, self.structures.rules), epsilon)


class Random(EstimatingAgent):
    """Any allowed structure, uniformly. It keeps an estimate only so that its error can be measured."""


class Greedy(EstimatingAgent):
    """A structure drawn uniformly from the least core of the estimated game (Definition 3)."""

    concept, bonus_scale = "least", 1.0

    def __init__(self, env: AnyEnv, seed: int | None = None, **options: Any) -> None:
        n_players = get_setting(env, "n_players")
        checks.validate_integer("n_players, for a stability strategy,", n_players, 1, MAX_STABILITY_PLAYERS)
        super().__init__(env, seed, **options)
        self._criterion = make_criterion(self.concept, self.bonus_scale, _FLOOR, self.structures)

    def _select_actions(self, values: Floats, counts: Floats, rng: np.random.Generator) -> Ints:
        return self._sample_stable(values, counts, rng.random(len(values)))

    def _sample_stable(self, values: Floats, counts: Floats, uniforms: Floats) -> Ints:
        return sample_stable_structures(values, counts, self._criterion, self.structures, uniforms)

    def _compute_solution(self, values: Floats, counts: Floats, index: int) -> Solution:
        stable = StableStructures(values, counts, self._criterion, self.structures)
        if index not in stable:  # an exploration round of `EpsilonGreedy`
            return super()._compute_solution(values, counts, index)
        return Solution(self.structures.structure(index), index, stable.payoffs(index), stable.epsilon)


class EpsilonGreedy(Greedy):
    """Any structure with probability `epsilon`, otherwise greedy (Definition 8, with ε for exploring)."""

    def __init__(self, env: AnyEnv, seed: int | None = None, epsilon: float = 0.1, **options: Any) -> None:
        self.epsilon = checks.validate_real("epsilon", epsilon, 0, 1)
        super().__init__(env, seed, **options)

    def _select_actions(self, values: Floats, counts: Floats, rng: np.random.Generator) -> Ints:
        uniforms, exploration_uniforms = rng.random((2, len(values)))
        actions = rng.integers(self.structures.count, size=len(values))
        is_greedy = exploration_uniforms >= self.epsilon
        actions[is_greedy] = self._sample_stable(values[is_greedy], counts[is_greedy], uniforms[is_greedy])
        return actions


class UcbCore(Greedy):
    """Stable once each coalition's value includes an exploration bonus (Definitions 9 to 11)."""

    concept = "ucb"

    def __init__(
        self, env: AnyEnv, seed: int | None = None, bonus_scale: float = 1.0, **options: Any
    ) -> None:
        self.bonus_scale = bonus_scale
        super().__init__(env, seed, **options)


class DeltaCore(Greedy):
    """Stable when players give up part of their surplus to explore (Definitions 12 to 16)."""

    concept = "delta"
