"""A log of what teams scored, and the function that applies a layout to a table."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.coalitions import encode_bitmasks
from rscg_env.io import vocabulary
from rscg_env.io.grid import Row, is_data_row
from rscg_env.io.layout import Layout, infer_layout
from rscg_env.io.options import GAME_OPTIONS, Source, parse_options
from rscg_env.io.players import Memberships, find_typos, parse_teams
from rscg_env.io.roles import is_lower_better
from rscg_env.io.scores import (
    has_outcomes,
    parse_outcomes,
    parse_score_pairs,
    parse_winners,
    split_score_pairs,
)
from rscg_env.io.table import Column, Sides, Table
from rscg_env.io.text import (
    LineError,
    casefold_text,
    format_items,
    normalize_label,
    prefix_errors,
    quote_value,
)
from rscg_env.io.totals import drop_team_total
from rscg_env.limits import MAX_PLAYERS, MAX_STRUCTURE_PLAYERS


class History(NamedTuple):
    """Each coalition's count, sample mean and sample deviation, [2**n], 0 where undefined."""

    names: tuple[str, ...]
    counts: Floats
    means: Floats
    stds: Floats


@dataclass(frozen=True, eq=False)
class Log:
    """One row for each time that a team played, in the order of the file.

    Attributes:
        membership: sparse booleans [rows, n]; `members` is the dense form.
        scores: [rows]; higher is better. With `costs`, they are minus the file's numbers.
        matches: [rows]; the sides of one match share an index, and a row with no opponent has -1.
        days: returns each row's date in days, [rows], or raises ValueError.
        notes: what was read as what, ending with the `warnings`.
    """

    names: tuple[str, ...]
    membership: csr_array[np.bool_, tuple[int, int]]
    scores: Floats
    matches: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    days: Callable[[], Floats] = field(default_factory=lambda: partial(_parse_days, None, None, []))
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    costs: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "membership", csr_array(self.membership).astype(np.bool_, copy=False))
        if not len(self.matches):
            object.__setattr__(self, "matches", np.full(len(self.scores), -1))

    @cached_property
    def members(self) -> Bools:
        return self.membership.toarray()

    @property
    def team_sizes(self) -> Ints:
        return np.diff(self.membership.indptr).astype(np.int64)

    @property
    def outcomes_only(self) -> bool:
        """Whether every score is a win (1), a draw (0.5) or a loss (0), so that there are no margins."""
        return bool(np.isin(self.scores, (0, 0.5, 1)).all())

    @cached_property
    def opponents(self) -> Ints:
        """The index of the other row in a match of exactly two sides, else -1; [rows]."""
        labels, rows = self.matches + 1, np.arange(len(self.scores))
        is_paired = (np.bincount(labels)[labels] == 2) & (labels > 0)
        return np.where(is_paired, np.bincount(labels, rows)[labels] - rows, -1).astype(np.int64)

    def compute_history(self) -> History:
        n_players = len(self.names)
        if n_players > MAX_STRUCTURE_PLAYERS:
            raise ValueError(f"a history takes at most {MAX_STRUCTURE_PLAYERS} players, got {n_players}")
        coalitions, size = encode_bitmasks(self.members), 1 << n_players
        counts = np.bincount(coalitions, minlength=size).astype(np.float64)
        means = np.bincount(coalitions, self.scores, size) / np.maximum(counts, 1)
        squares = np.bincount(coalitions, (self.scores - means[coalitions]) ** 2, size)
        return History(self.names, counts, means, np.sqrt(squares / np.maximum(counts - 1, 1)))


def read_log(source: Source, **options: object) -> Log:
    """Read a log from delimited text, a workbook or a pandas frame.

    Args:
        source: the path or the frame.
        options: those of `load_game` for tables, `date`, `date_format`, and three that set the layout:
            `sides`, the columns of each side, such as [["WF", "WB"], ["LF", "LB"]]; `winner`, "first",
            "second" or a column; `group_by`, for one row per player, the keys of the match and then the side.
    """
    with prefix_errors(source):
        table = Table(source, parse_options(options, GAME_OPTIONS), _is_result_row)
        return _apply_layout(table, infer_layout(table))


def load_history(path: Source, **options: object) -> History:
    """Return each coalition's count, mean and deviation in a log. The arguments are those of `read_log`."""
    log = read_log(path, **options)
    for message in log.warnings:
        warnings.warn(message, stacklevel=2)
    with prefix_errors(path):
        return log.compute_history()


def _is_result_row(row: Row) -> bool:
    has_outcome = "+" in "".join(row) and any(casefold_text(cell) in vocabulary.OUTCOMES for cell in row)
    return is_data_row(row) or (sum(map(bool, row)) > 1 and (has_outcome or any(map(split_score_pairs, row))))


def _apply_layout(table: Table, layout: Layout) -> Log:
    if layout.winner is None and all(column.kind == "numbers" for column in layout.scores):
        drop_team_total(table, [*side for side in layout.sides], layout.scores)
    for key in layout.team_keys:
        key.map_cells(lambda cell: cell or None, "a label in every row")
    # An entry is one side in one row. Several entries form a team only under `team_keys`.
    row_count, side_count = len(table.lines), len(layout.sides)
    entry_teams = _index_labels(layout.team_keys) if layout.team_keys else np.arange(row_count * side_count)
    first_entries = np.unique(entry_teams, return_index=True)[1]
    rows = first_entries // side_count
    memberships = parse_teams(table, layout.sides, entry_teams.reshape(row_count, -1), MAX_PLAYERS, True)
    labels = _index_labels(layout.match_keys)[rows] if layout.match_keys else rows
    _check_teams(memberships, labels, np.array(table.lines)[rows])
    scores, costs = _parse_results(table, layout)
    for row in np.flatnonzero(scores != scores[first_entries][entry_teams])[:1]:
        reason = f"the score differs from a teammate's on line {table.lines[rows[entry_teams[row]]]}"
        raise LineError(table.lines[row], f"{reason}; --group-by must identify one side of one match")
    is_match, matches = np.bincount(labels)[labels] > 1, np.full(len(rows), -1)
    matches[is_match] = np.unique(labels[is_match], return_inverse=True)[1]
    for row in rows[~is_match][: int(is_match.any())]:
        table.warnings.append(f"Not every team has an opponent: see line {table.lines[row]}.")
    _report_empty_members(table, layout.sides)
    first_lines, teams, players = memberships
    table.warnings += find_typos(first_lines, memberships.find_rare_names(), min_length=3)
    days = partial(_parse_days, layout.date, table.options.date_format, rows)
    membership = csr_array((np.ones(len(teams), np.bool_), (teams, players)))
    notes = table.describe_roles(), tuple(table.warnings)
    return Log(tuple(first_lines), membership, scores[first_entries], matches, days, *notes, costs)


def _check_teams(memberships: Memberships, match_labels: Ints, lines: Ints) -> None:
    """Reject an empty team, and a player in two teams of one match. The arrays are [teams]."""
    names, teams, players = list(memberships.first_lines), memberships.teams, memberships.players
    for line in lines[np.bincount(teams, minlength=len(lines)) == 0][:1]:
        raise LineError(line, "the coalition is an empty cell")
    keys = np.sort(match_labels[teams] * len(names) + players)
    labels, repeated = np.divmod(keys[1:][np.diff(keys) == 0], len(names))
    if len(invalid := np.unique(lines[np.isin(match_labels, labels)])):
        hint = f"To leave out such matches: --skip {','.join(map(str, invalid[:100]))}"
        raise LineError(invalid[0], f"{quote_value(names[repeated[0]])} is on both sides. {hint}")


def _report_empty_members(table: Table, sides: Sides) -> None:
    """Add a note if a member's cell is empty, since the name may have been omitted by mistake."""
    columns = [column for side in sides if len(side) > 1 for column in side if not column.is_boolean]
    cells = (*zip(table.lines, column.cells, strict=True) for column in columns)
    if lines := sorted({line for line, cell in cells if cell in vocabulary.MISSING}):
        table.notes.append(f"An empty member cell is read as a smaller team: line {format_items(lines)}.")


def _index_labels(keys: Sequence[Column]) -> Ints:
    """Number the distinct combinations of `keys`, [rows]. A row with an empty key gets its own index."""
    indices: dict[object, int] = {}
    rows = enumerate(zip(*(key.map_cells(normalize_label, "a label") for key in keys), strict=True))
    return np.array([indices.setdefault(label if all(label) else row, len(indices)) for row, label in rows])


def _parse_results(table: Table, layout: Layout) -> tuple[Floats, bool]:
    """Return each entry's score, of which higher is better, and whether the file's numbers were negated."""
    winner = layout.winner
    if winner is None:
        return _parse_score_columns(table, layout)
    is_first = [float(winner == "first")] * len(table.lines)
    outcomes = np.array(parse_winners(winner, layout.sides) if isinstance(winner, Column) else is_first)
    if layout.scores:
        try:
            scores, costs = _parse_score_columns(table, layout)
            for row in np.flatnonzero(abs(np.sign(scores[::2] - scores[1::2]) - (2 * outcomes - 1)) > 0)[:1]:
                raise LineError(table.lines[row], "the scores contradict the winner")
            return scores, costs
        except ValueError as error:
            if table.options.value:
                raise
            table.assign_role("", layout.scores)
            table.notes.append(f"The scores are ignored, because of {str(error).split('. ')[0]}.")
    if isinstance(winner, Column) and (unknown := np.flatnonzero(np.isnan(outcomes)).tolist()):
        raise winner.make_cell_error(unknown, "1 or 2, the names of one side, or draw")
    table.notes.append("A win counts 1, a draw 0.5 and a loss 0.")
    return np.column_stack([outcomes, 1 - outcomes]).ravel(), False


def _parse_score_columns(table: Table, layout: Layout) -> tuple[Floats, bool]:
    costs = bool(table.options.costs)
    if layout.has_pairs:
        scores = np.array(parse_score_pairs(layout.scores, layout.sides), np.float64).ravel()
    elif all(map(has_outcomes, layout.scores)):
        scores = np.array(list(map(parse_outcomes, layout.scores))).T.ravel()
    else:
        scores = table.parse_floats(layout.scores).T.ravel()
        costs = is_lower_better(table, min(layout.scores, key=lambda c: c.has_word(vocabulary.OPPONENT)))
    return 0.0 - scores if costs else scores, costs


def _parse_days(column: Column | None, date_format: str | None, rows: Ints | list[int]) -> Floats:
    if column is None:
        raise ValueError("the log has no column of dates that could be found: name it with --date")
    return np.array(column.parse_days(date_format))[rows]
