"""Seeds reproduce the trajectories recorded with release 0.1.0."""

from pathlib import Path

import numpy as np
import pytest

from tests.env.trajectories import CASES, FORMS, record_trajectory


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", CASES)
def test_seed_reproduces_released_trajectory(case, form):
    with np.load(Path(__file__).parents[1] / "stored/trajectories-0.1.0.npz") as released:
        np.testing.assert_allclose(
            record_trajectory(case, form), released[f"{case}/{form}"], rtol=1e-6, atol=1e-9
        )
