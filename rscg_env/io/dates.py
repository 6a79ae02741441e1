"""Dates as numbers of days."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from rscg_env.io.text import LineError, quote_value

match_date = re.compile(
    r"(?:[^\W\d]{3,9},? )??"  # a weekday
    r"(\d{1,4}[-/.年] ?\d\d?[-/.月] ?\d{1,4}|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4}|[^\W\d]{3,9} \d\d?,? \d{4})"
    r"[.日]?(?:[ T,].*)?"  # a time of day
).fullmatch
_FIELD_ORDERS = ("Ymd", "dmY", "mdY", "dmy", "mdy", "dbY", "dBY", "dby", "bdY", "BdY")  # strptime's codes


def parse_dates(first_lines: Mapping[str, int], date_format: str | None) -> dict[str, float]:
    """Convert each cell to days. One format must fit all cells, and no other may give different days."""
    results = []
    for name in [date_format] if date_format else ["iso", "serial", *_FIELD_ORDERS]:
        results.append(days := dict[str, float]())
        with suppress(ValueError):
            for cell in first_lines:
                moment = datetime.strptime(cell, name) if date_format else _parse_date(cell, name)
                days[cell] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400
        if len(results[0]) == len(first_lines):
            return days
    best = max(results, key=len)
    rivals = [days for days in results if len(days) == len(first_lines)]
    for cell, line in first_lines.items():
        if cell not in best:
            reason = f"cannot read {quote_value(cell)} as a date like the others"
            raise LineError(line, f"{reason}. Write 2026-01-31, or pass --date-format")
        if any(days[cell] != best[cell] for days in rivals):
            hint = "pass its order, as in --date-format %d/%m/%Y"
            raise LineError(line, f"the date {quote_value(cell)} is ambiguous: {hint}")
    return best


def _parse_date(cell: str, name: str) -> datetime:
    if name == "iso":
        return datetime.fromisoformat(cell)
    if name == "serial" and re.fullmatch(r"\d{1,13}(\.\d+)?", cell):
        count = float(cell)  # a spreadsheet's days, or Unix time in seconds or milliseconds
        unit = 86_400 if count < 1e6 else 1 if count < 1e11 else 0.001
        return datetime(1970, 1, 1) + timedelta(seconds=count * unit)
    match = match_date(cell)
    if not match or name == "serial" or (name[0] == "m" and "." in match[1]):  # no locale writes m.d.Y
        raise ValueError(cell)
    return datetime.strptime(re.sub(r"[-/., 年月]+", " ", match[1]), " ".join(f"%{code}" for code in name))
