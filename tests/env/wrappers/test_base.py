"""Each wrapper around single, vector and Stable-Baselines3 envs."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.env_checker import check_env as check_sb3_env
from stable_baselines3.common.vec_env import DummyVecEnv

import rscg_env as rs
from rscg_agents import make_sb3_env
from rscg_env.seeding import derive_seed
from tests.env.envs.cases import RSCG, collect_rollout, ignore_feature_shape_warning

WRAPPERS = [rs.ScaledObservation, rs.CoalitionScores, rs.GroupLabels]
OPTIONS = {"n_players": 4, "horizon": 3, "rules": {"sizes": [1, 3], "apart": [[0, 1]]}}
FEATURE_OPTIONS = OPTIONS | {"game": "routing", "observe_features": True, "reward": "payoff"}
every_observation = pytest.mark.parametrize("options", [OPTIONS, FEATURE_OPTIONS], ids=["box", "dict"])


@ignore_feature_shape_warning
@every_observation
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_env_passes_checkers_and_copies(wrapper, options):
    env = wrapper(gym.make(RSCG, **options))
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True)
    check_sb3_env(env)
    action, steps = env.action_space.sample(), []
    for candidate in (env, copy.deepcopy(env), pickle.loads(pickle.dumps(env)), gym.make(env.spec)):
        assert isinstance(candidate, wrapper)
        steps.append((candidate.reset(seed=0), candidate.step(action)))
    assert all(data_equivalence(step, steps[0], exact=True) for step in steps)


@every_observation
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_wrapped_vector_env_matches_sync(wrapper, mode, options):
    actual_env = wrapper(gym.make_vec(RSCG, 3, autoreset_mode=mode, **options))
    expected_env = gym.make_vec(RSCG, 3, "sync", {"autoreset_mode": mode}, [wrapper], **options)
    assert (actual_env.observation_space, actual_env.action_space) == (
        expected_env.observation_space,
        expected_env.action_space,
    )
    assert data_equivalence(actual_env.reset(seed=0), expected_env.reset(seed=0), exact=True)
    actual_env.action_space.seed(0)
    for _ in range(8):
        actions = actual_env.action_space.sample()
        assert data_equivalence(actual_env.step(actions), expected_env.step(actions), exact=True)


@every_observation
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_sb3_env_matches_dummy_vec_env(wrapper, options):
    actual_env = wrapper(make_sb3_env(RSCG, 1, seed=0, **options))
    expected_env = DummyVecEnv([lambda: wrapper(gym.make(RSCG, **options))])
    expected_env.seed(derive_seed("training", 0, 0))
    np.testing.assert_equal(actual_env.reset(), expected_env.reset())
    actual_env.action_space.seed(0)
    for _ in range(7):
        actions = actual_env.action_space.sample()[None]
        step, expected = actual_env.step(actions), expected_env.step(actions)
        step[3][0].pop("episode", None)  # added by VecMonitor
        np.testing.assert_equal(step, expected)


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda: rs.ScaledObservation(rs.ScaledObservation(gym.make(RSCG))), "own observation"),
        (lambda: rs.CoalitionScores(rs.GroupLabels(gym.make_vec(RSCG, 2))), "own action"),
        (lambda: rs.CoalitionScores(gym.make("rscg_env:MarkovShapley-v0")), "not markov-shapley"),
        (lambda: rs.ScaledObservation(gym.make("CartPole-v1")), "rscg_env only"),
        (lambda: rs.ScaledObservation(RSCG), "single, vector or"),
    ],
)
def test_wrapper_rejects_unsupported_env(wrap, message):
    with pytest.raises(ValueError, match=message):
        wrap()


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapper_commutes_with_dict_info_to_list(wrapper):
    first, second = (gym.make_vec(RSCG, 2, autoreset_mode="SameStep", **FEATURE_OPTIONS) for _ in range(2))
    envs = wrapper(DictInfoToList(first)), DictInfoToList(wrapper(second))
    assert data_equivalence(*([env.reset(seed=0), *collect_rollout(env, 7)] for env in envs), exact=True)


def test_indexed_spaces_record_rules():
    env = gym.make(RSCG, **OPTIONS)
    for space in (
        env.action_space,
        rs.CoalitionScores(env).action_space,
        rs.ScaledObservation(env).observation_space,
    ):
        assert pickle.loads(pickle.dumps(space)).rules == OPTIONS["rules"]
