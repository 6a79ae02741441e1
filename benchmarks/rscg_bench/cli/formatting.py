"""Formatting of games and results for the terminal, by player name."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

lazy from rich.cells import cell_len

lazy from rscg_env.arrays import Floats
lazy from rscg_env.games.base import Game
lazy from rscg_env.games.coalitions import list_members
lazy from rscg_env.games.markov import MarkovGame
lazy from rscg_env.games.voting import VotingGame, VotingRule

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def validate_plot_path(plot: Path | None) -> None:
    if plot is not None and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise ValueError(f"the name after --plot must end in {', '.join(_PLOT_SUFFIXES)}, got {plot}")


def list_block_names(structure: Iterable[int], names: Sequence[str]) -> list[list[str]]:
    return [[names[player] for player in list_members(block)] for block in structure]


def map_names_to_values(names: Sequence[str], values: Floats) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))


def format_groups(groups: list[list[str]]) -> str:
    return "  |  ".join("+".join(group) for group in groups)


def format_column(numbers: Iterable[float], digits: int = 5) -> list[str]:
    """A column with the same decimals throughout: `digits` significant ones for its largest number."""
    numbers = list(numbers)
    exponent = int(f"{max(map(abs, numbers)):e}".partition("e")[2])
    if not -7 < exponent < 15:
        return [f"{number:z.{digits - 1}e}" for number in numbers]
    return [f"{number:z,.{max(digits - 1 - exponent, 0)}f}" for number in numbers]


def describe_game(game: Game | MarkovGame) -> str:
    """A summary of `game`, which lets the user spot a wrong quota or an unintended player."""
    players, baseline = f"{game.n_players:,} player{'s' * (game.n_players > 1)}", ""
    if game.baseline:
        baseline = f" The empty coalition has {game.baseline:,.12g}: this baseline is taken off every amount."
    if isinstance(game, VotingGame):
        quotas = map(_describe_rule, game.rules)
        veto_names = ", ".join(game.names[voter] for voter in game.vetoes)
        vetoes = f", and must hold {veto_names}" if veto_names else ""
        blockers = f", or if fewer than {game.blockers} stay out" * (game.blockers > 1)
        return f"{players}; a coalition wins with {' and '.join(quotas)}{blockers}{vetoes}."
    if isinstance(game, MarkovGame):
        criterion = "averaged over time" if game.discount is None else f"discounted by {game.discount:g}"
        amounts, start = "costs" if game.costs else "values", game.state_names[game.start]
        chain = f"{game.n_states:,} states; {amounts} are {criterion}, starting in {start}"
        return f"{players} in {chain}.{baseline}"
    return f"{players}{' share costs' * game.costs}.{baseline}"


def _describe_rule(rule: VotingRule) -> str:
    """With integer weights the quota is rounded up: 55% of 28 members is shown as 16."""
    has_integer_weights = all(weight.denominator == 1 for weight in rule.weights)
    quota = math.ceil(rule.quota) if has_integer_weights else float(rule.quota)
    return f"{quota:,.12g} of {float(sum(rule.weights)):,.12g} {rule.name}"


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, allow_nan=False, indent=1))


def print_lines(*lines: str) -> None:
    print("\n".join(lines))


def print_columns(columns: dict[str, list[str]]) -> None:
    """Print a column of names, then right-aligned columns, without truncation or markup."""
    padded = []
    for index, (heading, cells) in enumerate(columns.items()):
        width = max(map(cell_len, [heading, *cells]))
        gaps = [(cell, " " * (width - cell_len(cell))) for cell in (heading, "-" * width, *cells)]
        padded.append([gap + cell if index else cell + gap for cell, gap in gaps])
    print_lines("", *("   ".join(row) for row in zip(*padded, strict=True)))
