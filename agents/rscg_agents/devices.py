"""Selecting torch's device and thread count."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def resolve_device(device: str | torch.device) -> torch.device:
    """Validate that `device` is available. "auto" selects a GPU if there is one."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"cannot use device {device!r}: {reason}. 'cpu' always works") from None


@contextmanager
def limit_torch_threads(count: int) -> Iterator[None]:
    """Set torch's thread count to `count`, and restore it on exit."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
