"""The layout of RSCG-v0's observation."""

import gymnasium as gym
import numpy as np
import torch

import rscg_env as rs
from rscg_env.envs.repeated.observation import split_features
from tests.env.envs.cases import RSCG
from tests.env.trajectories import MEANS


def test_observation_space_depends_only_on_player_count():
    other = gym.make(RSCG, n_players=3, game=np.array(MEANS) * 1e9, horizon=7)
    assert gym.make(RSCG, n_players=3).observation_space == other.observation_space


def test_split_features_accepts_each_form():
    env = gym.make_vec(RSCG, 2, game="routing", n_players=3, observe_features=True)
    env.reset(seed=0)
    batch = env.step([0, 1])[0]
    single = {key: array[0] for key, array in batch.items()}
    tensors = {key: torch.as_tensor(array) for key, array in batch.items()}
    for observation in batch, single, tensors, env.single_observation_space:
        statistics, features = split_features(observation)
        assert (statistics.shape[-1], features.shape[-2:]) == (22, (3, 2))
        assert split_features(statistics)[0] is statistics and split_features(statistics)[1] is None
    np.testing.assert_array_equal(rs.join_observation(*rs.split_observation(batch)), batch["statistics"])
