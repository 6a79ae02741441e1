"""The directory that `rscg train --seeds` writes: one ordinary training directory per seed."""

import re
from pathlib import Path
from typing import TypedDict

lazy from rscg_agents.sb3.checkpoint import CHECKPOINT_NAME, load_checkpoint


class CurvePoint(TypedDict):
    """One evaluation during training. `value` is the mean of the task's first measure."""

    training_seed: int
    stage: str
    steps: int
    value: float


def get_seed_directory(directory: str | Path, training_seed: int) -> Path:
    return Path(directory, f"seed-{training_seed}")


def find_training_seeds(directory: Path) -> list[int]:
    """The seeds that have a subdirectory, in order. Empty for a file or a single training directory."""
    matches = [re.fullmatch(r"seed-(0|[1-9][0-9]*)", path.name) for path in directory.glob("seed-*/")]
    seeds = sorted(int(match[1]) for match in matches if match)
    if seeds and (directory / CHECKPOINT_NAME).exists():
        raise ValueError(
            f"{directory} holds both {CHECKPOINT_NAME} and seed-{seeds[0]}/: name one checkpoint, or move it"
        )
    return seeds


def read_learning_curves(directory: Path) -> list[CurvePoint]:
    """The evaluations that each seed's checkpoint recorded."""
    return [
        CurvePoint(training_seed=seed, stage=point["stage"], steps=point["steps"], value=point["measure"][0])
        for seed in find_training_seeds(directory)
        if (checkpoint := load_checkpoint(get_seed_directory(directory, seed))).source_version > 1
        for point in checkpoint.training.get("curve", [])
    ]
