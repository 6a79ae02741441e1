"""Games whose stage game follows a Markov chain."""

from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.games.base import Game, make_read_only
from rscg_env.games.chains import compute_state_weights, count_transitions, normalize_transitions
from rscg_env.games.coalitions import list_members, validate_names, validate_value_table
from rscg_env.games.table import TableGame
from rscg_env.limits import MAX_STATES, MAX_TABLE_PLAYERS

type StageLike = Game | ArrayLike  # an array is a value table
type GameLike = MarkovGame | StageLike


class MarkovGame:
    """One stage game per state, and `transitions` [states, states] between them.

    Row s of `transitions` is the distribution of the state after s. Rounded probabilities, such as three of
    0.333, are normalized to sum to 1, as are percentages and a matrix of counts.
    With `discount=None` stages are averaged over time, otherwise discounted; either way from `start`.
    `state_weights` [states] is each state's long-run weight: the paper's σ.
    """

    def __init__(
        self,
        stages: Iterable[StageLike],
        transitions: ArrayLike,
        discount: float | None = None,
        start: int = 0,
        names: Iterable[str] | None = None,
        state_names: Iterable[str] | None = None,
    ) -> None:
        if not np.iterable(stages):
            raise ValueError(f"stages must be a list of one game per state, got {stages!r}")
        self.stages = tuple(map(convert_to_stage, stages))
        self.n_states = checks.validate_integer("the number of states", len(self.stages), 1, MAX_STATES)
        sizes = {stage.n_players for stage in self.stages}
        if len(sizes) > 1:
            raise ValueError(f"every stage must have the same number of players, got sizes {sorted(sizes)}")
        self.n_players = sizes.pop()
        self.names = self._resolve_names(names)
        self.state_names = validate_names(state_names, self.n_states)
        self.transitions: Floats = make_read_only(normalize_transitions(transitions, self.state_names))
        self.discount = None if discount is None else checks.validate_real("discount", discount, 0, 1, "[)")
        self.start = checks.validate_integer("start", start, 0, self.n_states - 1)
        self.state_weights: Floats = make_read_only(
            compute_state_weights(self.transitions, self.discount, self.start)
        )
        self.costs = all(stage.costs for stage in self.stages)
        self.baseline = sum(
            weight * (stage.baseline if stage.costs == self.costs else -stage.baseline)
            for weight, stage in self.get_weighted_stages()
        )

    @classmethod
    def from_log(
        cls,
        stages: Mapping[str, StageLike],
        log: Iterable[str],
        discount: float | None = None,
        start: str | None = None,
    ) -> Self:
        """Build a game whose transition probabilities are the frequencies in `log`, a sequence of states.

        `stages` maps each state's name to its game. `start` is by default the first of those states.
        """
        if not isinstance(stages, Mapping):
            raise ValueError(f"stages must map each state's name to its game, got {type(stages).__name__}")
        names = validate_names(map(str, stages), len(stages))
        first = 0 if start is None else names.index(checks.validate_choice("state", str(start), names))
        return cls(
            stages.values(), count_transitions(map(str, log), names), discount, first, state_names=names
        )

    def __repr__(self) -> str:
        return f"<MarkovGame of {self.n_players} players in {self.n_states} states>"

    def _resolve_names(self, names: Iterable[str] | None) -> tuple[str, ...]:
        unnamed = validate_names(None, self.n_players)
        named = {stage.names for stage in self.stages} - {unnamed}
        if len(named) > 1:
            raise ValueError("every stage must name the same players in the same order")
        return named.pop() if named and names is None else validate_names(names, self.n_players)

    def get_weighted_stages(self) -> list[tuple[float, Game]]:
        """Return (σ, stage) for each state with a positive weight σ."""
        return [pair for pair in zip(self.state_weights.tolist(), self.stages, strict=True) if pair[0] > 0]

    def value(self, coalition: int) -> float:
        """Return the long-run value of `coalition`, a bitmask: Σ σ · its value in each state."""
        present = np.zeros((1, self.n_players), np.bool_)
        present[
            0, list_members(checks.validate_integer("coalition", coalition, 0, (1 << self.n_players) - 1))
        ] = True
        return float(sum(weight * stage.evaluate(present)[0] for weight, stage in self.get_weighted_stages()))

    def table(self, max_players: int = MAX_TABLE_PLAYERS) -> Floats:
        """Return the long-run value of every coalition, [2**n]."""
        total = sum(weight * stage.table(max_players) for weight, stage in self.get_weighted_stages())
        return np.asarray(total)


def convert_to_stage(game: StageLike) -> Game:
    """Return `game`, wrapped in a `TableGame` if it is a value table."""
    return game if isinstance(game, Game) else TableGame(game)


def convert_to_markov(game: GameLike) -> MarkovGame:
    """Return `game`, wrapped in a one-state `MarkovGame` if it is a single game or a value table."""
    return game if isinstance(game, MarkovGame) else MarkovGame([game], [[1.0]])


def get_value_table(game: GameLike, max_players: int) -> Floats:
    """Return a writable value table [2**n] for a game of any class, or for a table."""
    if isinstance(game, Game | MarkovGame):
        return game.table(max_players).copy()
    return validate_value_table(game, "values", max_players)
