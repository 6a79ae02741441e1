"""Detecting rows of totals by their arithmetic, so that they are not read as players."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from rscg_env.arrays import Bools, Floats
from rscg_env.io import vocabulary
from rscg_env.io.options import split_items
from rscg_env.io.table import Column, Table
from rscg_env.io.text import LineError, casefold_text, format_items, quote_value, split_words

_MAX_ROWS_AFTER_TOTAL = 3  # such as "majority" or "turnout"


def is_total_label(name: str) -> bool:
    return not vocabulary.TOTAL.isdisjoint(split_words(name))


def drop_voter_total(table: Table, names: Column, weights: Sequence[Column]) -> None:
    """Drop a row that its name and its `weights` both show to be the total. Raise if a row is ambiguous."""
    is_labelled = np.array(list(map(is_total_label, names.cells)))
    is_total = np.full(len(is_labelled), bool(weights))
    is_candidate = is_total | is_labelled
    for numerals in table.parse_numerals(weights):
        values, tolerances, is_sum = _compare_with_sum(numerals, is_labelled)
        is_total &= is_sum
        is_sum |= is_labelled & (values > np.median(values)) & (values == values.max())
        for step in (1, -1):
            is_sum[::step][_find_partial_sums(values[::step], tolerances[::step], is_labelled[::step])] = True
        is_candidate &= is_sum
    _resolve_totals(table, {row: names.cells[row] for row in np.flatnonzero(is_candidate).tolist()}, is_total)


def drop_team_total(table: Table, names: Sequence[Column], values: Sequence[Column]) -> None:
    """As `drop_voter_total`, for a first or last row whose name occurs in no team."""
    rows = [0, len(table.lines) - 1] if len(table.lines) > 2 else []
    labels = {row: label for row in rows if (label := _get_unmatched_label(row, names)) is not None}
    if labels:
        is_labelled = np.isin(range(len(table.lines)), [row for row in labels if is_total_label(labels[row])])
        is_total = np.all([_compare_with_sum(c, is_labelled)[2] for c in table.parse_numerals(values)], 0)
        # A first row with no name is the empty coalition, whatever its value.
        rows = [row for row in labels if is_labelled[row] or (is_total[row] and (row or labels[row]))]
        _resolve_totals(table, {row: labels[row] for row in rows}, is_total)


def _get_unmatched_label(row: int, names: Sequence[Column]) -> str | None:
    """Return the only name in `row`, if no other row holds a word of it."""
    label, *others = {column.cells[row] for column in names} - {""} or {""}
    if others or "+" in label or label in ("∅", "{}"):
        return None
    words = re.findall(r"\w+", label)
    if (label.isupper() or label.isdigit()) and not is_total_label(label):
        words += label  # a team such as AB
    search = re.compile(rf"\b(?:{'|'.join(map(re.escape, words))})\b", re.IGNORECASE).search
    cells = (cell for column in names for index, cell in enumerate(column.cells) if index != row)
    return None if words and any(map(search, cells)) else label


def _resolve_totals(table: Table, labels: Mapping[int, str], is_total: Bools) -> None:
    """Drop the one candidate row in `labels` if it is certainly the total; otherwise raise."""
    keep = set(map(casefold_text, split_items(table.options.keep, list(labels.values()))))
    labels = {row: label for row, label in labels.items() if casefold_text(label) not in keep}
    lines, names = [table.lines[row] for row in labels], format_items(map(quote_value, labels.values()))
    for row, label in labels.items():
        if len(labels) > 1 or not is_total[row] or (label and not is_total_label(label)):
            hint = f"To leave it out, pass --skip {','.join(map(str, lines))}; for a player, pass --keep"
            reason = f"{names}: a sum of other rows, or a player? {hint}"
            raise LineError(lines[0], f"{reason} {quote_value(','.join(labels.values()))}")
        table.notes.append(f"Left out as the total of the other rows: line {lines[0]}, {names}.")
        table.drop_row(row)


def compute_rounding_error(numerals: Sequence[str]) -> float:
    """Return the largest error that rounding to their written precision causes in the sum of `numerals`."""
    exponents = [int(Decimal(text).as_tuple().exponent) for text in numerals[:1000] if len(text) < 400]
    return len(numerals) * 10.0 ** max(min([0, *exponents]), -300) / 2


def _compare_with_sum(numerals: list[str], is_labelled: Bools) -> tuple[Floats, Floats, Bools]:
    """Return the values, their rounding tolerances, and which equal the sum of all others; each [rows]."""
    values = np.array(list(map(float, numerals))).clip(-1e300, 1e300)
    # Shares that sum to 99% are common, but so is a party with 151 seats of 301.
    relative = np.where(is_labelled | np.isin(values, (1, 100)), 0.02, 0.001)
    tolerances = np.minimum(compute_rounding_error(numerals), relative * abs(values)) + 1e-12 * abs(values)
    is_sum = (abs(2 * values - values.sum()) <= tolerances) & (values != 0) & (np.count_nonzero(values) > 2)
    return values, tolerances, is_sum


def _find_partial_sums(values: Floats, tolerances: Floats, is_labelled: Bools) -> list[int]:
    """Return the rows of a total that derived rows follow, or else of subtotals."""
    for row in range(max(len(values) - 1 - _MAX_ROWS_AFTER_TOTAL, 2), len(values) - 1):
        total, after = values[row], values[row + 1 :]
        has_majority = ((after >= total / 2) & (after <= total / 2 + 1)).any()
        is_plausible = is_labelled[row] or (after.max() <= total and row >= (3 if has_majority else 6))
        if total and is_plausible and abs(values[:row].sum() - total) <= tolerances[row]:
            return list(range(row, len(values)))
    rows, run_sum, run_length, max_length = list[int](), 0.0, 0, 0
    for row, value in enumerate(values):
        if value and run_length > 1 - is_labelled[row] and abs(value - run_sum) <= tolerances[row]:
            rows, run_sum, run_length, max_length = [*rows, row], 0.0, 0, max(max_length, run_length)
        else:
            run_sum, run_length = run_sum + value, run_length + 1
    # Unlabelled subtotals count only if they cover the table, a grand total aside.
    has_grand_total = run_length == 1 and abs(run_sum - values[rows].sum()) <= tolerances[-1]
    if len(rows) > 1 and (has_grand_total or not run_length):
        return rows + [len(values) - 1] * run_length
    return [row for row in rows if is_labelled[row] and (len(rows) > 1 or max_length > 1)]
