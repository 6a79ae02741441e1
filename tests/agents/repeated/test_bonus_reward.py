"""`BonusReward` against bonuses computed by hand."""

import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecNormalize

import rscg_env as rs
from rscg_agents import BonusReward, make_sb3_env

ENV_ID = "rscg_env:RSCG-v0"


def test_bonus_follows_count_time_and_each_new_game():
    raw_env, inner_env = (make_sb3_env(ENV_ID, 1, seed=0, n_players=2, horizon=4) for _ in range(2))
    env, actions = (
        BonusReward(inner_env, scale=2.0),
        np.array([rs.Structures(2).best(np.array([0, 0, 0, 1.0]))]),
    )
    raw_env.reset()
    env.reset()
    for _ in range(2):
        _, first, second, pair = raw_env.get_attr("game")[0].means
        mean = (first + second + pair) / 4
        std = np.sqrt(((first - mean) ** 2 + (second - mean) ** 2 + (pair - 2 * mean) ** 2 / 2) / 3)
        for count in range(4):
            expected = 2 * std * np.sqrt(2 * (1 - count / 4)) / (2 * count + 1)
            assert env.step(actions)[1] - raw_env.step(actions)[1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("wrapper", [rs.ScaledObservation, rs.CoalitionScores, VecNormalize])
def test_bonus_reward_rejects_inner_wrappers(wrapper):
    with pytest.raises(ValueError, match="outside"):
        BonusReward(wrapper(make_sb3_env(ENV_ID, 2, n_players=3)))
