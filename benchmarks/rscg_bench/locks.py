"""A lock that keeps two processes from writing to one directory."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` if it is missing, and hold its lock. Raises ValueError if it is already held."""
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(directory / ".lock", blocking=False))
        except Timeout:
            raise ValueError(f"{directory} is in use by another run") from None
        yield
