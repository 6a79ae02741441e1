"""A training run's settings and progress. The record is JSON, and is stored in each checkpoint's header."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast

import numpy as np
from gymnasium import spaces

from rscg_agents.sb3.checkpoint import CHECKPOINT_NAME, Checkpoint, load_checkpoint
from rscg_bench.experiments.snapshot import hash_user_inputs
from rscg_bench.tasks.env_list import SingleEnv
from rscg_env.games.rules import Rules
from rscg_env.seeding import seed_global_generators

SNAPSHOT_DIRECTORY = "checkpoints"
_OBJECT_PREFIX = "Python object: "  # marks an option that JSON cannot hold
_HASHED_STEP_COUNT = 100

type Stage = Literal["belief", "policy"]


class Evaluation(TypedDict):
    """Each value is a mean and its 95% bounds."""

    measure: list[float]
    score: NotRequired[list[float]]


class CurvePoint(Evaluation):
    stage: Stage
    steps: int
    lead: NotRequired[list[float]]  # in score over the best baseline, paired by game


class RunSettings(TypedDict, total=False):
    """The arguments of `train` that a resumed run cannot change."""

    env: str
    options: Mapping[str, Any]
    wrappers: list[str]
    policy: str
    algorithm: str
    settings: Mapping[str, Any]
    belief_steps: int
    variations: list[Mapping[str, Any]]
    start_from: str | None
    seed: int
    eval_runs: int


class Record(RunSettings):
    steps: NotRequired[int]
    belief_done: int
    done: int
    eval_seed: int
    input_hashes: dict[str, str]
    curve: list[CurvePoint]
    baselines: dict[str, Evaluation]


def create_record(settings: Mapping[str, object]) -> Record:
    """The record of a new run, with the defaults for whatever `settings` lacks."""
    defaults: Record = {
        "env": "rscg",
        "options": {},
        "wrappers": [],
        "algorithm": "ppo",
        "settings": {},
        "variations": [],
        "start_from": None,
        "seed": 0,
        "eval_runs": 100,
        "belief_done": 0,
        "done": 0,
        "eval_seed": 0,  # the same for every `seed`, so that training seeds can be compared
        "input_hashes": {},
        "curve": [],
        "baselines": {},
    }
    return cast(Record, defaults | _convert_to_json(settings))


def list_checkpoints(directory: Path) -> list[Path]:
    """A run's checkpoints, oldest first."""
    return [*sorted((directory / SNAPSHOT_DIRECTORY).glob("*.safetensors")), *directory.glob(CHECKPOINT_NAME)]


def load_saved_run(directory: Path) -> Checkpoint:
    """The checkpoint to resume from, with a migrated record. It is a snapshot if the latest is gone."""
    if not (paths := list_checkpoints(directory)):
        raise ValueError(f"{directory} holds no training run to resume: check --out, or omit --resume")
    checkpoint = load_checkpoint(paths[-1])
    if not (record := checkpoint.training):
        raise ValueError(f"{paths[-1]} was not written by `rscg train`: use --start-from and a new --out")
    if checkpoint.source_version == 1:  # it had no belief, and its evaluations held only the measure
        record["belief_steps"] = 0
        record["curve"] = [
            {"stage": "policy", "steps": steps, "measure": rest} for steps, *rest in record["curve"]
        ]
        record["baselines"] = {name: {"measure": measure} for name, measure in record["baselines"].items()}
    if checkpoint.source_version <= 2:  # the training seed also selected the evaluation games
        checkpoint.training = dict(create_record({"eval_seed": record["seed"], **record}))
    return checkpoint


def require_same_settings(record: Record, settings: RunSettings, directory: Path) -> None:
    """Raise ValueError if `settings` contradict the record, or omit a Python object that it cannot hold."""
    recorded, requested = _flatten_settings(record), _flatten_settings(_convert_to_json(settings))
    for name, value in requested.items():
        if value != recorded.get(name):
            original = repr(recorded[name]) if name in recorded else "its default"
            raise ValueError(f"{directory} was started with {name} = {original}, not {value!r}")
    for name, value in recorded.items():
        if name not in requested and _OBJECT_PREFIX in json.dumps(value):
            raise ValueError(f"{directory} was started with {name} = {value}: pass it to train() again")


def hash_inputs(settings: RunSettings, env: SingleEnv) -> dict[str, str]:
    """Hashes of the user's files and modules, and of an episode if the options hold Python objects."""
    inputs = {name: settings.get(name) for name in ("options", "wrappers", "variations", "settings")}
    hashes = hash_user_inputs(settings["env"], inputs)
    if _OBJECT_PREFIX in json.dumps(_convert_to_json(settings["options"])):
        hashes["the game"] = _hash_episode(env)
    return hashes


def require_same_inputs(record: Record, hashes: Mapping[str, str], directory: Path) -> None:
    if changed := [name for name, digest in record["input_hashes"].items() if hashes.get(name) != digest]:
        raise ValueError(
            f"{', '.join(changed)} changed since {directory} was started: restore it, or continue in a new "
            "--out with --start-from"
        )


def _hash_episode(env: SingleEnv) -> str:
    """Of the first steps under fixed random actions, in float32 so that rounding errors do not count."""
    digest = hashlib.sha256()
    with seed_global_generators(0):
        env.reset(seed=0)
        env.action_space.seed(0)
        for _ in range(_HASHED_STEP_COUNT):
            observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            values = np.asarray(spaces.flatten(env.observation_space, observation))
            digest.update(np.append(values, float(reward)).astype(np.float32).tobytes())
            if terminated or truncated:
                break
    return digest.hexdigest()


def _flatten_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    nested = "options", "settings"
    top_level = {name: value for name, value in settings.items() if name not in nested}
    return {**top_level, **settings.get("options", {}), **settings.get("settings", {})}


def _convert_to_json(value: object) -> Any:
    """`value` as it will be after it is saved and read again."""

    def encode_object(item: Any) -> object:
        if isinstance(item, Rules):
            return item.to_dict()
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        if isinstance(item, Mapping):
            return dict(item)
        if hasattr(item, "tolist"):
            return item.tolist()
        return _OBJECT_PREFIX + getattr(item, "__qualname__", type(item).__name__)

    return json.loads(json.dumps(value, default=encode_object))
