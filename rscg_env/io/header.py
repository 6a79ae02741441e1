"""Locating a table between its title and its footnotes."""

import re
from itertools import islice
from statistics import median_high

from rscg_env.io.decimals import is_number
from rscg_env.io.grid import MAX_HEADER_ROW, Row, RowTest, count_familiar_headings, is_standard_header
from rscg_env.io.options import Options, split_items
from rscg_env.io.text import LineError, casefold_text

_match_year = re.compile(r"(19|20)\d\d").fullmatch
_match_footnote = re.compile(r"[*†]|#(?![A-Z/0]+[!?]?$)|[-=_~`]{3}|\w[\w ]*: ").match


def find_header(rows: dict[int, Row], options: Options, is_data: RowTest) -> tuple[Row, int]:
    """Return the header's cells, which may be none, and the line after which the data begin."""
    if options.header is not None:
        if options.header and options.header not in rows:
            raise LineError(options.header, "the header's line is empty")
        return rows.get(options.header, ()), options.header
    widths = {line: sum(map(bool, row)) for line, row in islice(rows.items(), 4 * MAX_HEADER_ROW)}
    usual_width, top = median_high(widths.values()), list(islice(rows, MAX_HEADER_ROW))
    wide = [line for line in top if widths[line] >= min(usual_width, 2) and rows[line][0][:2] != "# "]
    data = [line for line in wide if is_data(rows[line])]
    if header := next((line for line in top if is_standard_header(rows[line])), None):
        for line in data:
            if line < header and 2 * widths[line] > usual_width:
                reason = f"this looks like data, but the header is on line {header}"
                raise LineError(line, f"{reason}; to ignore it, pass --header {header}")
        return rows[header], header
    if not data:
        return (rows[wide[0]], wide[0]) if wide else ((), 0)
    # Short rows such as `Year,2026` may precede the header of a wider table.
    full = next(line for line in [*wide, 0] if widths.get(line, usual_width) >= usual_width)
    first = next((line for line in data if line >= full), data[0]) if full not in data else data[0]
    if _is_header_of_years(rows[first], first, options):
        return rows[first], first
    above = [line for line in wide if line < first]
    if not above and first - 1 in rows and not rows[first - 1][0]:
        above = [first - 1]  # a pandas series has no heading over its index
    # A wrong choice among several leaves text among the numbers, which is an error and loses no row.
    header = max(above, key=lambda line: (count_familiar_headings(rows[line]), widths[line]), default=0)
    return rows.get(header, ()), header or first - 1


def is_footnote(row: Row) -> bool:
    return sum(map(bool, row)) == 1 and bool(_match_footnote("".join(row)))


def _is_header_of_years(row: Row, line: int, options: Options) -> bool:
    """Return whether a row with numbers is a header, as `Party,2021,2025` is."""
    numbers = list(filter(is_number, row))
    has_only_years = bool(numbers) and all(map(_match_year, numbers))
    requested = set(map(casefold_text, split_items(options.names) + split_items(options.value)))
    if requested & {casefold_text(cell) for cell in row if _match_year(cell) or not is_number(cell)}:
        return True
    if has_only_years and not count_familiar_headings(row):
        hint = f"pass --header 0 or --header {line}"
        raise LineError(line, f"this row could be data or a header of years: {hint}")
    return has_only_years or (numbers == ["0"] and count_familiar_headings(row) > 0)
