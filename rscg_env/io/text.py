"""Decoding files, normalizing text and formatting error messages."""

import codecs
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rscg_env.limits import MAX_FILE_BYTES

# German and Dutch compounds, such as Baukosten, Laufzeit and Vetorecht.
_COMPOUND_BOUNDARY = re.compile(r"(?=(?:kosten|zeit|tijd|dauer)\b)|(?<=veto)(?=recht)")


class LineError(ValueError):
    def __init__(self, line: int, reason: object) -> None:
        super().__init__(f"line {line}: {reason}")


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prepend `location` to the message of any ValueError: text, a path, or else the object's type."""
    try:
        yield
    except ValueError as error:
        prefix = location if isinstance(location, str | os.PathLike) else f"the {type(location).__name__}"
        raise ValueError(f"{prefix}: {error}") from None


def quote_value(value: object) -> str:
    """Escape and truncate `value` for a message."""
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= 80 else f"{text[:79]}…"


def format_items(items: Iterable[object], max_count: int = 12) -> str:
    """Join the first `max_count` of `items` with commas; append the number omitted."""
    texts = list(map(str, items))
    return ", ".join(texts[:max_count]) + f" and {len(texts) - max_count:,} more" * (len(texts) > max_count)


def normalize_text(text: str) -> str:
    """Compose accents and collapse whitespace."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def casefold_text(text: str) -> str:
    """Remove differences of case, character width, whitespace and invisible characters."""
    visible = text if text.isascii() else "".join(char for char in text if unicodedata.category(char) != "Cf")
    return normalize_text(unicodedata.normalize("NFKC", visible)).casefold()


def normalize_label(cell: str) -> str:
    """Casefold a label, and write a whole number as an integer: pandas saves 1 as 1.0 beside a gap."""
    return casefold_text(cell).removesuffix(".0")


def split_words(text: str) -> list[str]:
    """Tokenize a heading: `redTeam_2` gives red, team and 2; `playerA` gives player and a."""
    words = casefold_text(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return re.findall(r"[^\W\d_]+|\d+", _COMPOUND_BOUNDARY.sub(" ", words))


def check_file_size(byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise ValueError(f"too large: a file may hold at most {MAX_FILE_BYTES >> 20} MiB")


def read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size to check beforehand
    check_file_size(len(content))
    return content


def read_text(path: Path, encoding: str | None) -> str:
    """Decode a file; by default as UTF-8, or as UTF-16 if it begins with that byte-order mark."""
    content = read_bytes(path)
    encoding = encoding or ("UTF-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "UTF-8")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"unknown encoding {quote_value(encoding)}") from None
    except UnicodeDecodeError as error:
        hint = "Pass its encoding, such as --encoding cp1252 for Excel's plain CSV, or save it as 'CSV UTF-8'"
        line = len(content[: error.start + 1].splitlines())
        raise LineError(line, f"not {encoding} text. {hint}") from None
