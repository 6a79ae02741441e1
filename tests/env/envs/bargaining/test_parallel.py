"""The contract of PettingZoo's Parallel API."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence

import rscg_env as rs
from rscg_agents import make_agent
from tests.env.envs.cases import BARGAINING


def play_episode(env, seed):
    results = [env.reset(seed=seed, options={"ignored": 1})]
    for index, agent in enumerate(env.agents):
        env.action_space(agent).seed(index)
    while env.agents:
        results.append(env.step({agent: env.action_space(agent).sample() for agent in env.agents}))
    return results


def test_every_agent_has_every_result_until_termination():
    env = rs.ParallelBargainingEnv(n_players=3, horizon=4, proposals=2)
    agents = ["player_0", "player_1", "player_2"]
    reset_result, *results = play_episode(env, 0)
    assert env.possible_agents == agents and (env.num_agents, env.max_num_agents) == (0, 3)
    assert all(list(part) == agents for result in [reset_result, *results] for part in result)
    assert [set(result[2].values()) for result in results] == [{False}] * 15 + [{True}]
    assert all(result[0][agent] in env.observation_space(agent) for result in results for agent in agents)
    assert env.action_space("player_1") is env.action_space("player_1") is not env.action_space("player_0")
    assert env.unwrapped is env and env.state() in env.state_space
    with pytest.raises(ResetNeeded):
        env.step({})


def test_seed_reproduces_episode():
    env = rs.ParallelBargainingEnv(horizon=4)
    first = play_episode(env, 0)
    assert not data_equivalence(first, play_episode(env, 1))
    assert data_equivalence(first, play_episode(env, 0), exact=True)


def test_first_agent_sees_single_env():
    parallel = rs.ParallelBargainingEnv(horizon=5)
    agent = make_agent("myopic", parallel)

    def select_actions(observations):
        return np.sin(observations[..., :60].sum(axis=-1, keepdims=True).round() * np.arange(1, 7)) + 0.5

    single = gym.make(BARGAINING, horizon=5, opponents=select_actions)
    observations, _ = parallel.reset(seed=3)
    single.reset(seed=3)
    assert agent.predict(observations["player_2"])[0].shape == (6,)
    while parallel.agents:
        actions = {name: select_actions(observation) for name, observation in observations.items()}
        observations, *others = parallel.step(actions)
        actual = tuple(part["player_0"] for part in (observations, *others))
        assert data_equivalence(actual, single.step(actions["player_0"]), exact=True)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"player_0": [0] * 3}, "must be a dict with the keys"),
        ([[0] * 3] * 2, "must be a dict with the keys"),
        ({"player_0": [0] * 3, "player_1": [0] * 2}, r"player_1's action must have shape \(3,\)"),
        ({"player_0": [np.nan] * 3, "player_1": [0] * 3}, "player_0's action must be finite"),
    ],
)
def test_step_rejects_invalid_actions(actions, message):
    env = rs.ParallelBargainingEnv(n_players=2)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step(actions)
