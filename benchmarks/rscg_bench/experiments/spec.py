"""Reading an experiment's TOML, and expanding its sweeps. `docs/experiments.md` defines the format."""

import itertools
import json
import os
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rscg_bench.experiments.settings import AgentConfig, Setting
from rscg_bench.experiments.user_code import read_file
from rscg_bench.tasks import DEFAULT_ENV, TASKS
from rscg_bench.tasks.base import DEFAULT_BATCH_SIZE, validate_wrappers
from rscg_env import checks
from rscg_env.games.coalitions import validate_name
from rscg_env.games.rules import Rules
from rscg_env.limits import MAX_PAIRINGS, MAX_RUNS
from rscg_env.paths import expand_user_path

SPEC_VERSION = 3
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}
_MERGED_KEYS = ("options", "agent_options", "metrics")
_PART_KEYS = ("name", "env", "agents", "wrappers", "reference", "runs", "batch", *_MERGED_KEYS)
_TOP_KEYS = ("version", "description", "seed", "device", "parts", *_PART_KEYS)
_RESERVED_COLUMNS = {"part", "setting", "agent", "note", "run", "round", "seed", "training_seed", "seconds"}
_RESERVED_COLUMNS |= {"score", "random_regret", "lower", "upper", "estimate", "value", "random_width"}
_RESERVED_COLUMNS |= {measure.name for task in TASKS.values() for measure in task.measures + task.curves}
_REPORT_COLUMNS = {"runs", "training_seeds", "reference", "iqm", "score_iqm", "improvement", "wins"}
_REPORT_COLUMNS |= {"difference", "ratio", "geometric_mean", "geometric_ratio"}

type Spec = dict[str, Any]
type SpecSource = str | os.PathLike[str] | Mapping[str, Any]


def read_spec(source: SpecSource) -> tuple[Spec, Path]:
    """A built-in's name, a TOML file or a mapping as JSON data, and the base directory of its paths."""
    directory = Path.cwd()
    if not isinstance(source, Mapping):
        path = expand_user_path(source)
        if path.is_file():
            directory = path.absolute().parent
        elif path.suffix:
            raise ValueError(f"{path}: no such file")
        else:
            path = BUILT_IN[
                checks.validate_choice("experiment", str(source), BUILT_IN, ", or a TOML file's path")
            ]
        content = read_file(path)
        try:
            source = {"name": path.stem} | tomllib.loads(content.decode("utf-8-sig"))
        except ValueError as error:
            raise ValueError(f"{path} is not valid TOML: {error}") from None
    try:
        return json.loads(json.dumps(dict(source), allow_nan=False, default=_encode_option)), directory
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"a spec holds only text, finite numbers, booleans, lists and tables: {error}"
        ) from None


def describe_as_json(value: object) -> Any:
    """`value` as JSON data, with `module:name` for a function or class, and the type of any other object."""

    def describe_object(item: object) -> object:
        if isinstance(item, Rules | os.PathLike):
            return _encode_option(item)
        name = getattr(item, "__qualname__", None)
        return f"{item.__module__}:{name}" if name else f"{type(item).__name__} object"

    return json.loads(json.dumps(value, default=describe_object, skipkeys=True))


def _encode_option(value: Any) -> object:
    return value.to_dict() if isinstance(value, Rules) else os.fspath(value)


def override_spec(spec: Spec, agents: Sequence[str] = (), **overrides: object) -> Spec:
    """`spec` with the `overrides` that are not None applied to every part, and `agents` added to each."""
    overrides = {key: value for key, value in overrides.items() if value is not None}

    def override_table(table: Spec) -> Spec:
        table = {key: overrides.get(key, value) for key, value in table.items()}
        if agents and "agents" in table:
            table["agents"] = _build_agent_table(table["agents"], agents)
        return table

    parts = {"parts": [*map(override_table, _get_parts(spec))]} if "parts" in spec else {}
    return override_table(spec) | overrides | parts


def expand_settings(spec: Spec) -> list[Setting]:
    """Every setting of every part. A part inherits the keys that it omits from the top level."""
    version = checks.validate_integer("version", spec.get("version", SPEC_VERSION), 1)
    if version > SPEC_VERSION:
        raise ValueError(
            f"the spec has version {version}, newer than the {SPEC_VERSION} that this release reads"
        )
    for key in spec:
        checks.validate_choice("key", key, _TOP_KEYS)
    validate_name(spec.get("name", "experiment"))
    checks.validate_integer("seed", spec.get("seed", 0), 0)
    settings: list[Setting] = []
    for number, part in enumerate(_get_parts(spec), 1):
        for key in part:
            checks.validate_choice("key of a part", key, _PART_KEYS)
        name = validate_name(part.get("name", f"part {number}")) if "parts" in spec else ""
        env = spec.get("env", DEFAULT_ENV)
        inherited = spec if part.get("env", env) == env else {}  # another env has other options
        merged = {
            key: _validate_table(key, inherited.get(key, {})) | _validate_table(key, part.get(key, {}))
            for key in _MERGED_KEYS
        }
        settings += _expand_part(name, spec | part | merged)
        _validate_pairing_count(sum(len(setting.agents) for setting in settings))
    _require_distinct("part", [part["name"] for part in _get_parts(spec) if "name" in part])
    _require_distinct("setting", [setting.label for setting in settings])
    return settings


def _expand_part(name: str, part: Spec) -> Iterator[Setting]:
    env, options = part.get("env", DEFAULT_ENV), part["options"]
    if not isinstance(env, str):
        raise ValueError(f"env must be a name or a registered id, got {env!r}")
    wrappers = validate_wrappers(part.get("wrappers", []))
    agents = tuple(
        agent
        for label, entry in _build_agent_table(part.get("agents", {})).items()
        for agent in _expand_agent(label, entry, part["agent_options"], wrappers)
    )
    if not agents:
        raise ValueError('the spec names no agents: add, for example, agents = ["greedy", "ucb-core"]')
    labels = [agent.label for agent in agents]
    _require_distinct("agent", labels)
    reference = checks.validate_choice("reference agent", part.get("reference", labels[0]), labels)
    runs = checks.validate_integer("runs", part.get("runs", 100), 1, MAX_RUNS)
    batch_size = checks.validate_integer("batch", part.get("batch", DEFAULT_BATCH_SIZE), 1, MAX_RUNS)
    metrics = _validate_metrics(part["metrics"], {*agent.swept for agent in agents})
    for swept in _expand_sweep({key: value for key, value in options.items() if isinstance(value, list)}):
        description = format_options(swept or ({} if name else options))
        label = validate_name(": ".join(filter(None, [name, description])) or "default options")
        yield Setting(
            label, name, env, options | swept, swept, agents, reference, runs, batch_size, metrics, wrappers
        )


def _expand_agent(
    label: str, entry: object, shared_options: Spec, wrappers: list[str]
) -> Iterator[AgentConfig]:
    table = {"agent": entry} if isinstance(entry, str) else _validate_table(f"the agent {label!r}", entry)
    options = shared_options | table
    agent, sweep = (
        validate_name(options.pop("agent", label)),
        _validate_table("sweep", options.pop("sweep", {})),
    )
    training_seeds = _validate_training_seeds(agent, options.pop("training_seeds", []))
    if wrappers and checks.is_reference(agent):  # `make_plan` decides for checkpoints
        options.setdefault("wrappers", wrappers)
    if reserved := sweep.keys() & _RESERVED_COLUMNS:
        raise ValueError(f"cannot sweep {reserved.pop()!r}: the results have a column of that name")
    for swept in _expand_sweep(sweep):
        name = f"{label}({format_options(swept)})" if swept else label
        yield AgentConfig(validate_name(name), agent, options | swept, swept, training_seeds)


def _validate_training_seeds(agent: str, seeds: object) -> list[int]:
    if not isinstance(seeds, list) or (seeds and not checks.is_reference(agent)):
        raise ValueError(
            f"training_seeds must be a list, and is for a module:factory; got {seeds!r} for {agent}"
        )
    _require_distinct(
        "training seed", [checks.validate_integer("a training seed", seed, 0) for seed in seeds]
    )
    return seeds


def _validate_metrics(metrics: Spec, swept_names: set[str]) -> dict[str, str]:
    for name, reference in metrics.items():
        if not name.isidentifier() or name.endswith(("_low", "_high", "_curve")):
            raise ValueError(
                f"a metric's name must be an identifier not ending in _low, _high or _curve, got {name!r}"
            )
        if name in _RESERVED_COLUMNS | _REPORT_COLUMNS | swept_names:
            raise ValueError(f"cannot name a metric {name!r}: the results have a column of that name")
        if not isinstance(reference, str) or not checks.is_reference(reference):
            raise ValueError(f"the metric {name!r} must be module:function, got {reference!r}")
    return metrics


def _build_agent_table(agents: object, added_agents: Sequence[str] = ()) -> Spec:
    """A list of names is shorthand for a table in which each is its own label."""
    if isinstance(agents, list):
        agents, added_agents = {}, [*agents, *added_agents]
    table = _validate_table("agents", agents)
    _require_distinct("agent", [*table, *map(validate_name, added_agents)])
    return table | {name: name for name in added_agents}


def _expand_sweep(sweep: Spec) -> Iterator[Spec]:
    count = 1
    for key, values in sweep.items():
        if not isinstance(values, list) or not values:
            raise ValueError(f"to sweep {key}, give a list of at least one value, got {values!r}")
        count = _validate_pairing_count(count * len(values))
    return (dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values()))


def format_options(options: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={value}" for key, value in options.items())


def _get_parts(spec: Spec) -> list[Spec]:
    parts = spec.get("parts", [{}])
    if not isinstance(parts, list) or not parts:
        raise ValueError("parts must be one or more [[parts]] tables")
    return [_validate_table("a part", part) for part in parts]


def _validate_table(name: str, value: object) -> Spec:
    if not isinstance(value, dict):
        raise ValueError(f"{name} must be a table, got {value!r}")
    return value


def _validate_pairing_count(count: int) -> int:
    return checks.validate_integer(
        "the number of pairings of a setting with an agent", count, 0, MAX_PAIRINGS
    )


def _require_distinct(kind: str, values: Iterable[object]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"the {kind} {value!r} appears twice")
