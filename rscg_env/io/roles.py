"""Inference of the columns that hold names, numbers and dates, for every kind of table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

from rscg_env.io import vocabulary
from rscg_env.io.decimals import is_number
from rscg_env.io.table import Column, Table, filter_by_words
from rscg_env.io.text import split_words

_MAX_NAME_COLUMNS = 200  # two sides of a hundred
_OVERLAP_SAMPLE_SIZE = 5_000  # rows enough for two columns to overlap in a log of 10,000 people
_NAME_BOUNDARY = re.compile(r"[+&,;/|]| and | - ")
_QUALIFIERS = vocabulary.MEMBER | vocabulary.SIDE | vocabulary.WINNER | vocabulary.OPPONENT
_PLAIN_STEMS = ((), ("name",))  # of headings such as `player 1` and `winner name`
_COLUMN_HINT = "Choose by heading or number, with --names COLUMN[,COLUMN…] and --value COLUMN"


def guess_names(cell: str) -> set[str]:
    """Split `cell` at every likely separator. This serves inference only; `separators` is exact."""
    return {name.strip(" {}[]()'") for name in _NAME_BOUNDARY.split(cell)} - vocabulary.MISSING


def has_teams(column: Column) -> bool:
    """Return whether cells list names that also occur in other combinations."""
    counts = Counter(name for team in _get_teams(column) for name in team)
    return 2 * (counts.total() - len(counts)) >= len(counts) > 0


def get_stem(column: Column) -> tuple[str, ...]:
    """Return the heading without side or position: () for `red player 1`, ("age",) for `loser_age`."""
    if len(column.heading) == 2 and column.heading.isupper() and not column.is_label:
        return ()  # initials, such as WF for the winners' front player
    ignored = _QUALIFIERS | {"team"} if column.has_word(vocabulary.MEMBER) else _QUALIFIERS
    return tuple(word for word in column.words if len(word) > 1 and word.isalpha() and word not in ignored)


def find_name_column(table: Table) -> Column:
    """Assign the column of names in a table that has one row per player."""
    columns = table.select_columns(table.options.names) or table.find_column("player")
    if not columns:
        texts = [column for column in _get_candidates(table) if not (column.is_boolean and column.heading)]
        columns = _narrow_candidates(
            [column for column in texts if column.kind == "text"] or _find_numbered_players(table),
            lambda column: len(set(column.cells)) == len(column.cells),
            lambda column: column.has_word(vocabulary.PERSON),
        )
    if len(columns) != 1:
        raise table.make_error("it is not clear which one column holds the names", _COLUMN_HINT)
    return table.assign_role("names", columns)[0]


def find_team_columns(table: Table, excluded: Sequence[Column] = ()) -> list[Column]:
    """Return a column of teams, a column per member, or a boolean column per person."""
    if columns := table.select_columns(table.options.names) or table.find_column("coalition"):
        return columns
    candidates = [column for column in _get_candidates(table) if column not in excluded]
    booleans = [c for c in candidates if c.is_boolean and c.heading and not c.has_word(vocabulary.AMOUNT)]
    texts = [column for column in candidates if column.kind == "text" and column not in booleans]
    texts = [column for column in texts if not column.has_word(vocabulary.NON_MEMBER)] or texts
    numbered = [column for column in _find_numbered_players(table) if column in candidates]
    if not filter_by_words(texts, vocabulary.TEAM | vocabulary.PERSON | _QUALIFIERS):
        texts = [c for c in filter_by_words(numbered, vocabulary.MEMBER) if {*get_stem(c)} <= {"id"}] or texts
    groups = _group_columns(texts[:_MAX_NAME_COLUMNS])
    if len(booleans) > 1 + len(texts) and len(groups) == len(texts) and not any(map(has_teams, texts)):
        return booleans
    if not texts and len(set(map(get_stem, numbered))) == 1:
        return numbered
    # Without headings, a further column that repeats itself could be a venue or a permanent member.
    is_ambiguous = any(len(group) > 1 for group in groups) and any(
        not others and not column.heading and len(set(column.sample)) < len(column.sample)
        for column, *others in groups
    )
    groups = _narrow_candidates(
        groups,
        lambda group: sum(get_stem(c) in _PLAIN_STEMS for c in group if c.heading) > 1,
        lambda group: any("+" in cell for cell in group[0].sample),
        lambda group: len(filter_by_words(group, vocabulary.TEAM)) > 1,
        lambda group: len(group) > 1,
        lambda group: has_teams(group[0]),
        lambda group: group[0].has_word(vocabulary.PERSON),
        lambda group: group[0].has_word(vocabulary.TEAM),
    )
    if len(groups) != 1 or is_ambiguous:
        raise table.make_error("it is not clear which column holds the names", _COLUMN_HINT)
    return _select_members(table, groups[0])


def _select_members(table: Table, group: list[Column]) -> list[Column]:
    """Among columns that share people, separate those headed alike from any other, such as `resting`."""
    stems = [stem for stem, count in Counter(map(get_stem, group)).items() if count > 1]
    stems = _narrow_candidates(stems, lambda stem: stem in _PLAIN_STEMS, lambda stem: "team" in stem)
    members = [column for column in group if get_stem(column) in stems]
    members = members or filter_by_words(group, vocabulary.TEAM | _QUALIFIERS) or group
    others = [column for column in group if column not in members]
    if others and filter_by_words(members, vocabulary.SIDE | vocabulary.WINNER | vocabulary.LOSER) != members:
        without, including = (table.format_option("--names", columns) for columns in (members, group))
        hint = f"If they are, pass {including}; if not, {without}"
        raise table.make_error(f"it is not clear whether those under {others[0]} are team members", hint)
    return members


def find_value_column(table: Table, *headings: str) -> Column:
    """Return the column of --value, else the first of `headings`, else the only numeric one."""
    columns = table.select_columns(table.options.value)
    columns = columns or next(filter(None, map(table.find_column, headings)), get_amount_columns(table))
    if len(columns) != 1:
        raise table.make_error("it is not clear which one column holds the numbers", _COLUMN_HINT)
    return columns[0]


def get_amount_columns(table: Table) -> list[Column]:
    """Return the unassigned numeric columns that are not labels. Without headings, 1, 2, 3 may be amounts."""
    columns = table.get_unassigned("numbers")
    return [column for column in columns if not column.is_label] or [c for c in columns if not c.heading]


def find_date_column(table: Table) -> Column | None:
    """Assign the column of --date, else the first one of dates."""
    columns = table.select_columns([] if table.options.date is None else [table.options.date])
    dated = table.get_unassigned("dates")
    headed = [c for c in table.columns if "".join(c.words) in vocabulary.DATE or c.words[-1:] == ["date"]]
    columns = columns or filter_by_words(dated, vocabulary.DATE) or dated or headed
    return next(iter(table.assign_role("dates", columns[:1])), None)


def is_lower_better(table: Table, column: Column) -> bool:
    """Return the direction of `column`, from --costs or its heading. Raise if that is ambiguous."""
    words = set(split_words(column.heading))
    if table.options.costs is not None or words & vocabulary.SAVING:
        return bool(table.options.costs)
    if column.has_word(vocabulary.LOWER_IS_BETTER) and not words & vocabulary.DERIVED:
        if not words & vocabulary.COST:
            table.notes.append(f"Lower is better under {column}; --no-costs reverses that.")
        return True
    if words & (vocabulary.LOWER_IS_BETTER | vocabulary.UNKNOWN_DIRECTION) or column.unit == "seconds":
        hint = ". For match scores such as 21:15, pass --side twice" * (column.unit == "seconds")
        raise ValueError(f"is lower better under {column}? If so, pass --costs; if not, --no-costs{hint}")
    return False


def _narrow_candidates[T](candidates: list[T], *predicates: Callable[[T], bool]) -> list[T]:
    """Apply each predicate in turn, unless it would leave no candidate."""
    for predicate in predicates:
        candidates = (len(candidates) > 1 and list(filter(predicate, candidates))) or candidates
    return candidates


def _get_candidates(table: Table) -> list[Column]:
    values = table.select_columns(table.options.value)
    return [column for column in table.get_unassigned("text", "numbers") if column not in values]


def _get_teams(column: Column) -> set[frozenset[str]]:
    return {frozenset(guess_names(cell)) for cell in set(column.cells[:_OVERLAP_SAMPLE_SIZE])}


def _find_numbered_players(table: Table) -> list[Column]:
    """Return the columns of players who are numbers: by heading, by cells like 1+2, or the first of two."""
    columns = [column for column in _get_candidates(table) if not column.has_word(vocabulary.AMOUNT)]
    mixed = [column for column in columns if not all(map(is_number, column.sample))]
    first = [column for column in columns if column is table.columns[0] and len(table.columns) == 2]
    return filter_by_words(columns, vocabulary.TEAM | vocabulary.PERSON) or mixed or first


def _group_columns(columns: list[Column]) -> list[list[Column]]:
    """Partition `columns` into groups that share people or the stem of their headings."""
    if len(columns) < 2:
        return [[column] for column in columns]
    split, results = cache(guess_names), filter_by_words(columns, vocabulary.WINNER | vocabulary.LOSER)
    for column in dict.fromkeys(results[::-1] + columns[::-1]):
        others = [other for other in columns if other is not column]
        rows = zip(column.cells, *(other.cells for other in others), strict=True)
        if len(others) > 1 and all(split(cell) <= {*split(other) for other in rest} for cell, *rest in rows):
            columns = others  # like `best player`, it only repeats names from its own row
    people = {column: set[str]().union(*_get_teams(column)) for column in columns}
    groups = {column: {column} for column in columns}
    for first, second in combinations(columns, 2):
        min_count = max(min(len(people[first]), len(people[second])), 1)
        has_same_stem = first.heading and second.heading and get_stem(first) == get_stem(second)
        if has_same_stem or 4 * len(people[first] & people[second]) >= min_count:
            merged = groups[first] | groups[second]
            groups |= dict.fromkeys(merged, merged)
    return [[c for c in columns if c in group] for group in dict.fromkeys(map(frozenset, groups.values()))]
