"""Calls an agent on a batch of runs, keeps its recurrent state, and times it."""

import copy
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from rscg_agents.base import Predictor
from rscg_bench.interrupts import unwrap_interrupts
from rscg_env.arrays import Bools, Floats

type AnyVectorEnv = VectorEnv[Any, Any, Any]
type ObservationBatch = Any  # of any space, since a user's wrapper may define it
type ActionBatch = NDArray[Any]


class AgentDriver:
    """Builds one agent for the whole batch, or one per run if the agent takes only single observations.

    `probe_batching` tests which of the two it takes; otherwise the agent is assumed to take batches.
    """

    def __init__(
        self,
        build_agent: Callable[[int], Predictor],
        seeds: list[int],
        env: AnyVectorEnv,
        observations: ObservationBatch,
        probe_batching: bool,
    ) -> None:
        self._observation_space, self._run_count = env.observation_space, len(seeds)
        self._is_batched = not probe_batching or _is_batch_agent(
            lambda: build_agent(seeds[0]), env, observations
        )
        self._agents = [build_agent(seed) for seed in (seeds[:1] if self._is_batched else seeds)]
        self._states: list[Any] = [None] * len(self._agents)
        self._decision_seconds: list[float] = []
        self._estimate_seconds = 0.0

    def act(self, observations: ObservationBatch, episode_starts: Bools) -> ActionBatch:
        """The actions [runs, ...]. `episode_starts` [runs] marks the first observation of an episode."""
        start_time, actions = time.perf_counter(), []
        for index, (agent, observation) in enumerate(self._assign_observations(observations)):
            starts = episode_starts if self._is_batched else episode_starts[[index]]
            action, self._states[index] = _call_predict(agent, observation, self._states[index], starts)
            actions.append(action)
        seconds = self._estimate_seconds + time.perf_counter() - start_time
        self._decision_seconds.append(seconds / self._run_count)
        self._estimate_seconds = 0.0
        return np.asarray(actions[0] if self._is_batched else actions)

    def estimate_values(self, observations: ObservationBatch) -> Floats | None:
        """The agent's estimate of each run's game, [runs, ...], or None if it has no `estimate` method."""
        if not hasattr(self._agents[0], "estimate"):
            return None
        start_time = time.perf_counter()
        tables = [
            agent.estimate(observation) for agent, observation in self._assign_observations(observations)
        ]
        self._estimate_seconds += time.perf_counter() - start_time  # an agent may fit its model here
        return np.asarray(tables[0] if self._is_batched else tables, np.float64)

    @property
    def seconds_per_decision(self) -> float:
        """The median over steps, which excludes loading and compilation."""
        return float(np.median(self._decision_seconds))

    def _assign_observations(self, observations: ObservationBatch) -> list[tuple[Any, ObservationBatch]]:
        inputs = [observations] if self._is_batched else iterate(self._observation_space, observations)
        return list(zip(self._agents, inputs, strict=True))


def stack_observations(space: Space[Any], observations: Sequence[object]) -> ObservationBatch:
    batch: ObservationBatch = create_empty_array(space, len(observations))
    return concatenate(space, observations, batch)


def _call_predict(
    agent: Predictor, observation: ObservationBatch, state: Any, starts: Bools
) -> tuple[Any, Any]:
    result: object = agent.predict(observation, state=state, episode_start=starts, deterministic=True)
    if not isinstance(result, tuple) or len(result) != 2:
        raise ValueError(f"predict must return (action, state), got a {type(result).__name__}")
    return result


def _is_batch_agent(
    build_agent: Callable[[], Predictor], env: AnyVectorEnv, observations: ObservationBatch
) -> bool:
    """False only if the agent fails on a batch of two observations and succeeds on a single one."""
    space, first = env.single_observation_space, next(iterate(env.observation_space, observations))
    pair = stack_observations(space, [first, first])

    def has_valid_action(observation: ObservationBatch, batch_shape: tuple[int, ...]) -> bool:
        agent = build_agent()
        try:
            with unwrap_interrupts():
                action, _ = _call_predict(agent, observation, None, np.ones(batch_shape or 1, np.bool_))
        except Exception:  # if both calls fail, the error recurs and is reported in the episode
            return False
        return bool(np.shape(action) == batch_shape + (env.single_action_space.shape or ()))

    return has_valid_action(pair, (2,)) or not has_valid_action(copy.deepcopy(first), ())
