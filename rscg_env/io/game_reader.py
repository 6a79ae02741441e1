"""A game from a table or a TOML file, with notes on how it was read."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rscg_env.arrays import Floats
from rscg_env.checks import validate_choice
from rscg_env.games.base import Game
from rscg_env.games.markov import MarkovGame
from rscg_env.games.table import TableGame
from rscg_env.games.voting import VotingGame
from rscg_env.io import roles, vocabulary
from rscg_env.io.options import LOG_OPTIONS, Options, Source, parse_options, split_items
from rscg_env.io.players import register_names
from rscg_env.io.table import Table, filter_by_words
from rscg_env.io.text import casefold_text, format_items, normalize_text, prefix_errors
from rscg_env.io.toml_reader import read_toml_game
from rscg_env.io.totals import is_total_label
from rscg_env.io.value_table import read_value_table
from rscg_env.io.voting_table import read_voting_table
from rscg_env.limits import MAX_PLAYERS
from rscg_env.paths import expand_user_path

_OPTIONS_BY_GAME = {
    "a voting body": (VotingGame, ("quota", "veto", "blockers")),
    "a value table": (TableGame, ("default", "costs")),
    "a Markov game": (MarkovGame, ("state_log",)),
}


@dataclass(frozen=True, eq=False)
class GameRead:
    """A `game` and its `blocs` of names. `notes` say what was read as what, and include the `warnings`."""

    game: Game | MarkovGame
    blocs: list[list[str]]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    options: Options

    def read_amounts(self, source: Source) -> Floats:
        """Read a number for each player, [n], from a table with a row for each."""
        known = {key(name): name for key in (casefold_text, normalize_text) for name in self.game.names}
        with prefix_errors(source):
            table = Table(source, Options(encoding=self.options.encoding, decimal=self.options.decimal))
            cells = roles.find_name_column(table).cells
            if is_total_label(cells[-1] or "total") and casefold_text(cells[-1]) not in known:
                table.drop_row(-1)
            numbers, amounts = table.parse_floats([roles.find_value_column(table)])[0], {}
            lines = register_names(zip(map(normalize_text, cells), table.lines, strict=True), MAX_PLAYERS)
            for (name, line), number in zip(lines.items(), numbers, strict=True):
                with prefix_errors(f"line {line}"):
                    player = known.get(name) or known.get(casefold_text(name))
                    amounts[player or validate_choice("player", name, self.game.names)] = number
            if missing := [name for name in self.game.names if name not in amounts]:
                raise ValueError(f"no row gives an amount for {format_items(missing)}")
        return np.array([amounts[name] for name in self.game.names])


def load_game(
    path: Source, quota: object = None, default: float | None = None, **options: object
) -> Game | MarkovGame:
    """Load a game from a `.toml` file, or from a table of coalitions or of voters.

    Args:
        path: the path of a TOML file, delimited text or a workbook; a pandas frame; or a dict.
        quota: for a voting body, a number, a percentage such as "60%" or "majority"; for several rules a
            dict from columns to those, where "members" counts voters. It replaces the file's own.
        default: the value of every coalition that a table omits.
        options: as on the command line: `names` and `value` (columns), `sheet`, `encoding`, `decimal`,
            `separator`, `header`, `skip`, `keep`, `costs`, `veto`, `blockers` and `state_log`.

    A table of costs gives a game whose `costs` is true and whose values are minus the costs. The value of
    the empty coalition becomes the game's `baseline`, and is subtracted from every value.
    """
    result = read_game(path, quota=quota, default=default, **options)
    for message in result.warnings:
        warnings.warn(message, stacklevel=2)
    return result.game


def read_game(source: Source, **keywords: object) -> GameRead:
    """As `load_game`, but also return `notes` on what was read as what, and the players' `blocs`."""
    if isinstance(source, Mapping):  # a dict is written as code, and has no row of totals
        keywords = {"keep": list(map(str, source))} | keywords
    options = parse_options(keywords, LOG_OPTIONS)
    with prefix_errors(source):
        if isinstance(source, str | os.PathLike) and expand_user_path(source).suffix.lower() == ".toml":
            for name in ("names", "value", "sheet", "decimal", "separator", "header", "skip", "keep"):
                if getattr(options, name) and options.state_log is None:
                    raise ValueError(f"the option {name} applies only to a table, and this is a TOML file")
            game, blocs, notes = read_toml_game(expand_user_path(source), options)
            result = GameRead(game, _parse_blocs(options, game.names) or blocs, tuple(notes), (), options)
        else:
            result = _read_table(Table(source, options))
        parts = (result.game, *getattr(result.game, "stages", ()))
        for description, (kind, names) in _OPTIONS_BY_GAME.items():
            for name in () if any(isinstance(part, kind) for part in parts) else names:
                if keywords.get(name) is not None and keywords[name] is not False:
                    raise ValueError(f"{name} applies only to {description}, and this file holds none")
    return result


def _read_table(table: Table) -> GameRead:
    is_voting = _is_voting_table(table)
    heading = next(iter(split_items(table.options.blocs)), "bloc")
    columns = table.assign_role("blocs", table.find_column(heading) if is_voting else [])
    game = read_voting_table(table) if is_voting else read_value_table(table)
    by_label: dict[str, list[str]] = {}
    for name, label in zip(game.names, columns[0].cells if columns else (), strict=False):
        if casefold_text(label) not in vocabulary.NO:
            by_label.setdefault(casefold_text(label), []).append(name)
    blocs = list(by_label.values()) if columns else _parse_blocs(table.options, game.names)
    return GameRead(game, blocs, table.describe_roles(), tuple(table.warnings), table.options)


def _parse_blocs(options: Options, names: tuple[str, ...]) -> list[list[str]]:
    """Parse blocs such as `France+Germany`."""
    blocs = [map(normalize_text, bloc.split(options.separator or "+")) for bloc in split_items(options.blocs)]
    return [[validate_choice("player", name, names, ", or a heading") for name in bloc] for bloc in blocs]


def _is_voting_table(table: Table) -> bool:
    """Return whether the rows are voters, rather than coalitions."""
    options, headings = table.options, {casefold_text(column.heading) for column in table.columns}
    if not options.names and not options.value:
        if "coalition" in headings and headings & {"value", "cost"}:
            return False
        if {"player", "weight"} <= headings:
            return True
    names = table.select_columns(options.names)
    texts = names or table.get_unassigned("text")
    if options.quota is not None or options.veto:
        # An alliance such as CDU+CSU is one voter, unless its parts also have rows.
        cells = {normalize_text(cell) for column in texts[:1] for cell in column.sample}
        return not any("+" in cell and set(map(normalize_text, cell.split("+"))) <= cells for cell in cells)
    if options.costs or options.default is not None or options.separator is not None or not texts:
        return False
    words = vocabulary.COST | vocabulary.TEAM - {"group", "members"}
    return not (filter_by_words(table.columns, words) or len(names) > 1 or any(map(roles.has_teams, texts)))
