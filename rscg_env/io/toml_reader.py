"""Any kind of game from a TOML file. `docs/files.md` describes the format."""

import tomllib
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from types import UnionType
from typing import Any

import numpy as np

from rscg_env.arrays import Floats
from rscg_env.checks import validate_choice, validate_finite_array, validate_integer, validate_real
from rscg_env.games.base import Game
from rscg_env.games.chains import count_transitions
from rscg_env.games.channel import MultipleAccessGame
from rscg_env.games.coalitions import validate_names
from rscg_env.games.markov import MarkovGame
from rscg_env.games.pairs import PairGame
from rscg_env.games.scenario import ScenarioGame
from rscg_env.games.voting import VotingGame, is_ambiguous_quota, parse_exact_number
from rscg_env.io.options import Options, split_items
from rscg_env.io.states import read_states
from rscg_env.io.text import normalize_text, prefix_errors, quote_value, read_text
from rscg_env.io.value_table import complete_table, make_table_game
from rscg_env.io.voting_table import MEMBERS, parse_quotas, validate_quota
from rscg_env.limits import MAX_PLAYERS, MAX_STATES, MAX_STRUCTURE_PLAYERS, MAX_TABLE_PLAYERS

type Section = dict[str, Any]  # as tomllib returns it
type Kind = type | UnionType

Number = int | Decimal
VERSION = 3
_TYPE_NAMES: dict[Kind, str] = {list: "a list", dict: "a table", str: "text"}
_TYPE_NAMES |= {list | dict: "a list or a table", Number: "a number", Number | str: "a number"}
_STAGE_KEYS = {  # the key that identifies a kind of game, and its other keys
    "values": ("stds", "default", "features"),
    "costs": ("stds", "default", "features"),
    "scenarios": ("features",),
    "weights": ("quota", "vetoes", "blockers"),
    "rules": ("vetoes", "blockers"),
    "snr": (),
    "skills": ("synergies", "noise"),
}


def read_toml_game(path: Path, options: Options) -> tuple[Game | MarkovGame, list[list[str]], list[str]]:
    """Return the game, its blocs, and notes on how it was read."""
    try:
        document = tomllib.loads(read_text(path, options.encoding), parse_float=Decimal)
    except RecursionError, ArithmeticError:
        raise ValueError("its brackets nest too deeply, or a number is out of range") from None
    version = validate_integer("version", document.get("version", VERSION), 1)
    if version > VERSION:
        raise ValueError(f"its version is {version}, but this rscg-env reads up to {VERSION}: upgrade it")
    kinds = {**_STAGE_KEYS, "states": ("criterion", "discount", "start", "log")}
    kind = _get_kind(document, kinds, "version", "players", "separator", "blocs")
    reader = _Reader(document, options, version)
    game = reader.read_markov_game(document) if kind == "states" else reader.read_stage(kind, document)
    blocs = _check_type("blocs", document.get("blocs", []), list)
    return game, [reader.players.resolve_all("a bloc", bloc) for bloc in blocs], reader.notes


def _get_kind(section: Section, kinds: Mapping[str, tuple[str, ...]], *shared_keys: str) -> str:
    """Validate the keys of `section`, and return the one that identifies its kind of game."""
    present = [kind for kind in kinds if kind in section]
    for key in section:
        validate_choice("key", key, [*shared_keys, *(*(kind, *kinds[kind]) for kind in present or kinds)])
    if len(present) != 1:
        raise ValueError(f"expected exactly one of the keys {', '.join(kinds)}")
    return present[0]


def _check_type(name: str, value: object, kind: Kind) -> Any:
    if not isinstance(value, kind) or isinstance(value, bool):
        actual = "nothing" if value is None else quote_value(value)
        raise ValueError(f"{name} must be {_TYPE_NAMES[kind]}, got {actual}")
    return value


def _parse_float(name: str, value: object) -> float:
    return validate_real(name, float(Decimal(_check_type(name, value, Number))))


def _parse_floats(name: str, values: object) -> list[float]:
    return [_parse_float(f"each of {name}", value) for value in _check_type(name, values, list)]


class _NameIndex:
    """The players' or the states' names, found as written or after normalization."""

    def __init__(self, kind: str, names: list[str], max_count: int) -> None:
        count = validate_integer(f"the number of {kind}s", len(names), 1, max_count)
        self.kind, self.names = kind, validate_names(names, count)
        self._indices = {key(name): i for key in (normalize_text, str) for i, name in enumerate(self.names)}

    def get_index(self, name: object) -> int:
        text = _check_type(f"a {self.kind}", name, str)
        text = text if text in self._indices else normalize_text(text)
        return self._indices[text if text in self._indices else validate_choice(self.kind, text, self.names)]

    def resolve_all(self, key: str, names: object) -> list[str]:
        return [self.names[self.get_index(name)] for name in _check_type(key, names, list)]

    def read_values(self, key: str, entries: object, kind: Kind, default: object = None) -> list[Any]:
        """Return a value of type `kind` for each name, from a list or a table by name."""
        items = _check_type(key, entries, list | dict)
        indices = map(self.get_index, items) if isinstance(items, dict) else range(len(items))
        values = dict(zip(indices, items.values() if isinstance(items, dict) else items, strict=True))
        if len(items) > min(len(values), len(self.names)):
            raise ValueError(f"{key} has more than one entry per {self.kind}")
        labels = (f"the entry of {key} for {name}" for name in self.names)
        return [_check_type(label, values.get(index, default), kind) for index, label in enumerate(labels)]


class _Reader:
    def __init__(self, document: Section, options: Options, version: int) -> None:
        names = _check_type("players", document.get("players"), list)
        self.players = _NameIndex("player", names, MAX_PLAYERS)
        self.separator = _check_type("separator", document.get("separator") or "+", str)
        self.names, self.options, self.version, self.notes = self.players.names, options, version, list[str]()

    def read_markov_game(self, document: Section) -> MarkovGame:
        sections = _check_type("states", document["states"], dict)
        states, stages, transitions, log = _NameIndex("state", list(sections), MAX_STATES), [], [], None
        if self.options.state_log is not None:
            log, notes = read_states(self.options, states.names)
            self.notes += notes
        elif "log" in document:
            log = states.resolve_all("log", document["log"])
        for name, section in sections.items():
            with prefix_errors(f"state {quote_value(name)}"):
                kind = _get_kind(_check_type("it", section, dict), _STAGE_KEYS, "next")
                if kind in ("values", "costs") and len(sections) << len(self.names) > 1 << MAX_TABLE_PLAYERS:
                    raise ValueError(f"too many players: the states may hold 2**{MAX_TABLE_PLAYERS} values")
                stages.append(self.read_stage(kind, section))
                if log is None:
                    row = _check_type("next", section.get("next"), dict)
                    transitions.append(_parse_floats("next", states.read_values("next", row, Number, 0)))
                elif "next" in section and self.options.state_log is None:
                    raise ValueError("it has next, but the file has a log: give one or the other")
        if log is not None:
            transitions = count_transitions(log, states.names).tolist()
            self.notes.append(f"The transitions are the frequencies in a log of {len(log):,} states.")
        discount = _parse_float("discount", document["discount"]) if "discount" in document else None
        implied = "average" if discount is None else "discounted"
        criterion = document.get("criterion", implied)
        if validate_choice("criterion", criterion, ("average", "discounted")) != implied:
            raise ValueError("'discounted' needs a discount, and the average criterion takes none")
        start = states.get_index(document.get("start", states.names[0]))
        return MarkovGame(stages, transitions, discount, start, self.names, states.names)

    def read_stage(self, kind: str, section: Section) -> Game:
        if kind in ("weights", "rules"):
            return self._read_voting_game(section)
        if kind in ("snr", "skills"):
            values = _parse_floats(kind, self.players.read_values(kind, section[kind], Number))
            if kind == "snr":
                return MultipleAccessGame(values, self.names)
            return self._read_pair_game(values, section)
        is_stochastic, features = "stds" in section or kind == "scenarios", None
        limit = MAX_STRUCTURE_PLAYERS if is_stochastic else MAX_TABLE_PLAYERS
        validate_integer("the number of players in a value table", len(self.names), 1, limit)
        if "features" in section:
            if not is_stochastic:
                raise ValueError("features need stds or scenarios")
            rows = self.players.read_values("features", section["features"], list)
            features = validate_finite_array("features", [_parse_floats("features", row) for row in rows])
        if kind == "scenarios":
            tables = [self._read_table(kind, table, None) for table in _check_type(kind, section[kind], list)]
            return ScenarioGame(tables, features, self.names)
        default = _parse_float("default", section["default"]) if "default" in section else None
        default = default if self.options.default is None else self.options.default
        table = self._read_table(kind, section[kind], default)
        stds = self._read_table("stds", section["stds"], 0.0) if is_stochastic else None
        costs = kind == "costs" if self.options.costs is None else self.options.costs
        return make_table_game(table, stds, self.names, costs, features)

    def _read_voting_game(self, section: Section) -> VotingGame:
        """The option `quota` replaces those of the rules that it names, and may add the rule on members."""
        rules = _check_type("rules", section.get("rules", {"votes": section}), dict)
        for name, rule in rules.items() if "rules" in section else ():
            for key in _check_type(f"the rule {quote_value(name)}", rule, dict):
                validate_choice("key", key, ("weights", "quota"))
        quotas = {name: rule.get("quota") for name, rule in rules.items()}
        for name, quota in parse_quotas(self.options.quota).items():
            if name is None and len(rules) != 1:
                raise ValueError(f"name the rule that the quota is for, as in --quota {MEMBERS}=55%")
            quotas[validate_choice("rule", name or next(iter(rules)), {*rules, MEMBERS})] = quota
        rules = rules | {MEMBERS: {"weights": [1] * len(self.names)} | rules.get(MEMBERS, {})}
        weights = [
            self.players.read_values("weights", rules[key].get("weights"), Number | str) for key in quotas
        ]
        vetoes = split_items(self.options.veto, self.names) or section.get("vetoes", [])
        vetoes = self.players.resolve_all("vetoes", vetoes)
        values = list(map(validate_quota, quotas.values()))
        if self.version == 1 and self.options.quota is None and len(values) == 1:
            values = [self._migrate_quota(values[0], weights[0])]
        blockers = section.get("blockers", 1) if self.options.blockers is None else self.options.blockers
        return VotingGame(weights, values, self.names, vetoes=vetoes, blockers=blockers, rule_names=quotas)

    def _migrate_quota(self, quota: object, weights: list[object]) -> object:
        """In version 1 a quota such as 0.5 is a weight. Convert it to an unambiguous percentage."""
        exact = [parse_exact_number("a weight", weight) for weight in weights]
        if not isinstance(quota, Decimal) or not any(exact):
            return quota
        if not is_ambiguous_quota(parse_exact_number("the quota", quota), exact):
            return quota
        self.notes.append(f"The quota {quota} is a weight. For a share, write {float(100 * quota):g}%.")
        return f"{100 * Fraction(quota) / sum(exact)}%"

    def _read_pair_game(self, skills: list[float], section: Section) -> PairGame:
        synergies = np.zeros((len(skills), len(skills)))
        for pair, synergy in self._read_by_coalition("synergies", section.get("synergies", {})).items():
            if pair.bit_count() != 2:
                raise ValueError("each key of synergies must name two players")
            synergies[(pair & -pair).bit_length() - 1, pair.bit_length() - 1] = synergy
        return PairGame(skills, synergies, _parse_float("noise", section.get("noise", 1)), self.names)

    def _read_table(self, key: str, entries: object, default: float | None) -> Floats:
        if not isinstance(entries, list):
            return complete_table(self._read_by_coalition(key, entries), self.names, default)
        if len(entries) != 1 << len(self.names):
            raise ValueError(f"{key} must list {1 << len(self.names):,} numbers, got {len(entries):,}")
        return np.array(_parse_floats(key, entries))

    def _read_by_coalition(self, key: str, entries: object) -> dict[int, float]:
        values: dict[int, float] = {}
        for text, entry in _check_type(key, entries, dict).items():
            with prefix_errors(f"{key}.{quote_value(text)}"):
                bits = [1 << self.players.get_index(name) for name in text.split(self.separator) if text]
                if len(set(bits)) < len(bits):
                    raise ValueError("it names a player twice")
                if values.setdefault(sum(bits), value := _parse_float("it", entry)) != value:
                    raise ValueError("the coalition is there twice, with different values")
        return values
