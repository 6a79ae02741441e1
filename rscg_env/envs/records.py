"""Structured arrays, which pass many named scalars to a kernel at the call overhead of one argument."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]


def make_record_dtype(**fields: type) -> np.dtype[np.void]:
    """The dtype of records with `fields`, which both kernels and Python access as attributes."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))
