"""Seeding, copying and call order, which `BatchedEnv` implements for every env."""

import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence

from tests.env.envs.cases import (
    collect_rollout,
    every_case,
    every_discrete_env,
    every_env,
    every_id,
)


@every_case
def test_reset_and_step_return_same_info_layout(env_id, options):
    env = gym.make(env_id, **options)
    infos = [env.reset(seed=0)[1]] + [result[-1] for result in collect_rollout(env, 45)]
    layouts = {tuple((key, type(value), np.shape(value)) for key, value in info.items()) for info in infos}
    assert len(layouts) == 1 and infos[0]


@every_env
@pytest.mark.parametrize("make", [gym.make, partial(gym.make_vec, num_envs=2)])
def test_np_random_seed_reproduces_run(env_id, make):
    env, duplicate_env = (make(env_id, horizon=3) for _ in range(2))
    env.reset()
    duplicate_env.reset(seed=env.np_random_seed)
    assert duplicate_env.np_random_seed == env.np_random_seed
    assert data_equivalence(collect_rollout(env, 5), collect_rollout(duplicate_env, 5), exact=True)
    env.reset(seed=12)
    assert env.np_random_seed == 12


@every_env
@pytest.mark.parametrize("make", [gym.make, partial(gym.make_vec, num_envs=2)])
@pytest.mark.parametrize("running", [False, True])
def test_np_random_setter_seeds_env(env_id, make, running):
    env, results = make(env_id, horizon=20), []
    if running:
        env.reset(seed=0), collect_rollout(env, 1)
    for seed in 1, 1, 2:
        duplicate_env = copy.deepcopy(env)
        duplicate_env.np_random = rng = np.random.default_rng(seed)
        if not running:
            duplicate_env.reset()
        results.append(collect_rollout(duplicate_env, 9))
        assert duplicate_env.np_random is rng and duplicate_env.np_random_seed == -1
    assert data_equivalence(results[0], results[1], exact=True)
    assert not data_equivalence(results[0], results[2])


@every_env
def test_copied_env_renders_same_frame(env_id):
    env = gym.make(env_id, render_mode="ansi")
    env.reset(seed=0), collect_rollout(env, 2)
    assert pickle.loads(pickle.dumps(env)).render() == copy.deepcopy(env).render() == env.render()


@every_case
def test_seed_reproduces_run_and_copy_continues_it(env_id, options):
    env, duplicate_env, other = (gym.make(env_id, **options) for _ in range(3))
    env.reset(seed=3), duplicate_env.reset(seed=3), other.reset(seed=4)
    first = collect_rollout(env)
    assert data_equivalence(first, collect_rollout(duplicate_env), exact=True)
    assert not data_equivalence(first, collect_rollout(other))
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = collect_rollout(env)
    for duplicate in copies:
        assert data_equivalence(collect_rollout(duplicate), expected, exact=True)


@every_discrete_env
def test_step_requires_running_episode(env_id):
    env = gym.make(env_id, horizon=1)
    with pytest.raises(ResetNeeded, match="no episode has started"):
        env.step(0)
    with pytest.raises(ResetNeeded, match="no episode has started"):
        gym.make_vec(env_id, 2).step([0, 0])
    env.reset(seed=0)
    assert env.step(0)[2:4] == (True, False)
    with pytest.raises(ResetNeeded, match="has ended"):
        env.step(0)


@every_id
def test_make_suggests_nearest_option(env_id):
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'horizn'.*Did you mean 'horizon'"):
        gym.make(env_id, horizn=3)
    with pytest.raises(
        TypeError, match=r"unexpected keyword argument 'autoreset'.*Did you mean 'autoreset_mode'"
    ):
        gym.make_vec(env_id, autoreset="SameStep")
    with pytest.raises(ValueError, match="reset takes no options"):
        gym.make(env_id).reset(options={"horizon": 3})
