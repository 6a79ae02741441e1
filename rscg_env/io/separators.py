"""Splitting cells such as `Ana+Bo`, `Ana & Bo` or `{1,2}` into names."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from operator import methodcaller

from rscg_env.io.grid import Team
from rscg_env.io.text import LineError, casefold_text, normalize_text, quote_value

_EMPTY_TEAMS = {"", "∅", "Ø", "{}", "[]", "()", "set()", "frozenset()", "(empty)", "(none)"}
_SEPARATOR = re.compile(r"(,? (?:and|und|et|y|e|en|och|og|with) |, ?&|[,;&/|、，＋＆\n]| [-–—] )")
_WEAK_SEPARATORS = " -–_:."  # as frequent inside a name as between two
_match_brackets = re.compile(r"(?:frozenset\()?[{\[(]([^{}\[\]()]*)[}\])]\)?").fullmatch

type Teams = dict[str, Sequence[str]]  # the names in each cell


def split_teams(first_lines: Mapping[str, int], separator: str | None, has_persons: bool) -> Teams:
    """Split the distinct cells of one table. Without `separator`, infer it or raise if it is ambiguous.

    Empty teams are omitted. `has_persons` says that the headings announce one person per cell.
    """
    cells = [cell for cell in first_lines if cell not in _EMPTY_TEAMS and not isinstance(cell, Team)]
    joined = [cell for cell in cells if "+" in cell] or list(filter(_SEPARATOR.search, cells))
    is_bracketed = all(map(_match_brackets, joined or cells))
    is_list = separator is None and bool(joined) and "+" not in joined[0]
    split = _make_splitter(separator, is_list)
    strip = cache(str.strip)  # with the cache, equal names share memory
    teams: Teams = {cell: tuple(map(strip, split(cell))) for cell in cells}
    for match in filter(None, map(_match_brackets, cells)) if is_bracketed else ():
        teams[match.string] = [name.strip(" '\"").strip() for name in split(match[1].rstrip(", "))]
    for cell, team in teams.items():
        if "" in team or (separator is None and " vs" in cell and re.search(r" vs\.? ", cell)):
            reason = "has an empty name" if "" in team else "holds two teams"
            hint = "Write each team in one cell on one line, as in Ana+Bo,Cy+Di,10,7, or pass --separator"
            raise LineError(first_lines[cell], f"{quote_value(cell)} {reason}. {hint}")
    if separator is None and not (is_list and is_bracketed) and (joined or not has_persons):
        find = _find_list_ambiguity if is_list else _find_mixed_separator if joined else _find_weak_separator
        if ambiguity := find(teams):
            cell, mark = ambiguity
            hint = f"If {mark!r} joins the members of every team, pass --separator {mark!r}"
            reason = f"is {quote_value(cell)} one name or a team? {hint}"
            raise LineError(first_lines[cell], f"{reason}; if it is part of a name, pass --separator +")
    teams |= {cell: cell.members for cell in first_lines if isinstance(cell, Team)}
    return teams


def _make_splitter(separator: str | None, is_list: bool) -> Callable[[str], list[str]]:
    if is_list:
        return lambda text: _SEPARATOR.split(text)[::2]
    if separator == "":
        return list
    delimiter = re.sub(r"^[A-Za-z]+$", r" \g<0> ", separator or "+")  # a word such as `and`
    return methodcaller("split", None if delimiter == " " else delimiter)


def _has_recurring_names(teams: Iterable[Iterable[str]]) -> bool:
    """Return whether names recur in other combinations, as members do and the parts of a name do not."""
    counts = Counter(name for team in set(map(frozenset, teams)) for name in team)
    return 2 * sum(count for count in counts.values() if count > 1) >= counts.total()


def _find_list_ambiguity(teams: Teams) -> tuple[str, str] | None:
    """Without any +, other separators are trusted if each cell is a uniform list and its names recur."""
    for cell in (cell for cell, names in teams.items() if len(names) > 2):
        *earlier, last = (mark.strip() for mark in _SEPARATOR.findall(cell))
        if set(earlier) - {last} and (set(earlier) != {","} or last in ";/|"):
            return cell, next(mark for mark in (last, *earlier) if mark != ",")
    if all(" & " in cell or " and " in cell for cell in teams) or _has_recurring_names(teams.values()):
        return None
    cell, mark = next((cell, mark) for cell in teams for mark in _SEPARATOR.findall(cell))
    return cell, mark if "-" in mark else mark.strip(" ")


def _find_mixed_separator(teams: Teams) -> tuple[str, str] | None:
    """Among teams joined by +, find a name such as `Ana & Bo`, unless it is a member as `R&D` would be."""
    known = set(chain.from_iterable(teams.values()))
    compound = {name: parts for name in known if len(parts := _SEPARATOR.split(normalize_text(name))) > 1}
    members = {*names for names in teams.values() if len(names) > 1} if compound else set()
    for name, parts in sorted(compound.items()):
        if name not in members or known.intersection(map(str.strip, parts[::2])):
            return next(cell for cell, names in teams.items() if name in names), parts[1].strip()
    return None


def _find_weak_separator(teams: Teams) -> tuple[str, str] | None:
    """Where every cell seems to be one name, find teams written as `Ana Bo`, `Ana-Bo` or `AB`."""
    for mark in _WEAK_SEPARATORS:
        parts = [names[0].split(mark) for names in teams.values()]
        has_common_prefix = {(part[0], len(part)) for part in parts} == {(part[0], 2) for part in parts[:1]}
        if not has_common_prefix and _has_recurring_names(parts):  # `Player 1` and `Player 2` are names
            return next(((cell, mark) for cell in teams if mark in cell), None)
    letters = {casefold_text(name) for (name,) in teams.values() if len(name) == 1}
    counts = {cell: (len(name), len(set(casefold_text(name)) & letters)) for cell, (name,) in teams.items()}
    return next(((cell, "") for cell, (length, count) in counts.items() if 1 < length == count), None)
