"""Training runs that differ only in their seed, in parallel."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from pathlib import Path
from typing import Any

import joblib

from rscg_bench.experiments.training_seeds import find_training_seeds, get_seed_directory
from rscg_bench.experiments.workers import init_worker
from rscg_bench.locks import lock_directory
from rscg_bench.tasks import find_env_task
from rscg_bench.training.curve import CURVE_NAME, draw_learning_curve
from rscg_bench.training.record import Record, RunSettings, list_checkpoints
from rscg_bench.training.run import TrainingRun, train
from rscg_env import checks
from rscg_env.paths import expand_user_path

MAX_SEEDS = 1_000
_SHARED_SETTINGS = [name for name in RunSettings.__annotations__ if name != "seed"]


def train_seeds(
    out: str | os.PathLike[str],
    seeds: Iterable[int] = (),
    *,
    workers: int | None = None,
    steps: int | None = None,
    resume: bool = False,
    tensorboard: bool = False,
    device: str = "cpu",
    threads: int = 1,
    on_progress: Callable[[int, int], None] = lambda finished_count, seed_count: None,
    **arguments: Any,
) -> list[Record]:
    """`train` with each seed K into `out/seed-K`, and draw their mean learning curve in `out`.

    Args:
        out: the directory. In `rscg compare` and in specs it is one agent.
        seeds: on `resume`, these are added to those in `out`, with the same settings.
        workers: the number of processes; by default one per seed, as far as the cores allow. The results do
            not depend on it.
        on_progress: called with the number of finished seeds and the number of all.
        **arguments: these and the other keywords are those of `train`, except for `seed`.

    Returns:
        The record of each seed, in ascending order.
    """
    directory, threads = expand_user_path(out), checks.validate_integer("threads", threads, 1)
    for name in arguments:
        checks.validate_choice("argument of train_seeds", name, _SHARED_SETTINGS)
    if workers is None:
        workers = max(joblib.cpu_count() // threads, 1)
    workers = checks.validate_integer("workers", workers, 1)
    directories = _prepare_runs(directory, seeds, arguments, steps, resume, device)
    run_arguments = arguments | {
        "resume": True,
        "tensorboard": tensorboard,
        "device": device,
        "threads": threads,
    }
    worker_config = {"initializer": init_worker, "initargs": (os.getpid(), Path.cwd())}
    with joblib.parallel_config("loky", inner_max_num_threads=threads, **worker_config):
        parallel = joblib.Parallel(
            min(workers, len(directories)), return_as="generator_unordered", max_nbytes=None
        )
    records: list[Record] = []
    with lock_directory(directory):
        on_progress(0, len(directories))
        try:
            for record in parallel(joblib.delayed(train)(path, **run_arguments) for path in directories):
                records.append(record)
                on_progress(len(records), len(directories))
        except BrokenProcessPool:
            raise ValueError(
                "a worker was killed, probably out of memory: resume with fewer --workers"
            ) from None
        records.sort(key=lambda record: record["seed"])
        options = {**records[0]["options"], **(arguments.get("options") or {})}
        draw_learning_curve(
            records, find_env_task(records[0]["env"], options).measures[0], directory / CURVE_NAME
        )
    return records


def _prepare_runs(
    directory: Path,
    seeds: Iterable[int],
    arguments: dict[str, Any],
    steps: int | None,
    resume: bool,
    device: str,
) -> list[Path]:
    """Validate the arguments and write each seed's first checkpoint, so that every seed can be resumed."""
    seeds_on_disk = find_training_seeds(directory)
    started = {seed for seed in seeds_on_disk if list_checkpoints(get_seed_directory(directory, seed))}
    if list_checkpoints(directory) or (started and not resume):
        remedy = "use --resume, or another directory" if started else "use another directory for --seeds"
        raise ValueError(f"{directory} already holds a training run: {remedy}")
    if resume and not started:
        raise ValueError(f"{directory} holds no training run to resume: check --out, or omit --resume")
    all_seeds = {
        checks.validate_integer("seed", seed, 0) for seed in [*islice(seeds, MAX_SEEDS + 1), *seeds_on_disk]
    }
    checks.validate_integer("the number of seeds", len(all_seeds), 1, MAX_SEEDS)
    directories = {seed: get_seed_directory(directory, seed) for seed in all_seeds}
    shared = arguments
    for seed in sorted(directories, key=lambda seed: (seed not in started, seed)):
        is_started = seed in started
        run_arguments = (arguments if is_started else shared) | {"seed": seed}
        run = TrainingRun(directories[seed], run_arguments, steps, is_started, device)
        with lock_directory(directories[seed]):
            run.save_checkpoint()
        if is_started:  # a new seed inherits the recorded settings
            shared = {name: run.live_record.get(name) for name in _SHARED_SETTINGS}
            steps = run.record["steps"] if steps is None else steps
    return [directories[seed] for seed in sorted(directories)]
