"""The file argument of a command, and the options that control how it is read."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

import typer

from rscg_bench.cli.options import Command, declare_parameters
lazy from rscg_env.io.game_reader import read_game
lazy from rscg_env.io.log import read_log

_GAME_HELP = "A table (CSV, .xlsx, .ods) of coalitions and values or of voters, or a TOML game."
_LOG_HELP = "A table (CSV, .xlsx, .ods) of teams and their scores, or of matches."


def _make_option(
    value_type: type, metavar: str | None, help_text: str, *flags: str, panel: str = "How to read the table"
) -> object:
    option = typer.Option(*flags, metavar=metavar, help=help_text, rich_help_panel=panel)
    return Annotated[value_type | None, option]


_make_game_option = functools.partial(_make_option, panel="The game")
_TABLE_OPTIONS = {
    "names": _make_option(str, "COLUMN[,COLUMN…]", "The names or teams, by heading or number."),
    "value": _make_option(str, "COLUMN", "The numbers. A log of matches has two: A,B."),
    "sheet": _make_option(str, "NAME", "A workbook's sheet, by name or number."),
    "encoding": _make_option(str, "NAME", "Such as cp1252, if it is not UTF-8 or UTF-16."),
    "decimal": _make_option(str, "MARK", "The decimal mark: . or ,"),
    "separator": _make_option(str, "TEXT", "The text between a team's names."),
    "header": _make_option(int, "LINE", "The header's line, or 0 if there is none."),
    "skip": _make_option(str, "LINES", "Lines to leave out, such as 7 or 2,9-12."),
    "keep": _make_option(list[str], "NAME", "A player who only looks like a row of totals."),
    "costs": _make_option(
        bool, None, "Whether lower is better, as for costs or times.", "--costs/--no-costs"
    ),
    "date": _make_option(str, "COLUMN", "A log's dates."),
    "date_format": _make_option(str, "FORMAT", "Such as %d/%m/%Y."),
}
_LOG_OPTIONS = {
    "sides": _make_option(
        list[str], "COLUMN[,COLUMN…]", "One side's names. Repeat it for a match.", "--side"
    ),
    "winner": _make_option(str, "first|second|COLUMN", "The side that won, or the column that says so."),
    "group_by": _make_option(str, "MATCH,SIDE", "With one row per player: the columns that identify a side."),
}
_GAME_OPTIONS = {
    "quota": _make_game_option(
        list[str], "[RULE=]QUOTA", "A number, 60% or majority. Repeat it: population=65%, members=55%."
    ),
    "veto": _make_game_option(list[str], "NAME", "Voters with a veto, or a column of yes and no."),
    "blockers": _make_game_option(
        int, "COUNT", "The fewest voters who can block: 4 in the Council of the EU."
    ),
    "default": _make_game_option(float, "NUMBER", "The value of every coalition that a table omits."),
    "state_log": _make_game_option(Path, "FILE", "A log of a Markov game's states, to estimate transitions."),
}
_BLOC_OPTIONS = {
    "blocs": _make_game_option(
        list[str], "A+B", "A bloc of players, or a column of blocs: adds the Owen value."
    )
}


def add_game_file_options(command: Command, blocs: bool = False) -> Command:
    """Add a game file and its options to `command`, whose first parameter receives the `GameRead`."""
    options = _GAME_OPTIONS | (_BLOC_OPTIONS if blocs else {}) | _TABLE_OPTIONS
    argument = Annotated[Path, typer.Argument(metavar="FILE", help=_GAME_HELP)]
    return _add_file_options(command, lambda path, values: read_game(path, **values), argument, options)


def add_log_file_options(command: Command) -> Command:
    """Add a log file and its options to `command`, whose first parameter receives the `Log`."""
    options = _LOG_OPTIONS | _TABLE_OPTIONS
    argument = Annotated[Path, typer.Argument(metavar="LOG", help=_LOG_HELP)]
    return _add_file_options(command, lambda path, values: read_log(path, **values), argument, options)


def _add_file_options(
    command: Command,
    read_file: Callable[[Path, Mapping[str, object]], object],  # a lambda, so that the import stays lazy
    argument: object,
    options: dict[str, object],
) -> Command:
    @functools.wraps(command)
    def run_command(file: Path, **arguments: object) -> None:
        values = {name: arguments.pop(name) for name in options}
        command(read_file(file, values), **arguments)

    file = inspect.Parameter("file", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=argument)
    _, *parameters = inspect.signature(command).parameters.values()
    return declare_parameters(run_command, [file, *parameters], options)
