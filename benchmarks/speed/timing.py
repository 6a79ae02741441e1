"""What the speed benchmarks share. Each module has `measure()`, which yields a `Row` per job."""

import time
from dataclasses import KW_ONLY, dataclass


@dataclass
class Row:
    """The cost of a job in this package, and in a peer if another tool does the same job."""

    job: str
    value: float
    peer_name: str = ""
    peer: float | None = None
    _: KW_ONLY
    unit: str = "s"


def measure_seconds(job, repeats=5, warm_up=True):
    """The minimum over `repeats` calls of `job`, which is least affected by other processes."""
    if warm_up:
        job()
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        job()
        durations.append(time.perf_counter() - start_time)
    return min(durations)
