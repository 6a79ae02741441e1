"""The native vector envs against `SyncVectorEnv`."""

from operator import attrgetter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from rscg_env.envs.access import get_setting
from tests.env.envs.cases import (
    MARKOV,
    RSCG,
    TEAMS,
    collect_rollout,
    every_case,
    every_env,
)


@every_case
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("max_episode_steps", [None, 7])
def test_vector_env_matches_sync(env_id, options, mode, max_episode_steps):
    options = options | {"max_episode_steps": max_episode_steps}
    native = gym.make_vec(env_id, 4, autoreset_mode=mode, **options)
    sync = gym.make_vec(env_id, 4, "sync", {"autoreset_mode": mode}, **options)
    assert type(native).__module__.startswith("rscg_env")
    assert native.action_space == sync.action_space
    assert native.observation_space == sync.observation_space
    assert data_equivalence(native.reset(seed=5), sync.reset(seed=5), exact=True)
    native.action_space.seed(1)
    for step in range(2 * options["horizon"] + 20):
        actions = native.action_space.sample()
        result = native.step(actions)
        assert data_equivalence(result, sync.step(actions), exact=True)
        reset_mask = (result[2] | result[3]) & (mode is AutoresetMode.DISABLED) | (np.arange(4) == 1) & (
            step == 2
        )
        if reset_mask.any():  # also desynchronizes copy 1 from the others
            resets = (env.reset(options={"reset_mask": reset_mask}) for env in (native, sync))
            assert data_equivalence(*resets, exact=True)


@every_env
def test_make_vec_rejects_too_many_copies(env_id):
    max_copies = get_setting(gym.make(env_id), "max_copies")
    with pytest.raises(ValueError, match=f"num_envs, with these options, must be .* to {max_copies:,}"):
        gym.make_vec(env_id, max_copies + 1)


def make_vector_pair(env_id, mode=AutoresetMode.NEXT_STEP, **options):
    """The native vector env and `SyncVectorEnv`, with three copies each."""
    native = gym.make_vec(env_id, 3, autoreset_mode=mode, **options)
    return native, gym.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, **options)


@every_env
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_dict_info_to_list_matches_sync(env_id, mode):
    envs = map(DictInfoToList, make_vector_pair(env_id, mode, horizon=2))
    assert data_equivalence(*([env.reset(seed=0), *collect_rollout(env, 5)] for env in envs), exact=True)


@every_env
@pytest.mark.parametrize(
    ("mask", "error"), [([False] * 3, ValueError), ([True], ValueError), ([1, 0, 1], TypeError)]
)
def test_reset_rejects_invalid_mask_as_sync_does(env_id, mask, error):
    for env in make_vector_pair(env_id):
        env.reset(seed=0)
        with pytest.raises(error, match="reset_mask"):
            env.reset(options={"reset_mask": np.array(mask)})


def test_partial_reset_preserves_episode_statistics_of_other_copies():
    env = RecordEpisodeStatistics(gym.make_vec(RSCG, 2, horizon=2))
    env.reset(seed=0), env.step([0, 0])
    env.reset(options={"reset_mask": np.array([True, False])})
    info = env.step([0, 0])[4]
    assert info["episode"]["l"].tolist() == [0, 2]
    assert info["episode"]["r"][1] == -info["cumulative_regret"][1]


@every_env
def test_get_attr_matches_sync(env_id):
    native, sync = make_vector_pair(env_id, horizon=6, render_mode="ansi")
    native.reset(seed=4), sync.reset(seed=4)
    for name in *native.settings, "task", "observation_space", "action_space", "np_random_seed", "render":
        assert native.get_attr(name) == native.call(name) == sync.get_attr(name)
    assert native.get_attr("game") == tuple(native.games) and len(set(native.games)) == 3
    for env in native, sync:
        with pytest.raises(AttributeError, match="no_such_attribute"):
            env.get_attr("no_such_attribute")
    with pytest.raises(AttributeError, match="cannot call reset"):
        native.call("reset")


@pytest.mark.parametrize(
    ("env_id", "name", "get_value"),
    [
        (RSCG, "game", attrgetter("means")),
        (MARKOV, "path", np.asarray),
        (TEAMS, "best", attrgetter("welfare")),
    ],
)
def test_get_attr_returns_value_of_each_copy(env_id, name, get_value):
    values = []
    for env in make_vector_pair(env_id):
        env.reset(seed=0)
        values.append([get_value(value) for value in env.get_attr(name)])
    np.testing.assert_array_equal(*values)


@pytest.mark.parametrize("max_episode_steps", [0, -2, 1.5])
def test_make_vec_rejects_invalid_max_episode_steps(max_episode_steps):
    with pytest.raises(ValueError, match="max_episode_steps must be an integer"):
        gym.make_vec(RSCG, 2, max_episode_steps=max_episode_steps)
