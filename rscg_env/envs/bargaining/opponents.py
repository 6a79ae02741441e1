"""The option `opponents`, when it is not the built-in myopic strategy."""

import os
from collections.abc import Callable
from typing import Any, Protocol

import gymnasium
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Observations
from rscg_env.envs.actions import validate_real_array

# An entry point, resolved like Gymnasium's when a user names an agent: this package imports no agent.
_AGENT_ENTRY_POINT = "rscg_agents:make_agent"


class Model(Protocol):
    """Any object with Stable-Baselines3's `predict`."""

    def predict(self, observation: Any, state: Any, episode_start: Any, deterministic: bool) -> Any: ...


type OpponentsOption = str | os.PathLike[str] | Model | Callable[[Observations], ArrayLike]


class Opponents:
    """One agent that plays all the other players of all games, as one batch."""

    def __init__(self, option: OpponentsOption, env: gymnasium.Env[Any, Any], seed: int) -> None:
        self._action_size: int = env.action_space.shape[0]  # type: ignore[index]
        self._state: object = None
        self._agent: Any = option
        if hasattr(option, "predict") or not callable(option):
            self._agent = checks.import_callable(_AGENT_ENTRY_POINT)(option, env, seed)

    def select_actions(self, observations: Observations, is_first_step: Bools) -> Floats:
        """The actions [games, k, n + 1] for `observations` [games, k, width]. `is_first_step` is [games]."""
        game_count, player_count, width = observations.shape
        batch = observations.copy().reshape(-1, width)
        if hasattr(self._agent, "predict"):
            starts = is_first_step.repeat(player_count)
            result, self._state = self._agent.predict(
                batch, state=self._state, episode_start=starts, deterministic=True
            )
        else:
            result = self._agent(batch)
        actions = validate_real_array("the opponents' actions", result, (len(batch), self._action_size))
        return actions.reshape(game_count, player_count, -1)
