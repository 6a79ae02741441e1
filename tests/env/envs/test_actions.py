"""Invalid actions raise ValueError and leave the env unchanged."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence

from tests.env.envs.cases import (
    every_discrete_env,
)


@every_discrete_env
@pytest.mark.parametrize(
    "action",
    [
        -1,
        10**6,
        2**70,
        1.5,
        1.0,
        np.float32(1),
        True,
        np.True_,
        torch.tensor(True),
        "1",
        None,
        np.array([1, 2]),
    ],
)
def test_step_rejects_invalid_action(env_id, action):
    env = gym.make(env_id)
    env.reset(seed=0)
    unchanged_env = copy.deepcopy(env)
    with pytest.raises(ValueError, match=f"action must be an integer from 0 to {env.action_space.n - 1}"):
        env.step(action)
    assert data_equivalence(env.step(np.array(3)), unchanged_env.step(3), exact=True)


@every_discrete_env
@pytest.mark.parametrize("actions", [[0, -1], [0, 10**6], [0.5, 1], [0], [[0, 1]]])
def test_vector_step_rejects_invalid_actions(env_id, actions):
    env = gym.make_vec(env_id, 2)
    env.reset(seed=0)
    unchanged_env = copy.deepcopy(env)
    with pytest.raises(ValueError, match="action"):
        env.step(actions)
    assert data_equivalence(env.step([1, 2]), unchanged_env.step([1, 2]), exact=True)
