"""Any kind of game as TOML that `toml_reader` reads back."""

import os
from decimal import Decimal
from fractions import Fraction
from itertools import chain, count

import numpy as np
import tomli_w
from numpy.typing import ArrayLike

from rscg_env.arrays import Floats
from rscg_env.atomic import write_atomically
from rscg_env.games.base import Game
from rscg_env.games.channel import MultipleAccessGame
from rscg_env.games.coalitions import list_members
from rscg_env.games.markov import MarkovGame, convert_to_markov
from rscg_env.games.orders import sort_coalitions_by_size
from rscg_env.games.pairs import PairGame
from rscg_env.games.scenario import ScenarioGame
from rscg_env.games.table import StochasticGame
from rscg_env.games.voting import ExactNumber, VotingGame, VotingRule, is_ambiguous_quota
from rscg_env.io.text import check_file_size, prefix_errors
from rscg_env.paths import expand_user_path

type Section = dict[str, object]

_MAX_NAMED_PLAYERS = 12  # a larger table is a list by bitmask
_MIN_BYTES_PER_VALUE = len("    0.0,\n")


def save_game(game: Game | MarkovGame | ArrayLike, path: str | os.PathLike[str]) -> None:
    """Write a game or a value table to a `.toml` file. On any error the old file is unchanged."""
    path = expand_user_path(path)
    with prefix_errors(path):
        if path.suffix.lower() != ".toml":
            raise ValueError("games are saved as TOML, so the name must end in .toml")
        game = game if isinstance(game, Game | MarkovGame) else convert_to_markov(game).stages[0]
        content = tomli_w.dumps(_build_document(game)).encode()
        check_file_size(len(content))
    write_atomically(path, content)


def _build_document(game: Game | MarkovGame) -> Section:
    stages = game.stages if isinstance(game, MarkovGame) else (game,)
    tables = [stage for stage in stages if not isinstance(stage, VotingGame | MultipleAccessGame | PairGame)]
    table_count = sum(len(stage.scenarios) if isinstance(stage, ScenarioGame) else 1 for stage in tables)
    check_file_size(_MIN_BYTES_PER_VALUE * table_count << game.n_players)
    used = set("".join(game.names))
    separator = next(mark for mark in chain("+&|/;", map(chr, count(0x2295))) if mark not in used)
    sections = [_build_section(stage, game.names, separator) for stage in stages]
    version = 3 if any(section.keys() & {"scenarios", "features"} for section in sections) else 2
    document: Section = {"version": version, "players": game.names}
    document |= {"separator": separator} if separator != "+" else {}
    if not isinstance(game, MarkovGame):
        return document | sections[0]
    for section, row in zip(sections, game.transitions.tolist(), strict=True):
        section["next"] = {name: value for name, value in zip(game.state_names, row, strict=True) if value}
    document["criterion"] = "average" if game.discount is None else "discounted"
    if game.discount is not None:
        document["discount"] = game.discount
    document["start"] = game.state_names[game.start]
    return document | {"states": dict(zip(game.state_names, sections, strict=True))}


def _build_section(game: Game, names: tuple[str, ...], separator: str) -> Section:
    section: Section = {}
    if isinstance(game, VotingGame):
        section |= {"vetoes": [names[voter] for voter in game.vetoes]} if game.vetoes else {}
        section |= {"blockers": game.blockers} if game.blockers > 1 else {}
        rules = {rule.name: _build_rule(rule, names) for rule in game.rules}
        return section | ({"rules": rules} if len(rules) > 1 else rules.popitem()[1])
    if isinstance(game, PairGame):
        check_file_size(_MIN_BYTES_PER_VALUE * int(np.count_nonzero(game.synergies)) // 2)
        pairs = np.argwhere(np.triu(game.synergies)).tolist()
        section = {"noise": game.noise, "skills": dict(zip(names, game.skills.tolist(), strict=True))}
        synergies = {f"{names[i]}{separator}{names[j]}": game.synergies.item(i, j) for i, j in pairs}
        return section | {"synergies": synergies}
    if isinstance(game, MultipleAccessGame):
        return {"snr": dict(zip(names, game.amounts.tolist(), strict=True))}
    if isinstance(game, StochasticGame) and game.features is not None:
        section["features"] = dict(zip(names, game.features.tolist(), strict=True))
    if isinstance(game, ScenarioGame):
        return section | {"scenarios": game.scenarios.tolist()}
    values = game.baseline - game.table() if game.costs else game.baseline + game.table()
    section["costs" if game.costs else "values"] = _build_table(values, names, separator)
    if isinstance(game, StochasticGame):
        if game.sampler is not None:
            raise ValueError("a file cannot hold a sampler: save StochasticGame(game.means, game.stds)")
        section["stds"] = _build_table(game.stds, names, separator)
    return section


def _build_rule(rule: VotingRule, names: tuple[str, ...]) -> Section:
    quota = _convert_exactly(rule.quota)
    if isinstance(quota, str) or is_ambiguous_quota(rule.quota, rule.weights):
        quota = f"{Fraction(100 * rule.quota, sum(rule.weights))}%"
    return {"quota": quota, "weights": dict(zip(names, map(_convert_exactly, rule.weights), strict=True))}


def _build_table(values: Floats, names: tuple[str, ...], separator: str) -> object:
    if len(names) > _MAX_NAMED_PLAYERS:
        return values.tolist()
    coalitions = [0] * bool(values[0]) + sort_coalitions_by_size(len(names)).tolist()
    return {separator.join(names[i] for i in list_members(mask)): values.item(mask) for mask in coalitions}


def _convert_exactly(number: ExactNumber) -> int | Decimal | str:
    """Return `number` as a decimal if that is exact, otherwise as text such as "1/3"."""
    if number.denominator == 1:
        return number.numerator
    decimal = Decimal(number.numerator) / number.denominator
    return decimal if Fraction(decimal) == number else str(number)
