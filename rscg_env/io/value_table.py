"""A game from a table of coalitions, with their values or costs."""

import difflib
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from rscg_env.arrays import Floats
from rscg_env.games.coalitions import format_coalition
from rscg_env.games.table import StochasticGame, TableGame
from rscg_env.io import roles, vocabulary
from rscg_env.io.players import find_typos, parse_teams
from rscg_env.io.table import Column, Table
from rscg_env.io.text import LineError, quote_value
from rscg_env.io.totals import drop_team_total
from rscg_env.limits import MAX_STRUCTURE_PLAYERS, MAX_TABLE_PLAYERS


def read_value_table(table: Table) -> TableGame:
    teams = table.assign_role("coalitions", roles.find_team_columns(table))
    deviations = table.assign_role("deviations", _find_deviation_column(table))
    value = roles.find_value_column(table, *(("cost", "value") if table.options.costs else ("value", "cost")))
    drop_team_total(table, teams, table.assign_role("values", [value]))
    rows, limit = np.arange(len(table.lines)), MAX_STRUCTURE_PLAYERS if deviations else MAX_TABLE_PLAYERS
    memberships = parse_teams(table, [teams], rows[:, None], limit, is_log=False)
    if not (names := list(memberships.first_lines)):
        raise LineError(table.lines[0], "no row names a player")
    coalitions = np.bincount(memberships.teams, 1 << memberships.players, len(rows)).astype(np.int64)
    numbers = table.parse_floats([value, *deviations])
    if costs := roles.is_lower_better(table, value):
        value.role = "costs"
    for row in np.flatnonzero(numbers[1:] < 0)[:1]:
        raise LineError(table.lines[row], f"the std must not be negative, got {numbers[1, row]:g}")
    _, first_rows, indices = np.unique(coalitions, return_index=True, return_inverse=True)
    for row in np.flatnonzero((numbers != numbers[:, first_rows[indices]]).any(axis=0))[:1]:
        name = format_coalition(int(coalitions[row]), names) or "∅"
        line = table.lines[first_rows[indices[row]]]
        raise LineError(table.lines[row], f"the coalition {name} is also on line {line}, with another value")
    rare = memberships.find_rare_names()
    table.warnings += find_typos(memberships.first_lines, rare, min_length=3)
    entries = [dict(zip(coalitions.tolist(), column, strict=True)) for column in numbers.tolist()]
    try:
        values = complete_table(entries[0], names, table.options.default)
    except ValueError as error:
        hints = [f"{quote_value(name)} occurs only on line {memberships.first_lines[name]}." for name in rare]
        raise ValueError(" ".join([f"{error}.", *(table.warnings or hints * (len(hints) == 1))])) from None
    return make_table_game(values, complete_table(entries[1], names, 0) if deviations else None, names, costs)


def make_table_game(
    values: Floats, stds: Floats | None, names: Sequence[str], costs: bool, features: Floats | None = None
) -> TableGame:
    """Build a game from a file's `values` [2**n]: subtract the empty coalition's, and negate `costs`."""
    gains = values[0] - values if costs else values - values[0]
    if stds is None:
        game = TableGame(gains, names)
    else:
        game = StochasticGame(gains, np.append(0, stds[1:]), names=names, features=features)
    game.costs, game.baseline = costs, float(values[0])
    return game


def complete_table(entries: Mapping[int, float], names: Sequence[str], default: float | None) -> Floats:
    """Convert `entries` by bitmask to a table [2**n]. The empty coalition defaults to 0."""
    missing_count = (1 << len(names)) - 1 - len(entries) + (0 in entries)
    if missing_count and default is None:
        first = format_coalition(next(coalition for coalition in count(1) if coalition not in entries), names)
        others = f", like {missing_count - 1:,} more" * (missing_count > 1)
        hint = "Give every coalition a value, or set a default (--default, or default= in Python)"
        reason = f"the coalition {first} is missing{others}. The players are {', '.join(names)}"
        raise ValueError(f"{reason}. {hint}")
    values = np.full(1 << len(names), float(default or 0))
    values[0] = 0.0
    values[list(entries)] = list(entries.values())
    return values


def _find_deviation_column(table: Table) -> list[Column]:
    """Return the optional column of deviations. Reject a misspelt `std`, whose numbers would be lost."""
    others = [column for column in table.columns if column not in table.select_columns(table.options.value)]
    columns = table.find_column("std") or [c for c in others if "".join(c.words) in vocabulary.DEVIATION][:1]
    headings = [column.heading.lower() for column in others if column.kind == "numbers"]
    if not columns and (similar := difflib.get_close_matches("std", headings, 1, 0.7)):
        raise ValueError(f"unknown column {similar[0]!r}. Did you mean 'std'?")
    return columns
