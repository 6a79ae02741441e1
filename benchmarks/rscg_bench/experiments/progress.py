"""The progress of an experiment, and an estimate of the remaining time."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from rscg_bench.experiments.plan import Plan
from rscg_bench.experiments.shards import Shard, ShardResult
from rscg_bench.tasks import TASKS

_LOG_INTERVAL_SECONDS = 10


class Forecast:
    """Estimates the remaining work from the time that each agent has taken in each setting.

    Until a pairing has been timed, the task's `estimate_cost` scales the agent's time in other settings.
    """

    def __init__(self, plan: Plan, pending_shards: Iterable[Shard]) -> None:
        self._costs = {
            setting.label: TASKS[setting.task].estimate_cost(setting.options)
            for setting in plan.manifest.settings
        }
        self._remaining_runs: Counter[tuple[str, str]] = Counter()
        for shard in pending_shards:
            self._remaining_runs[shard.setting.label, shard.agent.label] += len(shard.runs)
        # Seconds per unit of cost, from the latest shard only: the first one includes compilation.
        self._pairing_rates: dict[tuple[str, str], float] = {}
        self._agent_rates: dict[str, float] = {}
        self._recorded_seconds = 0.0

    def record_shard(self, shard: Shard, seconds: float) -> None:
        setting, agent = shard.setting.label, shard.agent.label
        rate = seconds / (len(shard.runs) * self._costs[setting])
        self._pairing_rates[setting, agent] = self._agent_rates[agent] = rate
        self._remaining_runs[setting, agent] -= len(shard.runs)
        self._recorded_seconds += seconds

    def estimate_remaining_ratio(self) -> float:
        """The remaining work divided by the recorded work."""
        mean_rate = sum(self._agent_rates.values()) / len(self._agent_rates)
        remaining_seconds = 0.0
        for (setting, agent), run_count in self._remaining_runs.items():
            rate = self._pairing_rates.get((setting, agent), self._agent_rates.get(agent, mean_rate))
            remaining_seconds += run_count * self._costs[setting] * rate
        return remaining_seconds / self._recorded_seconds


@contextmanager
def show_progress(plan: Plan, pending_shards: list[Shard]) -> Iterator[Callable[[ShardResult], None]]:
    """A bar on a terminal, or periodic lines in a log. Yields the callback for each finished shard."""
    forecast, total = Forecast(plan, pending_shards), plan.episode_count
    completed = total - sum(len(shard.runs) for shard in pending_shards)
    console, start_time = Console(stderr=True), time.monotonic()
    columns = BarColumn(), MofNCompleteColumn(), "episodes", TimeElapsedColumn(), "{task.description}"
    bar = Progress(*columns, console=console, redirect_stdout=False)
    next_log_time = start_time + _LOG_INTERVAL_SECONDS  # start-up time would dominate an earlier estimate
    task_id = bar.add_task("", total=total, completed=completed)

    def record_result(result: ShardResult) -> None:
        nonlocal completed, next_log_time
        forecast.record_shard(result.shard, result.seconds)
        completed, now = completed + len(result.shard.runs), time.monotonic()
        remaining = timedelta(seconds=round((now - start_time) * forecast.estimate_remaining_ratio()))
        status = f"about {remaining} left" if completed < total else "finished"
        bar.update(task_id, completed=completed, description=status)
        if not console.is_terminal and (now >= next_log_time or completed == total):
            print(f"{completed:,} of {total:,} episodes, {status}", file=sys.stderr)
            next_log_time = now + _LOG_INTERVAL_SECONDS

    if completed:
        print(f"Resuming from {completed:,} of {total:,} episodes.", file=sys.stderr)
    with bar if console.is_terminal else nullcontext():
        yield record_result
