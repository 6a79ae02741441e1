import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from rscg_agents import make_agent
from tests import reference


def test_cucb_observes_all_coalitions_then_maximizes_index():
    env = gym.make("rscg_env:RSCG-v0", n_players=4, horizon=60)
    agent, observation = make_agent("cucb", env, 0, bonus_scale=1.0), env.reset(seed=0)[0]
    for round_number in range(1, 61):
        counts, means, _, _ = rs.split_observation(observation)
        action = agent.predict(observation)[0]
        played = list(rs.structure_from_index(action, 4))
        if counts[1:].all():
            score = means + np.sqrt(3 * np.log(round_number) / (2 * np.maximum(counts, 1)))
        else:
            assert round_number <= 15
            score = 1.0 * (counts == 0)
        best = max(score[list(blocks)].sum() for blocks in reference.list_allowed_partitions(4, {}))
        assert score[played].sum() == pytest.approx(best)
        observation = env.step(action)[0]
