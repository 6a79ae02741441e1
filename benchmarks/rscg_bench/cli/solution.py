"""The results of `rscg solve`, as serializable values keyed by player name."""

from typing import NotRequired, TypedDict

from rscg_bench.cli.formatting import list_block_names, map_names_to_values
from rscg_env.arrays import Floats
from rscg_env.compiled import interpret_kernels
from rscg_env.games.base import Game
from rscg_env.games.coalitions import build_additive_table, get_coalition_sizes
from rscg_env.games.markov import MarkovGame
from rscg_env.games.rules import NO_RULES, Rules
from rscg_env.games.structures import Structures
from rscg_env.limits import MAX_STABILITY_PLAYERS, MAX_STRUCTURE_PLAYERS, TooLarge
from rscg_env.solvers.core import compute_structure_epsilon, nucleolus
from rscg_env.solvers.payoffs import check_payoffs
from rscg_env.solvers.programs import get_singleton_values
from rscg_env.solvers.shapley import shapley
from rscg_env.solvers.stable import stable_structures
from rscg_env.solvers.welfare import explain_undefined_welfare

# Up to these sizes, interpreting took under 2 s on random, symmetric and heavily tied games, and compiling
# ten times as long. The first is for the solvers that scan a table, the second for the stability search.
_MAX_INTERPRETED_PLAYERS = 15
_MAX_INTERPRETED_SEARCH_PLAYERS = 9


class StructureSummary(TypedDict):
    structure: list[list[str]]
    welfare: float
    cost: NotRequired[float]
    epsilon: float
    payoffs: dict[str, float]
    count: NotRequired[int]


class ProposalCheck(TypedDict):
    efficient: bool
    excess: float
    coalition: list[str]
    in_core: bool
    structure: list[list[str]]
    payoffs: dict[str, float]
    total: float
    due: float


class Solution(TypedDict):
    """A field is None where it cannot be computed, and `notes` gives the reason."""

    players: tuple[str, ...]
    costs: bool
    baseline: float
    optimal: StructureSummary | None
    stable: StructureSummary | None
    core_empty: bool | None
    shapley: dict[str, float] | None
    check: ProposalCheck | None
    notes: list[str]


def solve_game(game: Game | MarkovGame, rules: Rules, proposal: Floats | None, tolerance: float) -> Solution:
    """Run every solver that applies to `game`. In a cost game, `proposal` and the results are payments."""
    rules = rules.resolve(game.n_players, game.names)
    solution = Solution(
        players=game.names,
        costs=game.costs,
        baseline=game.baseline,
        optimal=None,
        stable=None,
        core_empty=None,
        shapley=None,
        check=None,
        notes=[],
    )
    if reason := _explain_missing_structures(game):
        if proposal is not None:
            raise ValueError(f"--check does not apply to this game. {reason}")
        solution["notes"].append(reason)
    else:
        with interpret_kernels(game.n_players <= _MAX_INTERPRETED_PLAYERS):
            _add_structures(solution, _StructureSolver(game, rules), proposal, tolerance)
    try:
        solution["shapley"] = map_names_to_values(game.names, _convert_sign(game, shapley(game)))
    except TooLarge:
        solution["notes"].append("The game is too large for exact Shapley values: use rscg shapley.")
    if solution["shapley"] and rules != NO_RULES:
        solution["notes"].append("The Shapley value divides the grand coalition's value, ignoring the rules.")
    return solution


def _explain_missing_structures(game: Game | MarkovGame) -> str | None:
    if game.n_players > MAX_STRUCTURE_PLAYERS:
        return f"Groupings and the core are searched for up to {MAX_STRUCTURE_PLAYERS} players."
    if reason := explain_undefined_welfare(game):
        return (
            f"There is no grouping to choose, since separate groups cannot all earn their values: {reason}. "
            f"All together earn {game.table()[-1]:.8g}, which the Shapley value divides."
        )
    return None


def _add_structures(
    solution: Solution, solver: _StructureSolver, proposal: Floats | None, tolerance: float
) -> None:
    solution["optimal"] = solver.summarize_structure(solver.optimal_index)
    solution["core_empty"] = solver.is_core_empty()
    if not solution["costs"] and solver.is_strictly_subadditive():
        solution["notes"].append(
            "Every group earns less than its members alone. If the numbers are costs, say --costs."
        )
    if proposal is not None:
        solution["check"] = solver.check_proposal(proposal, tolerance)
    if len(solution["players"]) <= MAX_STABILITY_PLAYERS:
        solution["stable"] = solver.summarize_most_stable()
    else:
        solution["notes"].append(
            f"The most stable grouping is searched for up to {MAX_STABILITY_PLAYERS} players, "
            "so the amounts are those of the best one."
        )


def _convert_sign[Amount: (float, Floats)](game: Game | MarkovGame, amounts: Amount) -> Amount:
    """Convert between payoffs and payments in a cost game. Subtracting from 0 avoids a negative zero."""
    return 0.0 - amounts if game.costs else amounts


class _StructureSolver:
    """The solvers that concern a game's allowed structures."""

    def __init__(self, game: Game | MarkovGame, rules: Rules) -> None:
        self._game, self._rules, self._values = game, rules, game.table()
        self._structures = Structures(game.n_players, rules, game.names)
        self.optimal_index = int(self._structures.best(self._values))

    def summarize_structure(self, index: int) -> StructureSummary:
        """The structure of `index`, with its welfare, ε and nucleolus."""
        game, blocks = self._game, self._structures.structure(index)
        payoffs = nucleolus(self._values, index, rules=self._rules)
        summary = StructureSummary(
            structure=list_block_names(blocks, game.names),
            welfare=float(self._values[list(blocks)].sum()),
            epsilon=compute_structure_epsilon(self._values, blocks, self._structures.allowed),
            payoffs=map_names_to_values(game.names, _convert_sign(game, payoffs)),
        )
        if game.costs:
            summary["cost"] = _convert_sign(game, summary["welfare"])
        return summary

    def summarize_most_stable(self) -> StructureSummary:
        """One most stable structure: the optimal one, if it is among them."""
        with interpret_kernels(self._game.n_players <= _MAX_INTERPRETED_SEARCH_PLAYERS):
            stable = stable_structures(self._values, rules=self._rules)
            index = self.optimal_index if self.optimal_index in stable else stable.sample(0)
        return self.summarize_structure(index) | {"count": stable.count}

    def is_strictly_subadditive(self) -> bool:
        """Whether every group earns less than its members alone, as when costs are read as earnings."""
        values, is_group = self._values, get_coalition_sizes(self._game.n_players) > 1
        is_loss = values < build_additive_table(get_singleton_values(values))
        return bool(is_group.any() and values.min() >= 0 and is_loss[is_group].all())

    def is_core_empty(self) -> bool | None:
        """None if the rules forbid the grand coalition."""
        allowed = self._structures.allowed
        if not allowed[-1]:
            return None
        return compute_structure_epsilon(self._values, [len(allowed) - 1], allowed) > 0

    def check_proposal(self, proposal: Floats, tolerance: float) -> ProposalCheck:
        """Check `proposal` in the grand coalition, or in the optimal structure if only that is efficient."""
        game, payoffs = self._game, _convert_sign(self._game, proposal)
        indices = [0, self.optimal_index] if self._structures.allowed[-1] else [self.optimal_index]
        checks = {
            index: check_payoffs(self._values, payoffs, index, self._rules, tolerance) for index in indices
        }
        index, check = max(checks.items(), key=lambda item: item[1].efficient)
        blocks = self._structures.structure(index)
        return ProposalCheck(
            efficient=check.efficient,
            excess=check.excess,
            coalition=list_block_names([check.coalition], game.names)[0],
            in_core=check.in_core,
            structure=list_block_names(blocks, game.names),
            payoffs=map_names_to_values(game.names, proposal),
            total=float(proposal.sum()),
            due=_convert_sign(game, float(self._values[list(blocks)].sum())),
        )
