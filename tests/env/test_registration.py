"""Every registered id meets the expectations of Gymnasium and Stable-Baselines3."""

import inspect
import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_sb3_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from rscg_agents import make_agent
from rscg_env.envs.access import get_setting
from rscg_env.registration import ENV_IDS
from tests.env.envs.cases import (
    CASES,
    REGISTERED,
    RSCG,
    TASK_IDS,
    every_discrete_env,
    every_id,
    ignore_feature_shape_warning,
)


def test_register_envs_adds_each_task_and_variant():
    assert {*TASK_IDS, "rscg_env:RSCGEasy-v0", "rscg_env:MarkovShapleyHard-v0"} < set(REGISTERED)


@ignore_feature_shape_warning
@pytest.mark.parametrize(("env_id", "options"), [(env_id, {}) for env_id in REGISTERED] + CASES)
def test_env_passes_gymnasium_and_sb3_checkers(env_id, options):
    check_env(gym.make(env_id, render_mode="rgb_array", **options).unwrapped)
    check_sb3_env(gym.make(env_id, **options))


@every_id
def test_entry_points_share_options_and_task(env_id):
    single, vector = gym.make(env_id), gym.make_vec(env_id, 2)
    options = [dict(inspect.signature(type(env.unwrapped)).parameters) for env in (single, vector)]
    del options[1]["num_envs"], options[1]["autoreset_mode"], options[1]["max_episode_steps"]
    assert options[0] == options[1]
    assert all(parameter.kind is parameter.KEYWORD_ONLY for parameter in options[0].values())
    assert get_setting(single, "task") == get_setting(vector, "task")
    assert gym.make(ENV_IDS[vector.task]).spec.entry_point == single.spec.entry_point
    assert get_setting(single, "settings") == vector.settings
    assert gym.make(EnvSpec.from_json(single.spec.to_json())).action_space == single.action_space


@every_discrete_env
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_subproc_vec_env_matches_dummy_vec_env(env_id, start_method):
    factories, results = [partial(gym.make, env_id, horizon=3)] * 2, []
    for vector in DummyVecEnv(factories), SubprocVecEnv(factories, start_method):
        vector.seed(0)
        observations = vector.reset()
        agent = make_agent("bayes" if env_id == RSCG else "top-up", vector, seed=0)
        results.append([observations := vector.step(agent.predict(observations)[0])[0] for _ in range(5)])
        vector.close()
    np.testing.assert_array_equal(*results)


def test_make_imports_no_heavy_library():
    program = f"""
import sys, gymnasium as gym
for env_id in {list(TASK_IDS)!r}:
    env = gym.make(env_id); env.reset(); env.step(env.action_space.sample())
print(sorted({{"torch", "pandas", "matplotlib"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
