"""The results directory: a manifest, and one Parquet file per finished shard. One process writes it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rscg_bench.experiments.settings import AgentConfig, Setting
from rscg_bench.experiments.spec import Spec
from rscg_bench.experiments.training_seeds import CurvePoint
from rscg_bench.locks import lock_directory
from rscg_bench.tasks import find_task
from rscg_bench.tasks.base import Columns
from rscg_env.atomic import PARTIAL_SUFFIX, write_atomically

FORMAT_VERSION = 3
MANIFEST_FILE, SHARD_DIRECTORY, REPORT_DIRECTORY, CURVES_FILE = (
    "manifest.json",
    "pieces",
    "report",
    "curves.png",
)
_STORED_AGENTS_KEY = "entrants"  # `Setting.agents` in the manifest
_COMPARED_SECTIONS = ("spec", "hashes", "versions")
_DIGEST_KEY = b"sha256"  # since format 2


@dataclass(frozen=True)
class Manifest:
    """What an experiment plays, and what its numbers depend on. `settings` have their defaults filled in."""

    format: int
    spec: Spec
    hashes: dict[str, str]
    versions: dict[str, str]
    python: str
    settings: list[Setting]
    learning_curves: dict[str, list[CurvePoint]] = field(default_factory=dict)  # by agent; since format 3

    def encode_json(self) -> bytes:
        data = asdict(self)
        for setting in data["settings"]:
            setting[_STORED_AGENTS_KEY] = setting.pop("agents")
        return json.dumps(data, indent=1).encode()


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST_FILE
    if not path.is_file():
        raise ValueError(f"{directory} holds no experiment: it has no {MANIFEST_FILE}")
    try:
        data = dict(json.loads(path.read_bytes()))
        if data["format"] <= FORMAT_VERSION:
            for setting in data["settings"]:
                setting["agents"] = tuple(AgentConfig(**agent) for agent in setting.pop(_STORED_AGENTS_KEY))
                if data["format"] < 3:  # it allowed our own envs only
                    setting["task"] = find_task(setting["env"]).name
            data |= {key: dict(data[key]) for key in _COMPARED_SECTIONS}
            data["settings"] = [Setting(**setting) for setting in data["settings"]]
            return Manifest(**data)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{path} is not the manifest of an experiment ({error!r})") from None
    raise ValueError(
        f"{path} has format {data['format']}, newer than the {FORMAT_VERSION} that this release reads"
    )


@contextmanager
def claim_directory(directory: Path, manifest: Manifest) -> Iterator[None]:
    """Lock `directory` for this experiment. If it holds anything else, raise ValueError and write nothing."""
    _check_available(directory, manifest)
    with lock_directory(directory):
        _check_available(directory, manifest)  # another process may have written before the lock was held
        if not (directory / MANIFEST_FILE).exists():
            write_atomically(directory / MANIFEST_FILE, manifest.encode_json())
        (directory / SHARD_DIRECTORY).mkdir(exist_ok=True)
        for partial_file in (directory / SHARD_DIRECTORY).glob(f".*{PARTIAL_SUFFIX}"):
            partial_file.unlink()
        yield


def get_shard_name(setting_index: int, agent_index: int, training_seed: int | None, first_run: int) -> str:
    seed = "" if training_seed is None else f"-seed{training_seed}"
    return (
        f"{SHARD_DIRECTORY}/setting{setting_index:03}-agent{agent_index:02}{seed}-run{first_run:07}.parquet"
    )


def write_shard(path: Path, setting_label: str, agent_label: str, columns: Columns) -> None:
    run_count, sink = len(columns["run"]), pa.BufferOutputStream()
    arrays = {"setting": [setting_label] * run_count, "agent": [agent_label] * run_count} | {
        name: pa.FixedSizeListArray.from_arrays(values.astype(np.float32).ravel(), values.shape[1])
        if values.ndim == 2
        else values
        for name, values in columns.items()
    }
    table = pa.table(arrays)
    table = table.replace_schema_metadata({_DIGEST_KEY: _compute_digest(path, _convert_to_columns(table))})
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_page_checksum=True)
    write_atomically(path, sink.getvalue().to_pybytes())


def read_shard(path: Path, version: int = FORMAT_VERSION) -> Columns | None:
    """A shard's columns, or None if its file is missing or corrupt."""
    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
        columns = _convert_to_columns(table)
        is_intact = version == 1 or (table.schema.metadata or {})[_DIGEST_KEY] == _compute_digest(
            path, columns
        )
    except OSError, ValueError, KeyError, pa.ArrowException:
        return None
    return columns if is_intact else None


def _convert_to_columns(table: pa.Table) -> Columns:
    table = table.drop_columns(["setting", "agent"])
    columns = zip(table.column_names, (column.combine_chunks() for column in table.columns), strict=True)
    return {
        name: np.array(column.flatten()).reshape(len(table), -1)
        if pa.types.is_fixed_size_list(column.type)
        else np.array(column)
        for name, column in columns
    }


def _compute_digest(path: Path, columns: Columns) -> bytes:
    """Parquet's page checksums do not cover the footer, which holds the columns' names, types and offsets."""
    digest = hashlib.sha256(path.name.encode())
    for name, values in columns.items():
        digest.update(f"{name} {values.dtype} {values.shape}".encode() + values.tobytes())
    return digest.hexdigest().encode()


def _check_available(directory: Path, manifest: Manifest) -> None:
    if not (directory / MANIFEST_FILE).exists():
        for name in (SHARD_DIRECTORY, REPORT_DIRECTORY, CURVES_FILE):
            if (directory / name).exists():
                raise ValueError(
                    f"{directory} has {name!r} in it but no {MANIFEST_FILE}: choose another directory"
                )
        return
    stored, requested = vars(read_manifest(directory)), vars(manifest)
    differences = [
        key if section == "hashes" else f"{key} in the {section}"
        for section in _COMPARED_SECTIONS
        for key in stored[section] | requested[section]
        if json.dumps(stored[section].get(key)) != json.dumps(requested[section].get(key))  # order matters
    ]
    if differences:
        raise ValueError(
            f"{directory} holds another experiment, which differs in: {'; '.join(differences)}. "
            "Choose another directory, or delete this one"
        )
