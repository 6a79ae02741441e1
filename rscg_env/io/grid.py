"""The cells of delimited text, a workbook, a pandas frame or a dict, as rows of strings."""

import csv
import io
import math
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from itertools import islice

lazy import pandas as pd

from rscg_env.io import vocabulary, workbook
from rscg_env.io.decimals import Numeral, is_number
from rscg_env.io.options import Options, Source
from rscg_env.io.text import LineError, casefold_text, read_text
from rscg_env.paths import expand_user_path

type Row = Sequence[str]
type RowTest = Callable[[Row], bool]
MAX_HEADER_ROW = 50
_STANDARD_HEADERS = [{"player", "weight"}, *({"coalition", name} for name in ("value", "payoff", "cost"))]


class Team(str):
    """A cell that came from Python as a collection of names, and needs no splitting."""

    members: tuple[str, ...]


@dataclass
class Grid:
    """The non-empty rows, by line number."""

    rows: dict[int, Row]
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)
    has_header: bool = False  # known from the source's type


def read_grid(source: Source, options: Options) -> Grid:
    path = expand_user_path(source) if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() in workbook.SUFFIXES:
        grids = [Grid({})]
        for values, notes in workbook.read_sheets(path, options.sheet):
            grids.append(grid := Grid(_convert_rows(values), notes=notes))
            rows = islice(grid.rows.values(), MAX_HEADER_ROW)
            if any(is_data_row(row) or count_familiar_headings(row) > 1 for row in rows):
                return grid
        return max(grids, key=lambda grid: len(grid.rows))
    if options.sheet is not None:
        raise ValueError(f"sheet applies only to a workbook: {', '.join(workbook.SUFFIXES)}")
    if not path:
        return Grid(_convert_rows(_get_python_rows(source, options)), has_header=True)
    text = read_text(path, options.encoding)
    if "\0" in text:
        raise ValueError("not text. A workbook needs its suffix; for UTF-16, pass --encoding utf-16-le")
    delimiter = _infer_delimiter(text[: 1 << 16])
    return Grid(dict(_parse_csv(text, delimiter, strict=True)), delimiter)


def is_data_row(row: Row) -> bool:
    return sum(map(bool, row)) > 1 and any(map(is_number, row))


def is_standard_header(row: Row) -> bool:
    return any(map(set(map(casefold_text, row)).issuperset, _STANDARD_HEADERS))


def count_familiar_headings(row: Row) -> int:
    return sum(casefold_text(cell) in vocabulary.FAMILIAR for cell in row)


def _parse_csv(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, Row]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line, row_count, width, strip = 1, 0, 0, cache(str.strip)  # with the cache, equal cells share memory
    try:
        for cells in reader:
            if any(row := tuple(map(strip, cells))):
                row_count, width = row_count + 1, max(width, len(row))
                workbook.check_cell_count(row_count, width)
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(line, f"cannot split the row into cells ({error}); check its quotes") from None


def _infer_delimiter(prefix: str) -> str:
    """Return the first delimiter that gives a standard header, else data rows, else several columns.

    `csv.Sniffer` takes the commas of `Ana;1,5` for delimiters, and fails on a title.
    """
    tables = {mark: dict(islice(_parse_csv(prefix, mark, False), 2 * MAX_HEADER_ROW)) for mark in "\t;,|"}
    for predicate in (is_standard_header, is_data_row, lambda row: len(row) > 1):
        counts = {delimiter: sum(map(predicate, rows.values())) for delimiter, rows in tables.items()}
        for delimiter, count in counts.items():
            if count and 2 * count >= max(counts.values()):
                return delimiter
    return ","


def _get_python_rows(source: Source, options: Options) -> list[Iterable[object]]:
    if isinstance(source, Mapping):
        return [("coalition", "value") if options.quota is None else ("player", "weight"), *source.items()]
    if not isinstance(source, pd.DataFrame | pd.Series):
        raise ValueError(f"expected a path, a pandas frame or a dict, got {type(source).__name__}")
    workbook.check_cell_count(len(source), math.prod(source.shape[1:]))
    is_row_counter = source.ndim == 2 and source.index.name is None and source.index.dtype.kind in "iu"
    frame = pd.DataFrame(source).reset_index(drop=is_row_counter)
    return [frame.columns, *frame.astype(object).where(frame.notna(), "").itertuples(index=False, name=None)]


def _convert_rows(values: Iterable[Iterable[object]]) -> dict[int, Row]:
    return {line: row for line, cells in enumerate(values, 1) if any(row := tuple(map(_format_cell, cells)))}


def _format_cell(value: object) -> str:
    if isinstance(value, str | bool | None):
        return "" if value is None else str(value).strip()
    if isinstance(value, tuple | list | set | frozenset):
        members = tuple(map(_format_cell, value))
        team = Team("+".join(members) or "∅")
        team.members = members
        return team
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return Numeral(value if isinstance(value, numbers.Integral) else str(float(value)).removesuffix(".0"))
    if isinstance(value, timedelta) and value.days >= 0:
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
    return str(value)
