"""The unit of work: one agent on one batch of runs of one setting. Its result is the same in any process."""

import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rscg_bench.evaluation import load_agent
from rscg_bench.experiments.settings import AgentConfig, Setting
from rscg_bench.experiments.snapshot import Snapshot, SnapshotPaths, map_strings, unpickle_snapshot
from rscg_bench.experiments.training_seeds import get_seed_directory
from rscg_bench.interrupts import unwrap_interrupts
from rscg_bench.tasks import find_task
from rscg_bench.tasks.base import Columns, RunBatch, derive_agent_seed
from rscg_env.seeding import seed_global_generators
from rscg_env.threads import limit_to_one_thread
lazy from rscg_agents.devices import limit_torch_threads

# Imports, thread limits and the global generators are process-wide, and a Dask worker may have threads.
_PROCESS_LOCK = threading.Lock()


class AgentError(ValueError):
    """An agent could not be built, or the user's code raised an exception during an episode."""


@dataclass(frozen=True)
class Shard:
    name: str  # its path in the results directory
    setting: Setting
    agent: AgentConfig
    training_seed: int | None
    runs: range
    seed: int

    def make_batch(self, paths: SnapshotPaths) -> RunBatch:
        """The runs to play, with each file's name replaced by the path of its copy."""
        options, agent_options = map_strings(
            [self.setting.options, self.agent.options], lambda text: paths.options.get(text, text)
        )
        agent = paths.checkpoints.get(self.agent.agent, self.agent.agent)
        if self.training_seed is not None:
            if checkpoint := paths.checkpoints.get(str(get_seed_directory(agent, self.training_seed))):
                agent = checkpoint
            else:
                agent_options["training_seed"] = self.training_seed
        return RunBatch(options, agent, self.runs, self.seed, agent_options, metrics=self.setting.metrics)

    def describe_agent(self) -> str:
        suffix = "" if self.training_seed is None else f" (training seed {self.training_seed})"
        return f"agent {self.agent.label!r}{suffix}"


class ShardResult(NamedTuple):
    shard: Shard
    columns: Columns | AgentError  # returned, because raising would make a pool drop the pending shards
    seconds: float = 0.0


def run_shard(shard: Shard, snapshot: Snapshot, scratch_directory: str | None = None) -> ShardResult:
    seed = derive_agent_seed(shard.seed, shard.runs.start)
    prefix = (
        f"{shard.describe_agent()} failed on {shard.setting.label} with seed {shard.seed} "
        f"(runs {shard.runs.start} to {shard.runs[-1]}, agent seed {seed})"
    )
    try:
        with (
            _PROCESS_LOCK,
            snapshot.activate(scratch_directory) as paths,
            wrap_errors(prefix, snapshot, paths),
        ):
            batch = shard.make_batch(paths)
            with seed_global_generators(seed):
                task = find_task(shard.setting.env, batch.options)
            load_agent(task, batch)
            start_time = time.perf_counter()
            # Sums round differently with the number of threads, so every process uses one.
            torch_limit = limit_torch_threads(1) if "torch" in sys.modules else nullcontext()
            with seed_global_generators(seed), torch_limit, limit_to_one_thread():
                columns = task.play_batch(batch)
            snapshot.check_imports()
    except AgentError as error:
        return ShardResult(shard, error)
    index_columns = {"run": np.array(shard.runs), "seed": np.array(batch.env_seeds)}
    if shard.training_seed is not None:
        index_columns["training_seed"] = np.full(len(shard.runs), shard.training_seed)
    return ShardResult(shard, index_columns | columns, time.perf_counter() - start_time)


def run_worker_shard(
    shard: Shard, pickled_snapshot: bytes, scratch_directory: str | None = None
) -> ShardResult:
    return run_shard(shard, unpickle_snapshot(pickled_snapshot), scratch_directory)


@contextmanager
def wrap_errors(
    prefix: str, snapshot: Snapshot, paths: SnapshotPaths, error_class: type[ValueError] = AgentError
) -> Iterator[None]:
    """Re-raise any exception as `error_class`, with `prefix` and the innermost line of the user's code."""
    try:
        with unwrap_interrupts():
            yield
    except (Exception, SystemExit) as error:
        reason = paths.restore_names(str(error))
        if not isinstance(error, ValueError | OSError):
            reason = f"{type(error).__name__}: {reason}"
        user_files = snapshot.get_imported_files().values()
        locations = [
            f" (at {frame.f_code.co_filename}, line {line})"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename in user_files
        ]
        raise error_class(f"{prefix}: {reason}{''.join(locations[-1:])}") from error
