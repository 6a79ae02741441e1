"""Running shards on this machine."""

import os
import pickle
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Generator, Iterable
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import joblib

from rscg_bench.experiments.shards import Shard, ShardResult, run_shard, run_worker_shard
from rscg_bench.experiments.snapshot import Snapshot

_PARENT_POLL_SECONDS = 0.2


def run_locally(shards: Iterable[Shard], snapshot: Snapshot, workers: int) -> Generator[ShardResult]:
    """Yield results in order of completion. `shards` is read lazily; a single worker is this process."""
    if workers == 1:
        yield from (run_shard(shard, snapshot) for shard in shards)
        return
    pickled_snapshot, arguments = pickle.dumps(snapshot), (os.getpid(), Path.cwd())
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=init_worker, initargs=arguments):
        parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    # Workers are killed after Ctrl-C or an error, so this process removes their copies of the user's files.
    scratch = tempfile.TemporaryDirectory(prefix="rscg-", ignore_cleanup_errors=True)
    results = parallel(
        joblib.delayed(run_worker_shard)(shard, pickled_snapshot, scratch.name) for shard in shards
    )
    try:
        for result in results:  # noqa: UP028 - `yield from` would close it before the warning is filtered
            yield result
    except BrokenProcessPool:
        raise ValueError("a worker was killed: it ran out of memory, or an agent crashed it") from None
    finally:
        with scratch, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*tasks", UserWarning)  # about those cancelled after an error
            results.close()


def init_worker(parent_pid: int, working_directory: Path) -> None:
    """Ignore Ctrl-C, which the parent handles, and exit if the parent is killed.

    loky reuses its processes unless these arguments change, so a worker follows the parent's `chdir`.
    """

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    os.chdir(working_directory)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch_parent, daemon=True).start()
