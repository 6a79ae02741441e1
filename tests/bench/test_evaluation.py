"""`final_scores`."""

import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from rscg_agents import make_sb3_env
from rscg_bench import final_scores, load_results, run_experiment
from rscg_env.seeding import derive_seed


def test_final_scores_equal_those_of_an_experiment(tmp_path):
    options, agent_options = {"n_players": 4, "horizon": 10}, {"estimator": "tabular"}
    run_experiment({"runs": 120, "options": options, "agents": {"greedy": agent_options}}, tmp_path)
    scores = final_scores("rscg", options, "greedy", 120, 0, **agent_options)
    assert scores.tolist() == load_results(tmp_path)["regret"].tolist()
    assert not np.isin(
        final_scores("rscg", options, "greedy", 120, 0, "training", **agent_options), scores[scores > 0]
    ).any()


def test_final_scores_normalize_observations_as_in_training():
    options = {"n_players": 3, "horizon": 8}
    normalised = VecNormalize(make_sb3_env("rscg_env:RSCG-v0", 1, 0, **options), training=False)
    normalised.obs_rms.mean += np.random.default_rng(0).normal(size=normalised.obs_rms.mean.shape)
    model = PPO("MlpPolicy", normalised, seed=0)

    def compute_regret(run, prepare):
        env = gym.make("rscg_env:RSCG-v0", **options)
        obs, _ = env.reset(seed=derive_seed("evaluation", 0, run))
        for _ in range(8):
            obs, *_, info = env.step(model.predict(prepare(obs), deterministic=True)[0])
        return info["cumulative_regret"]

    scores = final_scores("rscg", options, model, 4, 0)
    assert scores == pytest.approx([compute_regret(run, normalised.normalize_obs) for run in range(4)])
    assert scores != pytest.approx([compute_regret(run, np.copy) for run in range(4)])


class GlobalRandomAgent:
    def __init__(self, env, seed):
        self.action_count, self.offset = int(env.action_space.n), random.randrange(100)

    def predict(self, observations, state=None, episode_start=None, deterministic=False):
        draws = np.random.randint(100, size=len(observations))  # noqa: NPY002
        return (self.offset + draws + int(torch.randint(100, ()))) % self.action_count, state


def test_final_scores_seed_and_restore_the_global_generators():
    def seed_generators(seed):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.manual_seed(seed)

    def draw_numbers():
        return random.random(), np.random.random(), torch.rand(()).item()  # noqa: NPY002

    scores = []
    for seed in 1, 2:
        seed_generators(seed)
        expected = draw_numbers()
        seed_generators(seed)
        scores.append(final_scores("rscg", {"horizon": 5}, f"{__name__}:GlobalRandomAgent", 12, 0).tolist())
        assert draw_numbers() == expected
    assert scores[0] == scores[1]
