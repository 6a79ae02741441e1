"""The log of one state's calls, which stores each value as soon as the game returns it."""

import itertools
import re
import time
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.base import Game
from rscg_env.games.function import FunctionGame
from rscg_env.games.markov import MarkovGame

# A key is a state and a digit per player: "0:0110" is players 1 and 2 in state 0, and "0:0110#1" is a
# repeated call of it. Text keys can be stored in JSON or in a `shelve`.
type Known = MutableMapping[str, float]
type ValuesByCoalition = dict[str, list[float]]  # by the key's digits

_SECONDS_PER_BATCH = 0.5  # about the most work that an exception inside the function can discard
_MAX_BATCH_SIZE = 256


class Sample(NamedTuple):
    """Distinct coalitions [rows, n] of one state, and their mean values [rows]."""

    members: Bools
    values: Floats

    def find_complement_rows(self) -> Ints:
        """Return the row of each coalition's complement [rows], or −1 if it is not in the sample."""
        rows = {coalition.tobytes(): row for row, coalition in enumerate(self.members)}
        return np.array([rows.get(complement.tobytes(), -1) for complement in ~self.members], np.int64)


@dataclass
class CallLog:
    """Calls `stage`, and records the results in both `values` and `known`."""

    stage: Game
    state: int
    values: ValuesByCoalition
    known: Known
    batch_size: int | None
    on_calls: Callable[[int], None] = lambda count: None

    @property
    def call_count(self) -> int:
        return sum(map(len, self.values.values()))

    @property
    def repeat_count(self) -> int:
        return self.call_count - len(self.values)

    @property
    def may_be_noisy(self) -> bool:
        return isinstance(self.stage, FunctionGame) and not self.stage.deterministic

    def get_sample(self) -> Sample:
        digits = np.frombuffer("".join(self.values).encode(), np.uint8).reshape(-1, self.stage.n_players)
        means = [sum(values) / len(values) for values in self.values.values()]
        return Sample(digits == ord("1"), np.array(means, float))

    def call_coalitions(self, members: Bools) -> None:
        """Evaluate `members` [rows, n]. Without a `batch_size`, batches adapt to `_SECONDS_PER_BATCH`."""
        start, batch_size = 0, self.batch_size or 1
        while start < len(members):
            batch, start_time = members[start : start + batch_size], time.monotonic()
            if isinstance(self.stage, FunctionGame):  # its `evaluate` would add a call for ∅ to every batch
                # The function may modify its argument.
                self.stage.call_function(batch.copy(), partial(self._store_values, batch))
            else:
                self._store_values(batch, self.stage.evaluate(batch))
            start += len(batch)
            self.on_calls(len(batch))
            if self.batch_size is None:
                is_fast = time.monotonic() - start_time < _SECONDS_PER_BATCH / 2
                batch_size = min(2 * batch_size, _MAX_BATCH_SIZE) if is_fast else max(batch_size // 2, 1)

    def _store_values(self, members: Bools, values: Floats) -> None:
        """Store the finite `values`, which belong to the first rows of `members`."""
        rows = np.flatnonzero(np.isfinite(values))
        for codes, value in zip(members[rows] + np.uint8(ord("0")), values[rows].tolist(), strict=True):
            digits = codes.tobytes().decode()
            key, previous = f"{self.state}:{digits}", self.values.setdefault(digits, [])
            if previous:
                repeat_keys = (f"{key}#{number}" for number in itertools.count(len(previous)))
                key = next(itertools.filterfalse(self.known.__contains__, repeat_keys))
            self.known[key] = value
            previous.append(value)


def parse_known(game: MarkovGame, known: object) -> list[ValuesByCoalition]:
    """Validate `known` against `game`, and return its values for each state."""
    if not isinstance(known, MutableMapping):
        raise ValueError(
            f"known must be a dict, such as an earlier result's .known, got {type(known).__name__}"
        )
    pattern = re.compile(rf"(0|[1-9][0-9]*):([01]{{{game.n_players}}})(#[0-9]+)?")
    by_state: list[ValuesByCoalition] = [{} for _ in game.stages]
    for key, value in known.items():
        match = pattern.fullmatch(key) if isinstance(key, str) else None
        if match is None or int(match[1]) >= game.n_states:
            raise ValueError(
                f"known has the key {key!r}, so it is not from this game: a key is a state below "
                f"{game.n_states}, a colon, and a 0 or 1 for each of the {game.n_players} players"
            )
        values = by_state[int(match[1])].setdefault(match[2], [])
        values.append(checks.validate_real(f"known[{key!r}]", value))
    return by_state
