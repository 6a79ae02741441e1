"""`CoalitionScores`."""

import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from tests.env.envs.cases import RSCG


@pytest.mark.parametrize("rules", [None, {"sizes": [2, 3]}])
def test_true_means_as_scores_have_zero_regret(rules):
    env = rs.CoalitionScores(gym.make(RSCG, n_players=6, rules=rules))
    for seed in range(5):
        env.reset(seed=seed)
        scores = env.unwrapped.game.means[env.unwrapped.structures.allowed]
        assert env.step(scores)[1] == 0 > env.step(-scores)[1]
    for invalid_scores, message in ((scores[1:], "one for each allowed"), (scores * np.nan, "NaN")):
        with pytest.raises(ValueError, match=message):
            env.step(invalid_scores)
