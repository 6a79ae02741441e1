"""Ctrl-C inside a numba kernel."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unwrap_interrupts() -> Iterator[None]:
    """Re-raise a KeyboardInterrupt that numba wrapped in SystemErrors while it was returning an array."""
    try:
        yield
    except SystemError as error:
        root_error: BaseException | None = error
        while isinstance(root_error, SystemError):
            root_error = root_error.__cause__
        if isinstance(root_error, KeyboardInterrupt):
            raise root_error from None
        raise
