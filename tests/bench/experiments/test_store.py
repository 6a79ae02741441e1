"""The results directory."""

import shutil

import filelock
import numpy as np
import pytest

from rscg_bench import run_experiment
from rscg_bench.experiments.store import read_shard
from tests.bench.experiments.project import (
    read_files,
)


def test_read_shard_detects_every_corrupt_footer(expected, tmp_path):
    source = min((expected / "pieces").iterdir())
    content, intact_shard, path = source.read_bytes(), read_shard(source), tmp_path / source.name
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    detected_count = 0
    for offset in range(footer, len(content), 7):
        path.write_bytes(
            content[:offset] + bytes([content[offset] ^ 1 << offset % 8]) + content[offset + 1 :]
        )
        if (shard := read_shard(path)) is None:
            detected_count += 1
        else:
            np.testing.assert_equal(shard, intact_shard)
    assert detected_count > 50
    assert read_shard(shutil.copy(source, tmp_path / "another.parquet")) is None


@pytest.mark.parametrize(
    ("name", "old", "new", "expected_message"),
    [
        ("spec.toml", "seed = 5", "seed = 6", "seed in the spec"),
        ("lab/agent.py", "+ OFFSET", "- OFFSET", "module lab.agent"),
        ("lab/offsets.py", "0", "1", "module lab.offsets"),
        ("team.csv", "4", "5", "file team.csv"),
        ("out/manifest.json", '"numpy": "', '"numpy": "0.', "numpy in the versions"),
        ("out/manifest.json", '"format": 3', '"format": 4', "format 4, newer"),
        ("out/manifest.json", '"format"', '"other"', "not the manifest"),
    ],
)
def test_claim_directory_refuses_another_experiment_without_writing(spec, name, old, new, expected_message):
    out, path = run_experiment(spec, spec.parent / "out", runs=1), spec.parent / name
    path.write_text(path.read_text().replace(old, new))
    before = read_files(out)
    with pytest.raises(ValueError, match=expected_message):
        run_experiment(spec, out, runs=1)
    assert read_files(out) == before


def test_claim_directory_writes_no_manifest_when_locked(spec, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="in use"):
        run_experiment(spec, tmp_path)
    assert not (tmp_path / "manifest.json").exists()
