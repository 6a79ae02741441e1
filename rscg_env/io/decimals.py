"""Numbers as spreadsheets write them: 1,234.5, 1.234,5, 1 234,5, 45%, $100, (7.50) or 1:02:30."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

from rscg_env.io.text import LineError, quote_value

_OTHER_MARK = {".": ",", ",": "."}
_MATCHERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+"
        rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})"  # Indian grouping: 12,34,567
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    ).fullmatch
    for mark, other in _OTHER_MARK.items()
}
_UNIT = re.compile(
    r"%|[A-Z]{0,2}[$¢-¥֏฿\u20a0-\u20c0]|[円元]"
    r"|(?<![^\W\d])(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|zł|Kč|Ft|kr\.?)(?![^\W\d])"
)
match_duration = re.compile(r"(?:(\d{1,9}):(?=[0-5]\d:))?(\d{1,9}):([0-5]\d(?:[.,]\d+)?)").fullmatch


class Numeral(str):
    """A cell that its workbook or frame stores as a number, in Python's notation."""


class NotNumberError(ValueError):
    """A cell of a numeric column holds something else."""


def is_number(cell: str) -> bool:
    digits = _split_unit(cell)[0]
    return bool(_MATCHERS["."](digits) or _MATCHERS[","](digits))


class NumberParser:
    """The numeric cells of one file. They share a decimal mark, so none is converted until all are added."""

    def __init__(self, delimiter: str | None, decimal: str | None) -> None:
        self._default_mark = {",": ".", ";": ","}.get(delimiter or "")
        self._evidence = {decimal: f"--decimal {decimal}"} if decimal else {}  # what proves each mark
        self._match_known = re.compile("[0-9]+").fullmatch  # the forms that add no evidence
        self._ambiguity: LineError | None = None
        self._columns: list[dict[str, str]] = []

    def add_column(self, first_lines: Mapping[str, int]) -> str:
        """Add the distinct cells of a column, and return their common unit. Durations become seconds."""
        self._columns.append(digits := {})
        examples: dict[str, str] = {}
        for cell, line in first_lines.items():
            text, unit = cell, ""
            if not isinstance(cell, Numeral) and not self._match_known(cell):
                text, unit = self._parse_cell(cell, line)
            digits[cell] = text
            if unit not in examples and text != "0":
                examples[unit] = cell
        if not examples.keys() & {"%", "seconds"}:
            examples.pop("", None)  # a currency sign is often typed once, but 0.4 beside 45% is ambiguous
        if len(examples) > 1:
            first, second, *_ = examples.values()
            location = f"{quote_value(first)} on line {first_lines[first]}"
            raise LineError(first_lines[second], f"units are mixed: {location} and {quote_value(second)}")
        return next(iter(examples), "")

    def get_numerals(self) -> Iterator[dict[str, str]]:
        """Yield, for each column, each cell in Python's notation."""
        if self._ambiguity and not self._evidence:
            raise self._ambiguity
        mark = next(iter(self._evidence), self._default_mark or ".")
        changes = str.maketrans(mark, ".", f"{_OTHER_MARK[mark]} '’")
        for digits in self._columns:
            is_plain = mark == "." and not re.search("[, '’]", "".join(digits.values()))
            texts = (
                {} if is_plain else {c: text for c, text in digits.items() if not isinstance(text, Numeral)}
            )
            yield digits | {cell: text.translate(changes) for cell, text in texts.items()}

    def _parse_cell(self, cell: str, line: int) -> tuple[str, str]:
        """Return the digits and the unit of `cell`, and record what it shows of the decimal mark."""
        if match := match_duration(cell):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
            return Numeral(3600 * hours + 60 * minutes + seconds), "seconds"
        digits, unit = _split_unit(cell)
        marks = [mark for mark, match in _MATCHERS.items() if match(digits)]
        if not marks:
            raise NotNumberError
        if len(marks) == 1:
            self._evidence.setdefault(marks[0], f"{quote_value(digits)} on line {line}")
            self._match_known = _MATCHERS[marks[0]]
            if len(self._evidence) == 2:
                raise LineError(line, f"decimal marks are mixed: {' and '.join(self._evidence.values())}")
        for mark in () if self._evidence or self._ambiguity else {*digits} & {*marks} - {self._default_mark}:
            hint = f"--decimal {_OTHER_MARK[mark]} reads it as thousands, --decimal {mark} as decimals"
            self._ambiguity = LineError(line, f"{quote_value(digits)} is ambiguous: {hint}")
        return digits, unit


def _split_unit(cell: str) -> tuple[str, str]:
    if cell.isascii() and cell.removeprefix("-")[:1].isdigit() and cell[-1].isdigit():
        return cell, ""
    # NFKC would also turn 2² into 22, so it is applied only to spaces and full-width forms.
    text = re.sub(r"[\s\uff01-\uffe6]", lambda match: unicodedata.normalize("NFKC", match[0]), cell)
    text, unit = re.sub("[−–]", "-", text), ""
    if match := _UNIT.search(text):
        before, after = text[: match.start()].strip(), text[match.end() :].strip()
        if not before.strip("+-(") or not after.strip("-)"):
            text, unit = before + after, match[0]
    if negative := re.fullmatch(r"\((.+)\)|(.+)-", text):  # accounting notation
        text = f"-{(negative[1] or negative[2]).strip()}"
    return text, unit
