"""The options of the readers. `docs/files.md` describes each."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields

from rscg_env.checks import validate_choice, validate_integer, validate_real

type Items = str | int | Sequence[str | int]  # a list, or comma-separated text
type Source = str | os.PathLike[str] | object  # a path, a pandas frame or a dict

GAME_OPTIONS = ("quota", "default", "veto", "blockers", "blocs", "state_log")
LOG_OPTIONS = ("sides", "winner", "group_by")


@dataclass(frozen=True)
class Options:
    names: Items = ()
    value: Items = ()
    sheet: str | int | None = None
    encoding: str | None = None
    decimal: str | None = None
    separator: str | None = None
    header: int | None = None
    skip: Items = ()
    keep: Items = ()
    costs: bool | None = None
    date: str | int | None = None
    date_format: str | None = None
    quota: object = None
    default: float | None = None
    veto: Items = ()
    blockers: int | None = None
    blocs: Items = ()
    state_log: str | os.PathLike[str] | None = None
    sides: Sequence[Items] = ()
    winner: str | int | None = None
    group_by: Items = ()


def parse_options(keywords: Mapping[str, object], excluded: Collection[str]) -> Options:
    """Validate the `keywords` that are not None. Those in `excluded` count as unknown."""
    allowed = [field.name for field in fields(Options) if field.name not in excluded]
    values = {validate_choice("option", name, allowed): v for name, v in keywords.items() if v is not None}
    options = Options(**values)  # type: ignore[arg-type]
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {options.decimal!r}")
    if not isinstance(options.sides, list | tuple):
        raise ValueError(f"sides must be a list with the columns of each side, got {options.sides!r}")
    validate_integer("header", options.header or 0, 0)
    validate_real("default", options.default or 0)
    return options


def split_items(items: Items, literals: Collection[str] = ()) -> list[str]:
    """List the items of an option. Text is split at commas, unless it is one of `literals`."""
    texts = [str(item).strip() for item in ([items] if isinstance(items, str | int) else items)]
    parts = [*([text] if text in literals else text.split(",")) for text in texts]
    return [part.strip() for part in parts if part]


def parse_line_ranges(items: Items) -> list[range]:
    matches = [re.fullmatch(r"(\d+)(?:-(\d+))?", item) for item in split_items(items)]
    if not all(matches):
        raise ValueError(f"skip takes line numbers, such as 7 or 2,9-12, got {items!r}")
    return [range(int(match[1]), int(match[2] or match[1]) + 1) for match in filter(None, matches)]
