"""The structure of highest welfare."""

from typing import NamedTuple

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.best import find_optimal_blocks
from rscg_env.games.markov import GameLike
from rscg_env.games.ranking import Ranking, rank_batch, unrank_allowed
from rscg_env.games.rules import RulesLike
from rscg_env.games.structures import Structure, get_game_structures
from rscg_env.limits import MAX_STRUCTURE_PLAYERS
from rscg_env.solvers.welfare import get_welfare_table


class OptimalStructure(NamedTuple):
    """The blocks as bitmasks, their index among the allowed structures, and their total value."""

    structure: Structure
    index: int  # type: ignore[assignment]
    welfare: float


def optimal_structure(values: GameLike, rules: RulesLike = None) -> OptimalStructure:
    """The allowed partition with the highest total value, for a game or a value table [2**n]."""
    table = get_welfare_table(values, MAX_STRUCTURE_PLAYERS)
    index, blocks = _find_optimum(*get_game_structures(values, table, rules).ranking, table)
    structure = tuple(blocks.tolist())
    return OptimalStructure(structure, index, sum(map(table.item, structure)))


@kernel
def _find_optimum(coalitions: Ints, partition_counts: Ints, sparse: bool, table: Floats) -> tuple[int, Ints]:
    """The optimal index and its blocks, in one call: dispatch costs more than solving a small game."""
    ranking = Ranking(coalitions, partition_counts, sparse)
    blocks = find_optimal_blocks(ranking, table.reshape(1, -1))
    index = rank_batch(ranking, blocks)[0]
    return index, blocks[0, : unrank_allowed(ranking, index, blocks[0])]
