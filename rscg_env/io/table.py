"""A table as columns, each of which gets a role or is reported as ignored."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal

import numpy as np

from rscg_env.arrays import Floats
from rscg_env.io import vocabulary
from rscg_env.io.dates import match_date, parse_dates
from rscg_env.io.decimals import NotNumberError, NumberParser, is_number, match_duration
from rscg_env.io.grid import Row, RowTest, is_data_row, read_grid
from rscg_env.io.header import find_header, is_footnote
from rscg_env.io.options import Items, Options, Source, parse_line_ranges, split_items
from rscg_env.io.text import LineError, casefold_text, format_items, normalize_text, quote_value, split_words
from rscg_env.limits import MAX_PAYOFF

SAMPLE_SIZE = 300  # cells from which a column's content is inferred
_match_error_code = re.compile(r"#(?:[A-Z/0]+[!?]|N/[AD]|NV|GETTING_DATA)").fullmatch
_match_plain_heading = re.compile(r"[^\W\d][\w .()%#/-]*").fullmatch


@dataclass(eq=False)
class Column:
    number: int  # from 1
    heading: str
    cells: list[str]
    lines: list[int]  # shared with the table
    role: str = ""
    unit: str = ""

    def __str__(self) -> str:
        return quote_value(self.heading) if self.heading else f"column {self.number}"

    @cached_property
    def words(self) -> list[str]:
        """The heading's words, without a unit in brackets."""
        return split_words(re.sub(r"[(\[（].*", "", self.heading) or self.heading)

    @cached_property
    def sample(self) -> list[str]:
        """The first cells that hold a value."""
        cells = (cell for cell in self.cells if cell not in vocabulary.MISSING)
        return [cell for cell in islice(cells, SAMPLE_SIZE) if not _match_error_code(cell)]

    @cached_property
    def kind(self) -> Literal["empty", "dates", "numbers", "text"]:
        if not any(self.cells):
            return "empty"
        return "dates" if self.is_mostly(match_date) else "numbers" if self.is_mostly(is_number) else "text"

    @cached_property
    def is_boolean(self) -> bool:
        return all(casefold_text(cell) in vocabulary.BOOLEANS for cell in self.sample)

    @cached_property
    def is_label(self) -> bool:
        """Whether the column only identifies rows, rounds, courts or the like."""
        if words := [word for word in self.words if not word.isdigit()]:
            return set(words) <= vocabulary.LABEL or words[-1] == "id"
        counts = [int(cell) for cell in self.sample if cell.isdecimal() and len(cell) < 10]
        is_counter = len(counts) > 1 and all(second == first + 1 for first, second in pairwise(counts))
        return self.heading == "#" or (is_counter and not self.heading)

    def is_mostly(self, predicate: Callable[[str], object]) -> bool:
        return 2 * sum(map(bool, map(predicate, self.sample))) >= max(len(self.sample), 1)

    def has_word(self, words: Iterable[str]) -> bool:
        return not set(self.words).isdisjoint(words)

    def map_cells[T](self, convert: Callable[[str], T | None], expected: str) -> list[T]:
        """Convert each cell, calling `convert` once per distinct one. None marks an invalid cell."""
        values = {cell: convert(cell) for cell in set(self.cells)}
        results = [value for cell in self.cells if (value := values[cell]) is not None]
        if len(results) < len(self.cells):
            invalid_rows = [row for row, cell in enumerate(self.cells) if values[cell] is None]
            raise self.make_cell_error(invalid_rows, expected)
        return results

    def make_cell_error(self, rows: Sequence[int], expected: str) -> LineError:
        cell, line = self.cells[rows[0]], self.lines[rows[0]]
        reason = f"{self} must hold {expected}, got {quote_value(cell) if cell else 'an empty cell'}"
        if len(rows) < min(len(self.lines), 100):
            reason += f". To leave out such rows: --skip {','.join(str(self.lines[row]) for row in rows)}"
        is_heading = rows[0] < 2 and cell not in vocabulary.MISSING
        return LineError(line, reason + f". If this is the header: --header {line}" * is_heading)

    def parse_days(self, date_format: str | None) -> list[float]:
        return self.map_cells(parse_dates(get_first_lines(self), date_format).get, "a date")

    def parse_booleans(self) -> list[float]:
        return self.map_cells(lambda cell: vocabulary.BOOLEANS.get(casefold_text(cell)), "yes or no")


type Sides = list[list[Column]]  # the columns of names of each side


def get_first_lines(*columns: Column) -> dict[str, int]:
    """Map each distinct cell of `columns`, in reading order, to the first line that holds it."""
    first_lines: dict[str, int] = {}
    for line, cells in zip(columns[0].lines, zip(*(c.cells for c in columns), strict=True), strict=True):
        for cell in cells:
            first_lines.setdefault(cell, line)
    return first_lines


def filter_by_words(columns: Iterable[Column], words: Iterable[str]) -> list[Column]:
    return [column for column in columns if column.has_word(words)]


class Table:
    """The columns of `source`, without titles and footnotes. `is_data` tells a data row from a header."""

    def __init__(self, source: Source, options: Options, is_data: RowTest = is_data_row) -> None:
        grid = read_grid(source, options)
        self.options, self.delimiter, self.notes = options, grid.delimiter, grid.notes
        self.is_workbook, self.warnings = not (grid.delimiter or grid.has_header), list[str]()
        skipped, rows = parse_line_ranges(options.skip), grid.rows
        if skipped:
            rows = {line: row for line, row in rows.items() if not any(line in lines for lines in skipped)}
        if not rows:
            raise ValueError("the file is empty")
        header, start = (rows.get(1, ()), 1) if grid.has_header else find_header(rows, options, is_data)
        body = {line: row for line, row in rows.items() if line > start and row != header}
        while body and is_footnote(next(reversed(body.values()))):
            body.popitem()
        if not body:
            raise LineError(start, "there are no rows below the header")
        if outside := [line for line in rows if line not in body and not (header and line == start)]:
            plural = "s" * (len(outside) > 1)
            self.notes.append(f"Left out as titles or footnotes: line{plural} {format_items(outside)}.")
        if header and grid.delimiter:
            _check_widths(header, body, grid.delimiter)
        self.lines, self.columns = list(body), list[Column]()
        for index in range(max(len(header), max(map(len, body.values())))):
            heading, *cells = [row[index] if index < len(row) else "" for row in (header, *body.values())]
            if heading or any(cells):
                self.columns.append(Column(index + 1, normalize_text(heading), cells, self.lines))

    def find_column(self, heading: str) -> list[Column]:
        """Return the column under `heading`, in any letter case, as a list of at most one."""
        matches = [col for col in self.columns if casefold_text(col.heading) == casefold_text(heading)]
        if len(matches) > 1:
            numbers = " and ".join(str(column.number) for column in matches)
            raise ValueError(f"the column {quote_value(heading)} is there twice, as numbers {numbers}")
        return matches

    def select_columns(self, option: Items) -> list[Column]:
        """Return the columns that `option` names by heading, or by number from 1."""
        selected = []
        for name in split_items(option, [column.heading for column in self.columns]):
            matches = self.find_column(name) or [col for col in self.columns if str(col.number) == name]
            if not matches:
                raise self.make_error(f"there is no column {quote_value(name)}", "Use a heading or a number")
            selected += matches
        return selected

    def get_unassigned(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if not column.role and column.kind in kinds]

    def assign_role(self, role: str, columns: list[Column]) -> list[Column]:
        """Record that `columns` are read as `role`. They must hold no error cell."""
        for column in columns:
            column.role = role
            for code in filter(_match_error_code, column.cells) if "#" in "".join(column.cells) else ():
                address = f"{_format_column_letters(column.number)}{self.lines[column.cells.index(code)]}"
                raise ValueError(f"cell {address} holds the error {code}: correct it, or --skip its line")
        return columns

    def make_error(self, reason: str, hint: str) -> ValueError:
        """Return an error that lists the columns; `hint` gives the options that choose among them."""
        items = (f"{c.number} {quote_value(c.heading or c.cells[0])} ({c.kind})" for c in self.columns)
        return ValueError(f"{reason}. The columns are {format_items(items, 40)}. {hint}")

    def format_option(self, flag: str, *groups: Sequence[Column]) -> str:
        """Return `flag` and its argument for each group of columns, as typed in a shell."""
        headings = {casefold_text(column.heading) for column in self.columns}
        is_usable = len(headings) == len(self.columns) and all(map(_match_plain_heading, headings))
        names = ([col.heading if is_usable else str(col.number) for col in group] for group in groups)
        return " ".join(f"{flag} {shlex.quote(','.join(group))}" for group in names)

    def parse_numerals(self, columns: Sequence[Column]) -> list[list[str]]:
        """Return the numbers of `columns` in Python's notation, with no digit lost."""
        parser = NumberParser(self.delimiter, self.options.decimal)
        for column in columns:
            try:
                column.unit = parser.add_column(get_first_lines(column))
            except NotNumberError:
                rows = [row for row, c in enumerate(column.cells) if not (is_number(c) or match_duration(c))]
                raise column.make_cell_error(rows, "a number") from None
        numerals = zip(parser.get_numerals(), columns, strict=True)
        return [[by_cell[cell] for cell in column.cells] for by_cell, column in numerals]

    def parse_floats(self, columns: Sequence[Column]) -> Floats:
        """Return the numbers of `columns`, [columns, rows]."""
        values = np.array([list(map(float, numerals)) for numerals in self.parse_numerals(columns)])
        for index, row in np.argwhere(np.abs(values) > MAX_PAYOFF)[:1]:
            cell = columns[index].cells[row]
            raise LineError(self.lines[row], f"{quote_value(cell)} is outside ±{MAX_PAYOFF:g}")
        return values

    def drop_row(self, row: int) -> None:
        del self.lines[row]
        for column in self.columns:
            del column.cells[row]

    def describe_roles(self) -> tuple[str, ...]:
        """Return a sentence on the role of every column, followed by the notes and warnings."""
        roles: dict[str, list[str]] = {}
        for column in self.columns:
            roles.setdefault(column.role, []).append(str(column) + (column.unit and f", in {column.unit}"))
        ignored = f" Ignored: {format_items(roles.pop(''))}." if "" in roles else ""
        assigned = "; ".join(f"{role} from {format_items(names)}" for role, names in roles.items())
        size = f"{len(self.lines):,} row{'s' * (len(self.lines) > 1)}"
        size += "" if any(column.heading for column in self.columns) else " with no header"
        return (f"Read {size}: {assigned}.{ignored}", *self.notes, *self.warnings)


def _check_widths(header: Row, rows: dict[int, Row], delimiter: str) -> None:
    """Reject a row that extends past the header, as `Ana,1,5` does when 1,5 is one number."""
    width = max(number for number, heading in enumerate(header, 1) if heading)
    for line, row in rows.items() if set(map(len, rows.values())) != {len(header)} else ():
        if any(row[width:]):
            hint = f"put quotes around a cell that holds {delimiter!r}"
            raise LineError(line, f"the row has {len(row)} cells but the header has {width}; {hint}")


def _format_column_letters(number: int) -> str:
    return _format_column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
