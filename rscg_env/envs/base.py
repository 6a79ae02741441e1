"""The base class of the envs: Gymnasium's interface over a state that has one row per copy."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Observations
from rscg_env.envs.actions import validate_action
from rscg_env.limits import MAX_VECTOR_CELLS
from rscg_env.seeding import Stream, make_generator

type Info = dict[str, Any]
type StepResult = tuple[Observations, float, bool, bool, Info]
type Frame = str | NDArray[np.uint8]  # text, or an image [height, width, 3]


def suggest_options[**P](constructor: Callable[P, None]) -> Callable[P, None]:
    """Add the nearest valid option to the `TypeError` for an unexpected keyword argument.

    The message starts as Python's does, because TorchRL matches that text to probe for optional keywords.
    """
    valid_options = list(inspect.signature(constructor).parameters)[1:]

    @functools.wraps(constructor)
    def call_constructor(*args: P.args, **kwargs: P.kwargs) -> None:
        for option in kwargs:
            try:
                checks.validate_choice("option", option, valid_options)
            except ValueError as error:
                raise TypeError(
                    f"{constructor.__qualname__}() got an unexpected keyword argument {option!r}: {error}"
                ) from None
        constructor(*args, **kwargs)

    return call_constructor


class BatchedEnv[GameT = Any, ObsT = Observations](gymnasium.Env[ObsT, Any], ABC):
    """An env whose state has one row per copy. As a single env it uses row 0; `NativeVectorEnv` adds rows.

    A subclass validates its options, calls this constructor, and implements `step` and the abstract methods.
    `cells` is the approximate number of values in one copy's state, which determines `max_copies`.
    """

    metadata: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012
    task: ClassVar[str]  # the env's key in `ENV_IDS`
    setting_names: ClassVar[tuple[str, ...]]  # the attributes that agents may read
    observation_space: Any
    action_space: Any
    observations: Observations  # [rows, width], updated in place

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        render_mode: str | None,
        cells: int,
    ) -> None:
        if render_mode is not None:
            checks.validate_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.observation_space, self.action_space = observation_space, action_space
        self.render_mode = render_mode
        self.max_copies = max(1, MAX_VECTOR_CELLS // cells)
        self.running = False
        self._action_count = int(action_space.n) if isinstance(action_space, spaces.Discrete) else 0
        self.resize_batch(1)

    @abstractmethod
    def allocate_state(self, row_count: int, /) -> None:
        """Allocate the state and `observations` for `row_count` copies."""

    @abstractmethod
    def reset_rows(self, rows: list[int]) -> None:
        """Start the next episode in each of `rows`, and store its game in `games`."""

    @abstractmethod
    def step_rows(self, actions: NDArray[Any], active: Bools) -> tuple[Floats, Bools]:
        """Apply validated `actions` in the `active` rows. Returns rewards and terminations, 0 elsewhere."""

    @abstractmethod
    def get_batch_info(self) -> Info:
        """The info of every row, as new arrays [rows, ...]. A reset and a step have the same keys."""

    @abstractmethod
    def render_frame(self, row: int) -> Frame:
        """Render `row` in `render_mode`."""

    def discard_prefetched_samples(self, row: int) -> None:
        """Discard the random numbers that `row` sampled in advance, after its generators were replaced."""

    def copy_observations(self, rows: int | slice) -> ObsT:
        """The observation of one row, or the batched observations of a slice of rows."""
        return self.observations[rows].copy()  # type: ignore[return-value]

    def resize_batch(self, row_count: int) -> None:
        """Replace the state by `row_count` rows that are neither seeded nor reset."""
        self.games = cast(list[GameT], [None] * row_count)
        self.seeds: list[int | None] = [None] * row_count
        self._generators: list[dict[Stream, np.random.Generator]] = [{} for _ in range(row_count)]
        self.allocate_state(row_count)

    def get_rng(self, row: int, stream: Stream) -> np.random.Generator:
        """The generator of `stream` in `row`, created on first use."""
        generators = self._generators[row]
        if stream not in generators:
            generators[stream] = make_generator(self.seeds[row], stream)
        return generators[stream]

    def seed_row(self, row: int, seed: int) -> None:
        self.seeds[row], self._generators[row] = seed, {}

    def seed_rows_from(self, rng: np.random.Generator) -> None:
        """Seed every row from `rng`, which also determines the remainder of a running episode."""
        for row, seed in enumerate(rng.integers(2**63, size=len(self.seeds)).tolist()):
            self.seed_row(row, seed)
            if self.games[row] is not None:
                self.discard_prefetched_samples(row)

    @property
    def np_random(self) -> np.random.Generator:
        """Assigning a generator seeds the env from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self.seed_rows_from(rng)
        gymnasium.Env.np_random.fset(self, rng)  # type: ignore[attr-defined]

    @property
    def settings(self) -> dict[str, Any]:
        """The options that agents may read, with defaults resolved. Each is also an attribute."""
        return {name: getattr(self, name) for name in self.setting_names}

    @property
    def game(self) -> GameT:
        """The episode's true game; None before the first reset. For evaluation: agents must not read it."""
        return self.games[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ObsT, Info]:
        """Start an episode. Without `seed`, the generators continue from their current state."""
        reject_reset_options(options)
        if seed is not None:
            super().reset(seed=checks.validate_integer("seed", seed, 0))
        if seed is not None or self.seeds[0] is None:
            self.seed_row(0, self.np_random_seed)
        self.reset_rows([0])
        self.running = True
        return self.copy_observations(0), self.get_info()

    def get_info(self) -> Info:
        """The info of row 0, with Python scalars in place of NumPy scalars."""
        return {
            key: values.item() if values.ndim == 1 else values[0]
            for key, values in self.get_batch_info().items()
        }

    def validate_step(self, action: Any) -> Any:
        """Return `action` as an int or an array. Raises `ResetNeeded` outside an episode."""
        if not self.running:
            reason = "no episode has started" if self.game is None else "the episode has ended"
            raise ResetNeeded(f"{reason}: call reset() before step()")
        if type(action) in (int, np.int64) and 0 <= (index := int(action)) < self._action_count:
            return index  # fast path: full validation would double the time of a step
        return validate_action(action, self.action_space)

    def render(self) -> Any:
        return self.render_row(0)

    def render_row(self, row: int) -> Frame | None:
        if self.render_mode is None:
            return None
        if self.games[row] is None:
            raise ResetNeeded("call reset() before render()")
        return self.render_frame(row)


def reject_reset_options(options: dict[str, Any] | None) -> None:
    """Raise ValueError for any option: an autoreset would not repeat it."""
    if options:
        raise ValueError(f"reset takes no options, got {list(options)}: pass them to gym.make")
