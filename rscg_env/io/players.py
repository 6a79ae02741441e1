"""Validating players' names, and converting the columns of teams to arrays."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Ints
from rscg_env.games.coalitions import validate_name
from rscg_env.io import vocabulary
from rscg_env.io.options import split_items
from rscg_env.io.separators import split_teams
from rscg_env.io.table import Sides, Table, get_first_lines
from rscg_env.io.text import LineError, casefold_text, normalize_text, prefix_errors, quote_value

_MAX_TYPO_WARNINGS = 5
_MAX_WORD_LENGTH = 40


class Memberships(NamedTuple):
    """Player `players[i]` is in team `teams[i]`; sorted by team. `first_lines` is in the order of players."""

    first_lines: dict[str, int]
    teams: Ints
    players: Ints

    def find_rare_names(self) -> dict[str, list[str]]:
        """Map each name that occurs once to the members of its team."""
        names, is_rare = list(self.first_lines), np.bincount(self.players)[self.players] == 1
        bounds = np.searchsorted(self.teams, [self.teams[is_rare], self.teams[is_rare] + 1]).T
        rare = zip(self.players[is_rare], bounds, strict=True)
        return {names[player]: [names[i] for i in self.players[start:end]] for player, (start, end) in rare}


def register_names(entries: Iterable[tuple[str, int]], max_players: int) -> dict[str, int]:
    """Map each name of (name, line) to its line. Reject duplicates, and names that only look the same."""
    known: dict[str, tuple[str, int]] = {}
    for name, line in entries:
        with prefix_errors(f"line {line}"):
            if duplicate := known.get(key := casefold_text(validate_name(name))):
                relation = "is also" if duplicate[0] == name else f"looks like {quote_value(duplicate[0])}"
                raise ValueError(f"{quote_value(name)} {relation} on line {duplicate[1]}")
            if len(known) == max_players:
                raise ValueError(f"too many players: the limit is {max_players:,}")
        known[key] = name, line
    return dict(known.values())


def parse_teams(table: Table, sides: Sides, team_indices: Ints, limit: int, is_log: bool) -> Memberships:
    """Read the members of each side in each row into the team `team_indices[row, side]`.

    Players are ordered by first team, then by name. In a log, a name repeated alone is one player.
    """
    spellings, indices, lines = list[str](), [], np.zeros(team_indices.max() + 1, np.int64)
    np.put(lines, team_indices[::-1], np.repeat(table.lines[::-1], len(sides)))  # each team's first line
    for side, cells in _iterate_members(table, sides):
        spellings += chain.from_iterable(cells)
        indices.append(team_indices[:, side].repeat(list(map(len, cells))))
    normalized = {spelling: normalize_text(spelling) for spelling in set(spellings)}
    names = sorted(set(normalized.values()))
    ranks = {spelling: bisect_left(names, name) for spelling, name in normalized.items()}
    keys = np.concatenate(indices) * len(names) + np.fromiter(map(ranks.get, spellings), np.int64)
    keys, counts = np.unique(keys, return_counts=True)
    teams, players = np.divmod(keys, len(names))
    may_repeat = (np.bincount(teams)[teams] == 1) & is_log
    for entry in np.flatnonzero((counts > 1) & ~may_repeat)[:1]:
        raise LineError(lines[teams[entry]], f"the team names {quote_value(names[players[entry]])} twice")
    np.minimum.at(first_entries := np.full(len(names), len(keys)), players, np.arange(len(keys)))
    first_entries.sort()
    first_lines = register_names(((names[players[i]], int(lines[teams[i]])) for i in first_entries), limit)
    if is_log or table.options.default is not None:  # in a complete value table, every name is a player
        _reject_placeholders(table, first_lines)
    return Memberships(first_lines, teams, np.argsort(players[first_entries])[players])


def _reject_placeholders(table: Table, first_lines: Mapping[str, int]) -> None:
    """Raise for a name such as `?`, `TBD` or `Unknown 2`, unless the option `keep` lists it."""
    keep = set(map(casefold_text, split_items(table.options.keep, first_lines)))
    for name, line in first_lines.items():
        stem = re.sub(r"(?: player)?[ \d]*$", "", casefold_text(name).strip("?-–—_.…*()[]<> "))
        is_placeholder = stem in vocabulary.PLACEHOLDER or not (stem or re.search(r"\d", name))
        if is_placeholder and casefold_text(name) not in keep:
            hint = f"Write the name, or pass --skip {line}; for a player, pass --keep {quote_value(name)}"
            raise LineError(line, f"{quote_value(name)} looks like a placeholder for a name. {hint}")


def _iterate_members(table: Table, sides: Sides) -> Iterator[tuple[int, Sequence[Sequence[str]]]]:
    """Yield, for each column, the index of its side and the names in each row."""
    side_indices = {column: index for index, side in enumerate(sides) for column in side}
    columns, separator = list(side_indices), table.options.separator
    if len(sides) == 1 < len(columns) and all(column.is_boolean and column.heading for column in columns):
        yield from ((0, [[c.heading] * int(flag) for flag in c.parse_booleans()]) for c in columns)
        return
    is_wide = len(columns) > len(sides)
    has_persons = all(column.has_word(vocabulary.MEMBER | {"name"}) for column in columns)
    separator = "+" if is_wide and separator is None else separator
    teams = split_teams(get_first_lines(*columns), separator, has_persons)
    teams |= dict.fromkeys(vocabulary.MISSING if is_wide else (), ())
    yield from ((index, [teams.get(cell, ()) for cell in c.cells]) for c, index in side_indices.items())


def find_typos(lines: Mapping[str, int], rare: Mapping[str, Collection[str]], min_length: int) -> list[str]:
    """Warn of each `rare` name that is one edit from another, teammates aside, in a word of `min_length`."""
    names_by_pattern: dict[str, list[str]] = {}
    for name in lines if rare else ():
        for pattern in _iterate_edit_patterns(casefold_text(name), min_length):
            names_by_pattern.setdefault(pattern, []).append(name)
    messages: dict[frozenset[str], str] = {}
    for name in rare:
        similar = (*names_by_pattern[key] for key in _iterate_edit_patterns(casefold_text(name), min_length))
        if other := next((other for other in similar if other != name and other not in rare[name]), None):
            location = f"{quote_value(name)} occurs only on line {lines[name]}"
            messages[frozenset((name, other))] = f"{location}. Is it a typo for {quote_value(other)}?"
    return list(messages.values())[:_MAX_TYPO_WARNINGS]


def _iterate_edit_patterns(name: str, min_length: int) -> Iterator[str]:
    """Yield keys that two names share if they differ by one substitution, insertion or transposition.

    Digits and short words distinguish players on purpose, as in `P1` or `Party A`.
    """
    start = 0
    for word in name.split(" "):
        for index in range(start, start + len(word) + 1) if len(word) <= _MAX_WORD_LENGTH else ():
            pair = name[index : index + 2]
            if len(word) + 1 >= min_length:
                yield f"{name[:index]}\0{name[index:]}"
            if len(word) >= min_length and pair[:1].strip(" 0123456789"):
                yield f"{name[:index]}\0{name[index + 1 :]}"
                if len(pair) == 2 and pair.isalpha():
                    yield f"{name[:index]}\1{min(pair)}{max(pair)}{name[index + 2 :]}"
        start += len(word) + 1
