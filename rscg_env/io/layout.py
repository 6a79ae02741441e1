"""The layout of a log, filled in from options, headings and content. An ambiguous table is an error."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rscg_env.io import roles, vocabulary
from rscg_env.io.decimals import match_duration
from rscg_env.io.scores import align_scores, has_outcomes, has_score_pairs
from rscg_env.io.table import SAMPLE_SIZE, Column, Sides, Table, filter_by_words
from rscg_env.io.text import split_words

type Winner = Column | Literal["first", "second"] | None

_match_side_number = re.compile(r"[012](\.0)?").fullmatch
_match_period_score = re.compile(r"(game|round|leg|day) \d (score|points)").fullmatch  # not a side's score
_VENUES = {"h", "a", "n", "home", "away", "neutral"}


@dataclass(frozen=True)
class Layout:
    """The roles of a log's columns.

    `sides` has the columns of names of one or two sides. `scores` has a column per side, or with
    `has_pairs` columns of cells such as 10-7; beside a `winner` it may be empty. Rows that agree in
    `team_keys` are one team, and teams that agree in `match_keys` are the sides of one match.
    """

    sides: Sides
    scores: list[Column]
    has_pairs: bool
    winner: Winner
    team_keys: list[Column]
    match_keys: list[Column]
    date: Column | None


def infer_layout(table: Table) -> Layout:
    """Find the names, then the results, and from both whether a row is one team or a match."""
    options, date = table.options, roles.find_date_column(table)
    keys = table.assign_role("groups", table.select_columns(options.group_by))
    sides = [table.select_columns(side) for side in options.sides]
    names = table.assign_role("teams", [*side for side in sides] or _find_names(table, keys))
    if len(sides) > 2 or (sides and options.names) or not all(sides) or len(set(names)) < len(names):
        raise ValueError("give each column of names once: in --names, or in one or two --side options")
    scores = table.select_columns(options.value) or _find_scores(table, keys, date)
    sides = sides or _split_by_side_words(names, scores)
    is_opposed = len(sides) == 2 or (len(names) == 2 and not sides and all(map(roles.has_teams, names)))
    has_pairs = len(names) > 1 and bool(scores) and all(has_score_pairs(c, is_opposed) for c in scores)
    has_two_scores = _is_match_score(names, scores, has_pairs, is_opposed)
    has_two_scores |= bool(options.value) and (has_pairs or len(scores) == 2)
    if not options.sides and _is_winner_first(sides[::-1]):
        sides.reverse()
    winner = _find_winner(table, sides, names, has_two_scores)
    if winner is None and not has_two_scores:
        _check_one_side(table, names, sides, scores)
        table.assign_role("scores", scores)
        match_keys = keys[:-1] if keys else _find_match_keys(table, names, scores[0], date)
        return Layout([names], scores, False, None, keys, match_keys, date)
    if keys or len(sides) == 1 or (options.value and not has_two_scores and scores != [winner]):
        raise ValueError("a match in a row takes two sides, two scores or a --winner, and no --group-by")
    sides = sides or _split_by_position(table, names, has_two_scores)
    score_words = {*split_words(column.heading) for column in scores}
    if winner is None and not options.value and score_words & {"winner", "loser", "losing"}:
        hint = "Pass --winner first, second or a column"
        raise table.make_error("the scores are the winner's and the loser's, but no side is the winner", hint)
    if not options.value or not has_two_scores:
        is_headed = has_pairs or filter_by_words(scores, vocabulary.SCORE) == scores
        scores = align_scores(sides, scores) if has_two_scores and (is_headed or not winner) else []
    table.assign_role("their opponents", sides[1])
    table.assign_role("winners", [winner] if isinstance(winner, Column) else [])
    return Layout(sides, table.assign_role("scores", scores), has_pairs, winner, [], [], date)


def _find_names(table: Table, keys: list[Column]) -> list[Column]:
    for key in [] if table.options.names else keys[-1:]:
        if key.has_word(vocabulary.PERSON) or roles.has_teams(key):
            return [key]
    texts = table.get_unassigned("text")
    winners = [] if filter_by_words(texts, vocabulary.LOSER) else _find_winner_columns(texts)
    results = winners if len(winners) == 1 < len(texts) - 1 else []
    for column in table.columns:
        is_score = has_score_pairs(column, False) and not column.has_word(vocabulary.TEAM)
        is_venue = column.has_word({"home"}) and {cell.lower() for cell in column.sample} <= _VENUES
        if is_score or is_venue or has_outcomes(column) or column.is_mostly(match_duration):
            results.append(column)
    return roles.find_team_columns(table, results)


def _find_scores(table: Table, keys: list[Column], date: Column | None) -> list[Column]:
    """Return the candidates with the strongest evidence: a heading, then result words, then numbers."""
    columns, amounts = table.get_unassigned("text", "numbers"), roles.get_amount_columns(table)
    pairs = [column for column in columns if has_score_pairs(column, False)]
    times = [] if date else filter_by_words(columns, vocabulary.TIME)  # beside a date, it is the time of day
    return (
        table.find_column("payoff")
        or filter_by_words(pairs, vocabulary.SCORE)
        or filter_by_words(amounts, vocabulary.SCORE)
        or list(filter(has_outcomes, columns + keys))
        or filter_by_words(keys, vocabulary.SCORE)
        or [column for column in columns if column.words and set(column.words) <= vocabulary.SCORE]
        or [c for c in columns if c in amounts or c in pairs or (c in times and c.is_mostly(match_duration))]
        or filter_by_words(columns, vocabulary.RANK)
    )


def _is_match_score(names: list[Column], scores: list[Column], has_pairs: bool, is_opposed: bool) -> bool:
    """Return whether `scores` certainly hold the results of both sides of a match.

    Two headings must name one quantity, and differ only in words that can identify a side.
    """
    if has_pairs or len(scores) != 2:
        return has_pairs and (len(scores) == 1 or filter_by_words(scores, {"set", "game"}) == scores)
    if any(c.has_word(vocabulary.COVARIATE) or _match_period_score(" ".join(c.words)) for c in scores):
        return False
    if len(names) == 1 or filter_by_words(scores, vocabulary.OPPONENT):  # points for and against one team
        return is_opposed
    if not scores[0].heading:
        return is_opposed or len(names) > 2
    first, second = scores
    differing = set(first.words) ^ set(second.words)
    unexplained = {word for word in differing - vocabulary.RELATIVE if len(word) > 1}
    unexplained -= {*column.words for column in names}
    if unexplained & vocabulary.MODIFIER or (unexplained and len(names) == 2 and not is_opposed):
        return False
    return roles.get_stem(first) == roles.get_stem(second) or first.has_word(second.words)


def _find_winner_columns(columns: list[Column]) -> list[Column]:
    headed = filter_by_words(columns, vocabulary.WINNER)
    headed = [column for column in headed if column.kind == "text" or column.is_mostly(_match_side_number)]
    return [column for column in headed if roles.get_stem(column) in ((), ("team",), ("side",))]


def _is_winner_first(sides: Sides) -> bool:
    words = (vocabulary.WINNER | {"w"}, vocabulary.OPPONENT | {"l"})
    return len(sides) == 2 and list(map(filter_by_words, sides, words, strict=True)) == sides


def _find_winner(table: Table, sides: Sides, names: list[Column], has_two_scores: bool) -> Winner:
    winner = table.options.winner
    if winner == "second":
        return "second"
    if winner == "first" or (winner is None and _is_winner_first(sides)):
        return "first"
    if winner is not None:
        return table.select_columns([winner])[0]
    columns = table.get_unassigned("text", "numbers") if len(names) > 1 and len(sides) != 1 else []
    outcomes = list(filter(has_outcomes, columns))  # these alone do not show that a row is a match
    columns = [column for column in _find_winner_columns(columns) if column not in outcomes]
    columns = columns or (outcomes if sides or has_two_scores else [])
    is_overridden = table.options.value and table.select_columns(table.options.value) != columns
    return columns[0] if len(columns) == 1 and not is_overridden else None


def _group_by_key(names: list[Column], get_key: Callable[[Column], object]) -> Sides:
    """Return the two groups into which `get_key` divides `names`, or [] if it does not."""
    keys = dict.fromkeys(map(get_key, names))
    return [[c for c in names if get_key(c) == key] for key in keys] if len(keys) == 2 and all(keys) else []


def _split_by_side_words(names: list[Column], scores: list[Column]) -> Sides:
    """Return the sides if the headings name them: opponent, red, team 2, or a word of one of two scores."""
    words = set(scores[0].words) ^ set(scores[1].words) if len(scores) == 2 else set()
    return (
        _group_by_key(names, lambda c: "second" if c.has_word(vocabulary.OPPONENT) else "first")
        or _group_by_key(names, lambda c: (vocabulary.SIDE | {"w", "l"}).intersection(c.words))
        or _group_by_key(names, lambda c: (*re.findall(r"\b(?:team|side|pair|t) (\w)\b", " ".join(c.words)),))
        or _group_by_key(names, lambda c: frozenset(filter(str.isalpha, words.intersection(c.words))))
    )


def _find_partitions(names: list[Column]) -> tuple[list[Sides], list[Sides]]:
    """Return the ways in which a word halves `names`: those that may be sides, and those by position."""
    tokens = [list(column.heading) if len(column.heading) == 2 else column.words for column in names]
    partitions: tuple[list[Sides], list[Sides]] = [], []
    for words in zip(*tokens, strict=False):
        if len(names) > 2 and set(Counter(words).values()) == {len(names) / 2}:
            groups = _group_by_key(names, dict(zip(names, words, strict=True)).get)
            partitions[set(words) <= vocabulary.MEMBER].append(groups)
    return partitions


def _split_in_half(names: list[Column]) -> Sides:
    return [names[: len(names) // 2], names[len(names) // 2 :]]


def _split_by_position(table: Table, names: list[Column], has_two_scores: bool) -> Sides:
    """Return sides that no known word names. Two scores permit the halves, unless headings disagree."""
    halves, (by_side, by_position) = _split_in_half(names), _find_partitions(names)
    if by_side and by_position:
        return by_side[0]
    if len(names) == 2 and filter_by_words(names, vocabulary.PARTNER):
        hint = f"For one team, pass --value COLUMN; for a match, {table.format_option('--side', *halves)}"
        raise table.make_error("a row has two results, but its two players are partners", hint)
    if len(names) == 2 or (has_two_scores and len(names) % 2 == 0 and by_side[:1] in ([], [halves])):
        return halves
    readings = dict.fromkeys(table.format_option("--side", *sides) for sides in (halves, *by_side))
    hint = f"Pass {' or '.join(readings)}" if len(names) > 1 else "Pass --side COLUMNS for each side"
    hint += "" if has_two_scores else ", with --winner first, second or a column"
    raise table.make_error("a row is a match, but it is not clear which columns form each side", hint)


def _check_one_side(table: Table, names: list[Column], sides: Sides, scores: list[Column]) -> None:
    """Raise unless a row is certainly one team with one score."""
    partitions = [*kind for kind in _find_partitions(names)]
    split = sides if len(sides) == 2 else [*partitions, _split_in_half(names)][0]
    as_match = table.format_option("--side", *split) if len(names) > 1 else "--side COLUMNS twice"
    if len(scores) != 1:
        choices = " or ".join(table.format_option("--value", [column]) for column in scores[:4])
        hint = f"For rows such as Ana+Bo,14, pass {choices or '--value COLUMN'}. For matches such as "
        hint += f"Ana+Bo,Cy+Di,10,7, pass {as_match} with --value A,B or --winner first|second|COLUMN"
        raise table.make_error("it is not clear which column holds the scores", hint)
    is_one_team = len(names) == 1 or len(sides) == 1 or all(column.is_boolean for column in names)
    if is_one_team or table.options.names:
        return
    # `player 1,player 2,result` may be a pair that won, or a singles match; so may a margin.
    is_outcome, has_partner = has_outcomes(scores[0]), filter_by_words(names, vocabulary.PARTNER)
    is_relative = (is_outcome or scores[0].has_word(vocabulary.RELATIVE)) and not has_partner
    if sides or partitions or all(map(roles.has_teams, names)) or (is_relative and len(names) % 2 == 0):
        result = table.format_option("--winner", scores) if is_outcome else "--winner first|second|COLUMN"
        hint = f"For a match, pass {as_match} {result}; for one team, {table.format_option('--side', names)}"
        raise table.make_error("a row of two teams needs two scores or a winner", hint)


def _find_match_keys(table: Table, names: list[Column], score: Column, date: Column | None) -> list[Column]:
    """Return the columns that label the sides of one match. Raise if the rows could be teammates."""
    columns, dates = table.get_unassigned("text", "numbers"), [date] if date else []
    labels = [column for column in filter_by_words(columns, vocabulary.MATCH) if column.is_label][:1]
    is_explicit = table.options.names or table.options.sides or names[0].has_word(vocabulary.TEAM)
    if len(names) == 1 and not is_explicit:
        keys = labels or filter_by_words(columns, {"round"}) or dates
        side = filter_by_words(columns, vocabulary.TEAM_LABEL)[:1]
        counts = Counter(zip(*(column.cells[:SAMPLE_SIZE] for column in [*keys, score]), strict=True))
        shares_scores = keys and len(counts) > 1 and 5 * list(counts.values()).count(1) < counts.total()
        if (side or shares_scores) and not roles.has_teams(names[0]):
            hint = f"For teams, pass {table.format_option('--group-by', keys + (side or [score]))}; "
            hint += f"for individuals, {table.format_option('--names', names)}"
            raise table.make_error("each row is one player, and several rows could be one team", hint)
    for keys in (labels, dates + labels) if labels else ():  # the labels may restart on each date
        rows = list(zip(*(key.cells for key in keys), strict=True))
        max_count = max(Counter(filter(all, rows)).values(), default=0)
        teams = zip(rows[:SAMPLE_SIZE], *(column.cells for column in names), strict=False)
        entries = [(label, name) for label, *cells in teams for name in roles.guess_names("+".join(cells))]
        if max_count == 2 or (max_count > 2 and len(set(entries)) == len(entries)):
            table.assign_role("matches", labels)
            return keys
    return []
