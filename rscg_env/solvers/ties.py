"""Running the search to count, list or sample the most stable structures."""

from collections.abc import Iterator

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.games.coalitions import build_additive_table
from rscg_env.games.ranking import BELL, rank_batch
from rscg_env.games.structures import Structures
from rscg_env.progress import track_progress
from rscg_env.solvers.programs import Criterion
from rscg_env.solvers.search import (
    COUNTING,
    LISTING,
    SAMPLING,
    Search,
    advance_search,
    count_small_game,
    sample_small_games,
    start_search,
)
from rscg_env.solvers.symmetry import expand_orbits, find_symmetric_players, sample_orbit

MAX_STORED_TIES = 64  # up to this many ties are listed without a second search
_MAX_SMALL_PLAYERS = 9  # searches of this size are too short to need a pause
_LISTING_BATCH_SIZE = 1 << 14


class TieSearch:
    """The most stable structures of one game. Players are renumbered so that symmetric ones are adjacent."""

    _representatives: Ints | None = None  # [n]; None until symmetry has been checked
    _original_bitmasks: Ints | None = None  # [2**n]; None unless the players were renumbered
    _orbits: Ints | None = None  # [orbits, n]: one structure per orbit of ties, if `count_ties` stored all

    def __init__(self, values: Floats, counts: Floats, criterion: Criterion, structures: Structures) -> None:
        self._game, self._structures = (values, counts, criterion), structures

    def count_ties(self) -> tuple[float, int, float]:
        """The minimum ε, the number of structures that attain it, and the tolerance of a tie."""
        is_finished = False
        if self._structures.n_players <= _MAX_SMALL_PLAYERS:
            values, counts, criterion = self._game
            is_finished, epsilon, count, tolerance, orbits = count_small_game(
                values, counts, criterion[:], MAX_STORED_TIES
            )
        if not is_finished:
            search = self._run_search(COUNTING, 0.0, MAX_STORED_TIES)
            _, epsilon, tolerance, count, n_solutions, *_ = search.state.item()
            orbits = search.solutions[:n_solutions]
        self._epsilon = float(epsilon)
        self._count = int(count) or self._structures.count  # nothing is counted if all tie
        if len(orbits) < MAX_STORED_TIES:
            self._orbits = orbits
        return self._epsilon, self._count, float(tolerance)

    def sample_tie(self, uniform: float) -> int:
        """The index of the tie that `uniform` in [0, 1) selects."""
        search = self._run_search(SAMPLING, uniform, 1)
        if search.state["all_tied"][0]:
            return int(uniform * self._structures.count)
        rng = np.random.default_rng(int(uniform * 2**53))
        return int(
            self._rank_blocks(sample_orbit(search.solutions[0], self._get_representatives(), rng)[None])[0]
        )

    def list_ties(self) -> Ints:
        """The indices [count] of the ties, unordered. `count_ties` must be called first."""
        if self._count == self._structures.count:
            return np.arange(self._count)
        if self._orbits is not None and len(self._orbits) == self._count:
            return self._rank_blocks(self._orbits)
        indices, listed_count = np.empty(self._count, np.int64), 0
        with track_progress("Listing the most stable groupings") as report_progress:
            for orbits in self._iter_orbits() if self._orbits is None else [self._orbits]:
                for blocks in expand_orbits(orbits, self._get_representatives()):
                    indices[listed_count : listed_count + len(blocks)] = self._rank_blocks(blocks)
                    listed_count += len(blocks)
                    report_progress(listed_count / self._count)
                report_progress(listed_count / self._count)
        assert listed_count == self._count
        return indices

    def _iter_orbits(self) -> Iterator[Ints]:
        """One structure per orbit of ties, in batches [orbits, n], by repeating the counting search."""
        search, is_finished = self._start_search(LISTING, 0.0, _LISTING_BATCH_SIZE), False
        state = search.state[0]
        while not is_finished:
            is_finished = advance_search(search)
            yield search.solutions[: state["n_solutions"] if state["epsilon"] == self._epsilon else 0]
            state["n_solutions"] = 0

    def _rank_blocks(self, blocks: Ints) -> Ints:
        original = blocks if self._original_bitmasks is None else self._original_bitmasks[blocks]
        return rank_batch(self._structures.ranking, original)

    def _get_representatives(self) -> Ints:
        return (
            np.arange(self._structures.n_players) if self._representatives is None else self._representatives
        )

    def _start_search(self, mode: int, uniform: float, capacity: int) -> Search:
        search = start_search(*self._game, self._get_representatives(), mode, uniform, capacity)
        if self._representatives is None and self._renumber_players(search):
            search = start_search(*self._game, self._get_representatives(), mode, uniform, capacity)
        return search

    def _renumber_players(self, search: Search) -> bool:
        """Make symmetric players adjacent, and return whether there are any."""
        values, counts, criterion = self._game
        resolution = search.state["tolerance"].item()
        classes = find_symmetric_players(values, counts, criterion, search.program.budgets, resolution)
        self._representatives = classes
        if classes.tolist() == list(range(len(classes))):
            return False
        order = np.argsort(classes, kind="stable")
        self._representatives = np.searchsorted(classes[order], classes[order])
        self._original_bitmasks = original = build_additive_table(1 << order)
        criterion = criterion._replace(allowed=criterion.allowed[original])
        self._game = values[original], counts[original], criterion
        return True

    def _run_search(self, mode: int, uniform: float, capacity: int) -> Search:
        search = self._start_search(mode, uniform, capacity)
        if advance_search(search):
            return search
        # The last player's block descends from the highest bitmask. Each is weighted by its completions.
        top_bit = search.top_bits[0]
        completions = np.cumsum(BELL[np.bitwise_count(np.arange(top_bit))])
        with track_progress("Searching for the most stable groupings") as report_progress:
            while not advance_search(search):
                report_progress(completions[max(2 * top_bit - search.path[0] - 2, 0)] / completions[-1])
        return search


def sample_stable_structures(
    values: Floats, counts: Floats, criterion: Criterion, structures: Structures, uniforms: Floats
) -> Ints:
    """For each row of `values` and `counts` [batch, 2**n], the stable structure that `uniforms` selects."""
    if structures.n_players > _MAX_SMALL_PLAYERS:
        searches = (TieSearch(*game, criterion, structures) for game in zip(values, counts, strict=True))
        return np.fromiter(map(TieSearch.sample_tie, searches, uniforms.tolist(), strict=True), np.int64)
    blocks = sample_small_games(values, counts, criterion, np.arange(structures.n_players), uniforms)
    indices, has_solution = (uniforms * structures.count).astype(np.int64), blocks[:, 0] > 0
    indices[has_solution] = rank_batch(structures.ranking, blocks[has_solution])
    return indices
