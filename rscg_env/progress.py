"""Progress of a long computation, on stderr. A short computation prints nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

lazy from rich.console import Console
lazy from rich.progress import Progress

type ProgressCallback = Callable[[float], None]

QUIET_SECONDS = 1.0
SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def track_progress(description: str) -> Iterator[ProgressCallback]:
    """Yield a callback that takes the completed fraction. It draws a bar on a terminal, else prints lines."""
    next_update_time = time.monotonic() + QUIET_SECONDS
    update_bar: ProgressCallback | None = None

    def report_progress(fraction: float) -> None:
        nonlocal next_update_time, update_bar
        if time.monotonic() < next_update_time:
            return
        if sys.stderr.isatty():
            update_bar = update_bar or stack.enter_context(_open_bar(description))
            update_bar(fraction)
        else:
            print(f"{description}: {fraction:.0%}", file=sys.stderr, flush=True)
            next_update_time = time.monotonic() + SECONDS_BETWEEN_LINES

    with ExitStack() as stack:
        yield report_progress


@contextmanager
def show_progress_bar(enabled: bool, description: str, total: float) -> Iterator[ProgressCallback]:
    """Show a persistent bar if `enabled`. Yield a callback that takes each increment towards `total`."""
    with _open_bar(description, transient=False) if enabled else nullcontext(lambda _: None) as update_bar:
        completed = 0.0

        def advance_bar(increment: float) -> None:
            nonlocal completed
            completed += increment
            update_bar(completed / max(total, 1))

        yield advance_bar
        update_bar(1.0)


@contextmanager
def _open_bar(description: str, transient: bool = True) -> Iterator[ProgressCallback]:
    with Progress(console=Console(stderr=True), transient=transient, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=1.0)
        yield lambda fraction: bar.update(task, completed=fraction)
