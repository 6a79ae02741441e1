import numpy as np
import pytest

from rscg_agents.repeated.bonus import count_remaining_rounds
from rscg_env.envs.repeated.observation import join_observation


def test_count_remaining_rounds_infers_horizon():
    counts = np.array([0, 2, 2, 5])
    observation = join_observation(counts, counts, counts, 33 / 40)
    assert count_remaining_rounds(observation[None]) == pytest.approx([32])
