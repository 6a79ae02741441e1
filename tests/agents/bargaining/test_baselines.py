"""The hand-written players, on cases that are worked out by hand."""

import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from rscg_agents import make_agent
from rscg_agents.registry import AGENTS
from rscg_bench import final_scores
from tests.env.envs.cases import BARGAINING

GLOVES = [0, 0, 0, 6, 0, 6, 0, 6]  # player 0 needs either other player; its Shapley values are 4, 1 and 1


def observe_proposer(env):
    """An initial observation in which player 0 proposes."""
    observations = (env.reset(seed=seed)[0] for seed in range(100))
    return next(item for item in observations if rs.split_bargaining_observation(item).is_acting)


def play_all_players(name, game_count, **options):
    """The views of all steps, and the last info."""
    env = gym.make_vec(BARGAINING, game_count, opponents="self", **options)
    agent, (observations, _), views = make_agent(name, env, seed=0), env.reset(seed=0), []
    for _ in range(2 * env.proposals * env.horizon):
        actions = agent.predict(observations)[0]
        assert np.abs(actions).max() <= 1
        views.append((rs.split_bargaining_observation(observations), actions))
        observations, *_, info = env.step(actions)
    return views, info


@pytest.mark.parametrize(("name", "own_share"), [("myopic", 1 / 2), ("shapley", 4 / 5)])
def test_proposal_in_glove_game(name, own_share):
    env = gym.make(BARGAINING, game=GLOVES, complete_information=True)
    actions = make_agent(name, env, seed=0).predict(np.tile(observe_proposer(env), (200, 1)))[0]
    assert actions[:, 1] == pytest.approx(own_share)
    assert actions[:, 2:].max(axis=1) == pytest.approx(1 - own_share)
    if name == "myopic":  # it breaks the tie uniformly
        assert (actions[:, 2] > 0).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", AGENTS["bargaining"])
def test_agent_proposes_only_allowed_coalitions(name):
    rules = {"sizes": [2, 3], "apart": [[0, 1]]}
    views, _ = play_all_players(name, 4, game="ndcs", rules=rules, horizon=10)
    proposal_count = 0
    for view, actions in views[::2]:
        rows = np.flatnonzero((actions[:, 1:] > 0).any(axis=1))
        assert view.allowed[rows, (actions[rows, 1:] > 0) @ 2 ** np.arange(5) | 1].all()
        proposal_count += len(rows)
    assert proposal_count > 10


def test_core_strategies_bargain_on_bonuses_of_paper():
    env = gym.make(BARGAINING, n_players=2)
    observation = observe_proposer(env)[None]
    view = rs.split_bargaining_observation(observation)
    view.counts[0], view.values[0] = [0, 1, 1, 7], [0, 1, 2, 5]
    bonuses = np.sqrt(2 * np.log(9 + 1) / np.array([2, 2, 8]))
    assert make_agent("ucb-core", env).estimate_values(view)[0, 1:] == pytest.approx(
        np.add([1, 2, 5], bonuses)
    )
    zeta = np.sqrt((1 + 1) / (7 + 1))
    assert make_agent("delta-core", env).estimate_values(view)[0] == pytest.approx([0, 1, 2, 5 + zeta * 2])


def test_optimistic_players_reach_higher_welfare_than_myopic_ones():
    myopic, optimistic = (play_all_players(name, 20, proposals=3)[1] for name in ("myopic", "optimistic"))
    assert optimistic["cumulative_regret"].mean() < 0.8 * myopic["cumulative_regret"].mean()


def test_optimistic_players_explore_when_singletons_earn_nothing():
    assert play_all_players("optimistic", 5, game=GLOVES, horizon=30)[1]["cumulative_regret"].max() < 6 * 10


def test_epsilon_interpolates_between_myopic_and_random():
    payoffs = [
        final_scores("BargainingVoting-v0", {}, "epsilon-greedy", 400, 0, epsilon=e).mean() for e in (0, 1)
    ]
    assert payoffs == pytest.approx([0.2, 0.1], abs=0.035)
