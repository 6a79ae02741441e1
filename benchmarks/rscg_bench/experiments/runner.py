"""Running or resuming an experiment."""

import itertools
import os
from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from rscg_bench.experiments.cluster import run_on_cluster
from rscg_bench.experiments.plan import make_plan
from rscg_bench.experiments.progress import show_progress
from rscg_bench.experiments.shards import AgentError
from rscg_bench.experiments.spec import SpecSource, override_spec, read_spec
from rscg_bench.experiments.store import claim_directory, read_shard, write_shard
from rscg_bench.experiments.workers import run_locally
from rscg_env import checks
from rscg_env.limits import MAX_WORKERS
from rscg_env.paths import expand_user_path


def run_experiment(
    spec: SpecSource,
    out: str | os.PathLike[str],
    runs: int | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    agents: Sequence[str] = (),
    device: str | None = None,
    progress: bool = False,
) -> Path:
    """Play the runs that `out` does not hold yet. `spec` is a built-in's name, a TOML file or a dict.

    `runs` and `device` override the spec's, and `agents` are added to it. The numbers do not depend on
    `workers` or on `scheduler`, a Dask scheduler's address. Returns `out`, for `load_results`.
    """
    checks.validate_integer("workers", workers, 1, MAX_WORKERS)
    if scheduler is not None and workers != 1:
        raise ValueError(f"workers and scheduler are mutually exclusive, got {workers=}, {scheduler=}")
    spec, base_directory = read_spec(spec)
    plan = make_plan(override_spec(spec, agents, runs=runs, device=device), base_directory)
    out = expand_user_path(out)
    with claim_directory(out, plan.manifest):
        pending_shards = [shard for shard in plan.iter_shards() if read_shard(out / shard.name) is None]
        if not pending_shards:
            return out
        errors: list[AgentError] = []
        shards = itertools.takewhile(lambda _: not errors, pending_shards)
        if scheduler is None:
            results = run_locally(shards, plan.snapshot, workers)
        else:
            results = run_on_cluster(shards, plan.snapshot, scheduler)
        display = show_progress(plan, pending_shards) if progress else nullcontext(lambda result: None)
        with closing(results), display as record_result:
            for result in results:
                shard, columns, _ = result
                if isinstance(columns, AgentError):
                    errors.append(columns)
                else:
                    write_shard(out / shard.name, shard.setting.label, shard.agent.label, columns)
                    record_result(result)
    if errors:
        raise errors[0]
    return out
