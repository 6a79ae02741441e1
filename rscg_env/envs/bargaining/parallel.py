"""Bargaining-v0 with PettingZoo's Parallel API, which it follows without importing PettingZoo."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from rscg_env.arrays import Observations
from rscg_env.envs.actions import validate_action
from rscg_env.envs.bargaining.env import BargainingVectorEnv
from rscg_env.envs.base import Frame, Info
from rscg_env.games.table import StochasticGame

type ByAgent[T] = dict[str, T]


class ParallelBargainingEnv:
    """Every player is an agent, named "player_0", "player_1" and so on.

    It takes the options of `Bargaining-v0` except `opponents`. Each agent has that env's observation, action,
    reward and info. `make_agent` accepts it, and the resulting agent can play any of the players.
    """

    def __init__(self, **options: Any) -> None:
        if "opponents" in options:
            raise TypeError("ParallelBargainingEnv takes no opponents: every player is an agent")
        self._env = env = BargainingVectorEnv(
            1, opponents="self", autoreset_mode=AutoresetMode.DISABLED, **options
        )
        self.metadata = {"name": "bargaining_v0", "is_parallelizable": True}
        self.metadata |= {key: env.metadata[key] for key in ("render_modes", "render_fps")}
        self.render_mode = env.render_mode
        self.possible_agents = [f"player_{player}" for player in range(env.num_envs)]
        self.agents: list[str] = []
        self.single_observation_space = env.single_observation_space
        self.single_action_space = env.single_action_space
        self.state_space = env.single_observation_space
        # Each agent has its own spaces, so that seeding one leaves the others alone.
        self.observation_spaces, self.action_spaces = (
            {agent: copy.deepcopy(space) for agent in self.possible_agents}
            for space in (env.single_observation_space, env.single_action_space)
        )

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @property
    def num_agents(self) -> int:
        return len(self.agents)

    @property
    def max_num_agents(self) -> int:
        return len(self.possible_agents)

    @property
    def unwrapped(self) -> Self:
        return self

    @property
    def game(self) -> StochasticGame:
        """The episode's true game. For evaluation: agents must not read it."""
        return self._env.games[0]

    def get_wrapper_attr(self, name: str) -> Any:
        """An attribute of the single env, such as a setting."""
        return self._env.get_attr(name)[0]

    def reset(
        self, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[ByAgent[Observations], ByAgent[Info]]:
        """Start an episode. `options` are ignored, as PettingZoo's API test requires."""
        observations, info = self._env.reset(seed=seed)
        self.agents, self._state = list(self.possible_agents), observations[0].copy()
        return dict(zip(self.agents, observations, strict=True)), self._split_info(info)

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[ByAgent[Observations], ByAgent[float], ByAgent[bool], ByAgent[bool], ByAgent[Info]]:
        """Play one phase. Every agent needs an action, whether or not it counts."""
        if not (agents := self.agents):
            raise ResetNeeded("no episode is running: call reset() before step()")
        if not isinstance(actions, Mapping) or actions.keys() != set(agents):
            received = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
            raise ValueError(f"actions must be a dict with the keys {agents}, got {received}")
        space = self.single_action_space
        batch = np.array([validate_action(actions[agent], space, f"{agent}'s action") for agent in agents])
        observations, rewards, terminated, truncated, info = self._env.step(batch)
        self._state = observations[0].copy()
        if (terminated | truncated).all():
            self.agents = []
        return (
            dict(zip(agents, observations, strict=True)),
            dict(zip(agents, rewards.tolist(), strict=True)),
            dict(zip(agents, terminated.tolist(), strict=True)),
            dict(zip(agents, truncated.tolist(), strict=True)),
            self._split_info(info),
        )

    def state(self) -> Observations:
        """The observation of player 0, which holds everything that any player observes."""
        return np.array(self._state)

    def render(self) -> Frame | None:
        return self._env.render()[0]  # type: ignore[no-any-return]

    def close(self) -> None:
        self._env.close()

    def _split_info(self, info: Info) -> ByAgent[Info]:
        columns = {key: values for key, values in info.items() if not key.startswith("_")}
        return {
            agent: {
                key: values[row] if values.ndim > 1 else values.item(row) for key, values in columns.items()
            }
            for row, agent in enumerate(self.possible_agents)
        }
