"""Results that are not plain numbers: W/L/D, 10-7, set scores, and columns that name the winner."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from rscg_env.io import vocabulary
from rscg_env.io.decimals import match_duration
from rscg_env.io.roles import guess_names
from rscg_env.io.table import Column, Sides
from rscg_env.io.text import casefold_text, normalize_label, split_words

_PAIR = r"(\d{1,3}(?:\.5)?|½|1/2) ?[-–:] ?(½|1/2|\d{1,3}(?:\.5)?)"
_match_pairs = re.compile(rf"[(\[]?{_PAIR}(?:[ ,;/()\[\]]+{_PAIR})*[)\]]?").fullmatch
# Tie-break points, as in 7-6(4) or 7-6 (7-4), and a breakdown after the final score, as in 2-1 (1-0).
_DETAILS = re.compile(r" ?\(\d+\)|(?<=7[-–:]6|6[-–:]7) ?\(\d+[-–:]\d+\)|^(\d+[-–:]\d+) ?\([^()]*\)$")
_OUTCOMES = {k: v for k, v in (vocabulary.BOOLEANS | vocabulary.OUTCOMES).items() if k not in ("", "-")}
_LABEL_PREFIXES = ("team", "team ", "player", "player ", "p", "side ")


def split_score_pairs(cell: str) -> list[tuple[float, float]]:
    """Return the scores in `10-7` or `10,7`, or those of each set in `6-4 7-6(5)`; [] for other text."""
    text = re.sub(r"^(\d+), ?(\d+)$", r"\1-\2", _DETAILS.sub(r"\1", cell))
    pairs = re.findall(_PAIR, text) if _match_pairs(text) else []
    return [(_parse_points(first), _parse_points(second)) for first, second in pairs]


def parse_score_pairs(columns: Sequence[Column], sides: Sides) -> list[tuple[float, float]]:
    """Return the scores of `sides` in each row. If any row has several sets, the scores are the sets won."""
    cells = [" ".join(row).strip() for row in zip(*(column.cells for column in columns), strict=True)]
    column = Column(columns[0].number, columns[0].heading, cells, columns[0].lines)
    rows = column.map_cells(lambda cell: tuple(split_score_pairs(cell)) or None, "scores such as 10-7")
    if any(_is_order_reversed(column, sides) for column in columns):
        rows = [tuple((second, first) for first, second in sets) for sets in rows]
    if all(len(sets) == 1 for sets in rows):
        return [sets[0] for sets in rows]
    # From the third set, 0-0 marks a set that was not played.
    drawn = [
        row for row, sets in enumerate(rows) if any(a == b and (a or i < 2) for i, (a, b) in enumerate(sets))
    ]
    if drawn:
        expected = "sets that each have a winner, or one score per row (write penalties as 1-1 (4-3))"
        raise column.make_cell_error([row for row in drawn if len(rows[row]) > 1] or drawn, expected)
    wins = {sets: (sum(a > b for a, b in sets), sum(a < b for a, b in sets)) for sets in set(rows)}
    return [wins[sets] for sets in rows]


def align_scores(sides: Sides, scores: list[Column]) -> list[Column]:
    """Order `scores` like `sides`: by the words that their headings share, else by position."""
    words, headings = _get_side_aliases(sides), [set(split_words(column.heading)) for column in scores]
    straight, crossed = (
        sum(bool(heading & side) for heading, side in zip(order, words, strict=False))
        for order in (headings, headings[::-1])
    )
    return scores[::-1] if (crossed, sides[0][0].number) > (straight, sides[1][0].number) else scores


def _is_order_reversed(column: Column, sides: Sides) -> bool:
    """Return whether a heading such as `score (home-away)`, `H-A` or `home first` leads with `sides[1]`."""
    first, second = (words | {word[0] for word in words} for words in _get_side_words(sides))
    aliases = _get_side_aliases(sides)
    first, second = (first - second) | aliases[0], (second - first) | aliases[1]
    heading = split_words(column.heading)
    known = first | second | vocabulary.SIDE | vocabulary.OPPONENT | {"for"}
    words = [word for word in heading if word in known]
    if len(words) > 1:
        return words[-2] in second or words[-1] in first
    phrases = {*((word, "first") for word in second), *((word, "last") for word in first)}
    return not phrases.isdisjoint(pairwise(heading))


def has_score_pairs(column: Column, is_opposed: bool) -> bool:
    """Return whether the cells are like 10-7. Those like 21:15 or 10,7 count only if `is_opposed`."""
    if column.kind == "numbers":  # decimals would not be written as 6,10 beside 10,7
        tails = {cell.partition(",")[2] for cell in column.sample}
        is_uneven = len(set(map(len, tails))) > 1 and any(tail[1:].endswith("0") for tail in tails)
        return is_opposed and is_uneven and "" not in tails
    cells = list(filter(split_score_pairs, column.sample))
    is_duration = not is_opposed or column.has_word(vocabulary.DURATION) or any(":0" in c for c in cells)
    return 2 * len(cells) > len(column.sample) and not (is_duration and all(map(match_duration, cells)))


def has_outcomes(column: Column) -> bool:
    """Return whether `column` holds words such as W and L, or booleans under a heading such as `won`."""
    if column.is_boolean or column.kind == "numbers":
        return column.is_boolean and column.has_word(vocabulary.WINNER | {"outcome", "result"})
    words = [word for word in map(casefold_text, column.sample) if word in vocabulary.OUTCOMES]
    is_varied = len(set(words)) > 1 or column.has_word(vocabulary.SCORE)
    return is_varied and len(words) > 0.8 * len(column.sample)


def parse_outcomes(column: Column) -> list[float]:
    """Return 1 for a win, 0.5 for a draw and 0 for a loss. An empty cell is a loss only among ticks."""
    values = _OUTCOMES | ({"": 0.0} if set(map(str.lower, column.sample)) <= set("x✓✔") else {})
    return column.map_cells(lambda cell: values.get(casefold_text(cell)), "a win, a draw or a loss")


def _get_side_words(sides: Sides) -> tuple[set[str], set[str]]:
    """Return the words that distinguish each side's headings, such as red and blue, or 1 and 2."""
    first, second = (set.intersection(*(set(column.words) for column in side)) for side in sides)
    return first - second, second - first


def _get_side_aliases(sides: Sides) -> list[set[str]]:
    """As `_get_side_words`, with every synonym of `opponent` for a side that is headed by one."""
    return [
        words | vocabulary.OPPONENT if side[0].has_word(vocabulary.OPPONENT) else words
        for side, words in zip(sides, _get_side_words(sides), strict=True)
    ]


def parse_winners(column: Column, sides: Sides) -> list[float]:
    """Return the first side's outcome in each row, or NaN. `column` holds labels, outcomes or names."""
    labels, side_words = dict(vocabulary.DRAWS), _get_side_words(sides)
    for score, words, default in zip((1.0, 0.0), side_words, ("1a", "2b"), strict=True):
        for word in words or default:  # red, R, team red
            labels |= dict.fromkeys([word, word[0], *(f"{p}{word}" for p in _LABEL_PREFIXES)], score)
    is_reversed = column.has_word(side_words[1])  # as under `blue won`
    outcomes = {word: abs(is_reversed - score) for word, score in _OUTCOMES.items()}
    if column.words == ["winner"]:
        del outcomes["0"]  # it could be an index from 0, or false
    split = cache(lambda cell: guess_names(casefold_text(cell)))
    keys = {cell: normalize_label(cell) for cell in set(column.cells) - vocabulary.MISSING}
    if keys.keys().isdisjoint(cell for side in sides for member in side for cell in member.sample):
        for scores in labels, vocabulary.DRAWS | {"1": 1.0, "2": 0.0, "x": 0.5}, outcomes:
            if scores.keys() >= set(keys.values()):
                return [scores[keys[cell]] if cell in keys else math.nan for cell in column.cells]
    results = []
    for row, cell in enumerate(column.cells):
        first, second = (split(cell) <= {*split(member.cells[row]) for member in side} for side in sides)
        results.append(
            float(first) if first != second else vocabulary.DRAWS.get(keys.get(cell, ""), math.nan)
        )
    return results


def _parse_points(text: str) -> float:
    return 0.5 if text in ("½", "1/2") else float(text)
