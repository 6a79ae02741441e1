"""Running shards on a Dask cluster. The snapshot is sent with the tasks, and the results are sent back."""

import itertools
import logging
import pickle
from collections.abc import Callable, Generator, Iterable
from functools import partial

lazy import distributed

from rscg_bench.experiments.shards import Shard, ShardResult, run_worker_shard
from rscg_bench.experiments.snapshot import Snapshot, unpickle_snapshot
from rscg_bench.experiments.versions import get_versions

_CONNECT_TIMEOUT_SECONDS = 10
_logger = logging.getLogger(__name__)


def run_on_cluster(shards: Iterable[Shard], snapshot: Snapshot, address: str) -> Generator[ShardResult]:
    """Yield results in order of completion. The scheduler reassigns the shards of a lost worker."""
    shards, pickled_snapshot, versions = iter(shards), pickle.dumps(snapshot), get_versions()
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except ImportError:
        raise ValueError("a scheduler requires Dask: pip install distributed") from None
    with client:
        check_worker = _make_task(partial(_check_worker, versions))
        for worker, response in client.run(check_worker, pickled_snapshot, on_error="return").items():
            if isinstance(response, Exception):
                raise ValueError(f"{worker}: {response}")
        _warn_about_idle_threads(client.nthreads())
        # Unlike scattered data, a task's result is recomputed if the workers that hold it are lost.
        snapshot_future = client.submit(partial(bytes, pickled_snapshot), pure=False)
        futures = distributed.as_completed(loop=client.loop)
        while True:
            capacity = 2 * len(client.nthreads()) + 1 - futures.count()
            for shard in itertools.islice(shards, max(capacity, 0)):
                task = _make_task(partial(_run_checked_shard, shard, versions))
                futures.add(client.submit(task, snapshot_future, pure=False))
            if futures.is_empty():
                return
            try:
                yield pickle.loads(next(futures).result())
            except distributed.KilledWorker:
                raise ValueError("a shard killed every worker that ran it: see the workers' logs") from None
            except distributed.client.FutureCancelledError:
                raise ValueError(f"the connection to the scheduler at {address} was lost") from None


def _make_task(function: Callable[[bytes], object]) -> Callable[[bytes], bytes]:
    """Wrap `function` so that Dask can unpickle it without this package. The wrapper pickles its result.

    The scheduler then needs only Dask, and a worker with a missing package reports it and stays alive.
    """
    pickled_function = pickle.dumps(function)

    def run_rscg_task(pickled_snapshot: bytes) -> bytes:  # Dask pickles a nested function by value
        try:
            return pickle.dumps(pickle.loads(pickled_function)(pickled_snapshot))
        except (ImportError, AttributeError) as error:
            raise ValueError(
                f"a worker lacks a package that this machine has ({error}): install the same versions of "
                "rscg-env and of your libraries there, and restart it"
            ) from None

    return run_rscg_task


def _check_worker(expected_versions: dict[str, str], pickled_snapshot: bytes) -> None:
    """Raise ValueError if this worker's code differs from the client's."""
    names = [name for name, version in get_versions().items() if version != expected_versions[name]]
    if names := names or unpickle_snapshot(pickled_snapshot).find_changed_packages():
        raise ValueError(
            f"a worker differs from this machine in {', '.join(names)}: install the same, and restart it"
        )


def _run_checked_shard(
    shard: Shard, expected_versions: dict[str, str], pickled_snapshot: bytes
) -> ShardResult:
    _check_worker(expected_versions, pickled_snapshot)  # the worker may have joined after the first check
    return run_worker_shard(shard, pickled_snapshot)


def _warn_about_idle_threads(thread_counts: dict[str, int]) -> None:
    if not thread_counts:
        _logger.warning("The scheduler has no workers yet: waiting for one.")
    elif (max_thread_count := max(thread_counts.values())) > 1:
        _logger.warning(
            "A worker runs one shard at a time, so only %d of the cluster's %d threads are used. To use "
            "them all, start workers with: dask worker ADDRESS --nworkers %d --nthreads 1",
            *(len(thread_counts), sum(thread_counts.values()), max_thread_count),
        )
