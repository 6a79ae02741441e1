"""Checkpoints: a safetensors file with a JSON header. Reading one never unpickles or imports anything."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from rscg_agents.normalization import Moments, ObservationMoments
from rscg_env.atomic import write_atomically
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.paths import expand_user_path

FORMAT_VERSION = 3
CHECKPOINT_NAME = "policy.safetensors"
PRETRAINED_PATHS = {
    "rscg": Path(__file__).parents[1] / "repeated" / "ppo.safetensors",
    "markov-shapley": Path(__file__).parents[1] / "markov" / "ppo.safetensors",
}
_HEADER_KEY = "rscg"
_TENSOR_GROUPS = ("weights", "optimizer", "moments")

type CheckpointSource = str | os.PathLike[str]  # a checkpoint, the directory that holds it, or "ppo"


@dataclass
class Checkpoint:
    """A policy and the context of its training. A field that an older version lacks has its default."""

    env: str  # a key of `ENV_IDS`
    policy: str  # "structured", "mlp", "shared-score", or the name of the user's class
    weights: dict[str, Tensor]
    optimizer: dict[str, Tensor] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # the record of `rscg train`
    # Since version 2:
    algorithm: str = "ppo"
    policy_kwargs: dict[str, Any] = field(default_factory=dict)
    unsaved_kwargs: list[str] = field(default_factory=list)  # those that JSON cannot hold
    wrappers: list[str] = field(default_factory=list)
    moments: dict[str, Tensor] = field(default_factory=dict)  # `observation_moments`, as "key.field"
    # Since version 3:
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    unsaved_hyperparameters: list[str] = field(default_factory=list)
    reward_moments: dict[str, float] = field(default_factory=dict)
    observation_keys: list[str] = field(default_factory=list)  # of a Dict observation
    rules: dict[str, Any] | None = None  # if they determine what the policy's inputs or outputs mean
    # Not stored:
    source_version: int = FORMAT_VERSION  # the format of the file that was read

    @property
    def observation_moments(self) -> ObservationMoments:
        fields: dict[str, dict[str, Any]] = {}
        for name, tensor in self.moments.items():
            key, _, field_name = name.rpartition(".")
            fields.setdefault(key, {})[field_name] = tensor.numpy()
        return {key: Moments(**arrays) for key, arrays in fields.items()}

    @observation_moments.setter
    def observation_moments(self, moments: ObservationMoments) -> None:
        self.moments = {
            f"{key}.{field_name}": torch.from_numpy(array)
            for key, arrays in moments.items()
            for field_name, array in arrays._asdict().items()
        }

    def save(self, path: Path) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous().clone()  # layers may share their weights
            for group in _TENSOR_GROUPS
            for name, tensor in getattr(self, group).items()
        }
        header = {name: value for name, value in vars(self).items() if name not in _TENSOR_GROUPS}
        del header["source_version"]
        metadata = {_HEADER_KEY: json.dumps(header | {"version": FORMAT_VERSION})}
        write_atomically(path, safetensors.torch.save(tensors, metadata))


def resolve_checkpoint_path(path: str | os.PathLike[str]) -> Path:
    """`path`, or the policy inside it if it is an output directory of `rscg train`."""
    path = expand_user_path(path)
    return path / CHECKPOINT_NAME if path.is_dir() else path


def load_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """Read a checkpoint of any format version, and migrate it to the current one."""
    if not (path := resolve_checkpoint_path(path)).is_file():
        seed_directory = min(path.parent.glob("seed-*"), default=None)
        hint = f": for one training seed, pass {seed_directory}" if seed_directory else ""
        raise FileNotFoundError(f"no checkpoint at {path}{hint}")
    groups: dict[str, Any] = {group: {} for group in _TENSOR_GROUPS}
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
            if (version := header.pop("version")) > FORMAT_VERSION:
                raise ValueError(f"{path} has checkpoint format {version}: upgrade rscg-env to read it")
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                groups[group][name] = file.get_tensor(key).clone()
        checkpoint = Checkpoint(**header, **groups, source_version=version)
        for migrate in (_migrate_version_1, _migrate_version_2)[version - 1 :]:
            migrate(checkpoint)
    except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(
            f"{path} is not a checkpoint of `rscg train` or `save_policy` ({error}). Stable-Baselines3's own "
            "files are pickles: load one that you trust, with its VecNormalize statistics if it has any, "
            "and pass the model or a module:factory for it"
        ) from None
    return checkpoint


def load_checkpoint_for_env(source: CheckpointSource, env: AnyEnv) -> Checkpoint:
    """Read a checkpoint, and validate that it was trained on the task of `env`."""
    task = get_setting(env, "task")
    if source == "ppo" and task not in PRETRAINED_PATHS:
        raise ValueError(f"no policy is shipped for {task}: train one with `rscg train`")
    checkpoint = load_checkpoint(PRETRAINED_PATHS[task] if source == "ppo" else source)
    if checkpoint.env != task:
        raise ValueError(f"{source} was trained on {checkpoint.env}, not {task}")
    return checkpoint


def load_weights[M: nn.Module](module: M, checkpoint: Checkpoint) -> M:
    """Copy the checkpoint's weights into `module`, which must have the same names and shapes.

    The checkpoint may lack the weights that start with one of the module's `optional_weight_prefixes`.
    """
    stored, expected = (
        {name: list(tensor.shape) for name, tensor in weights.items()}
        for weights in (checkpoint.weights, module.state_dict())
    )
    optional_prefixes = tuple(getattr(module, "optional_weight_prefixes", ()))
    for name in stored | expected:
        if stored.get(name) != expected.get(name) and (
            name in stored or not name.startswith(optional_prefixes)
        ):
            raise ValueError(
                f"the checkpoint does not fit this env: weight {name} has shape {stored.get(name)}, expected "
                f"{expected.get(name)}. Use the players, rules and wrappers that it was trained with"
            )
    module.load_state_dict(checkpoint.weights, strict=False)
    return module


def _migrate_version_1(checkpoint: Checkpoint) -> None:
    """`CoalitionPolicy` has two more weights, which change no score while they are 0."""
    if (checkpoint.env, checkpoint.policy) == ("rscg", "structured"):
        checkpoint.weights |= {"scorer.factor": torch.zeros(2, 5), "scorer.deference": torch.zeros(())}
        keys = (key.partition("/") for key in checkpoint.optimizer)  # `factor` is now parameter 0
        checkpoint.optimizer = {
            f"{int(index) + 1}/{name}": checkpoint.optimizer[f"{index}/{name}"] for index, _, name in keys
        }


def _migrate_version_2(checkpoint: Checkpoint) -> None:
    """The header has `CoalitionPolicy`'s sizes, the rewards' statistics, and the rules of a stock policy."""
    if (checkpoint.env, checkpoint.policy) == ("rscg", "structured"):
        checkpoint.policy_kwargs = {
            "hidden": checkpoint.weights["scorer.bonus.weight"].shape[1],
            "belief": checkpoint.policy_kwargs.get("belief"),
            "belief_version": 2,
            "feature_count": 0,
        }
    elif checkpoint.env == "rscg" and isinstance(checkpoint.training.get("options", {}).get("rules"), dict):
        checkpoint.rules = checkpoint.training["options"]["rules"]
    for name in [name for name in checkpoint.optimizer if name.startswith("returns/")]:
        checkpoint.reward_moments[name.removeprefix("returns/")] = checkpoint.optimizer.pop(name).item()
