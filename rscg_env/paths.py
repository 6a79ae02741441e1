"""Expansion of user-supplied paths."""

import os
from pathlib import Path


def expand_user_path(path: str | os.PathLike[str]) -> Path:
    """`path`, with a leading `~` as the home directory."""
    # `Path.expanduser` raises on a name such as "~draft.csv", which is an ordinary file's.
    return Path(os.path.expanduser(path))  # noqa: PTH111
