"""The default policy of Bargaining-v0."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import rscg_env as rs
from rscg_agents import make_agent, make_sb3_env, save_policy
from rscg_agents.bargaining.options import list_options
from rscg_agents.bargaining.policy import BargainingPolicy
from tests.env.envs.cases import BARGAINING


@pytest.fixture(scope="module")
def model():
    """Its weights are random, so its choices depend on every feature."""
    model = PPO(BargainingPolicy, make_sb3_env(BARGAINING, 2), n_steps=32, seed=0, device="cpu")
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return model


def collect_observations(**options):
    env = gym.make_vec(BARGAINING, 6, horizon=4, opponents="self", **options)
    agent, batches = make_agent("epsilon-greedy", env, seed=0, epsilon=0.5), [env.reset(seed=0)[0]]
    for _ in range(39):
        batches.append(env.step(agent.predict(batches[-1])[0])[0])
    return env, np.concatenate(batches)


@pytest.mark.parametrize("n_players", [3, 5, 7])
def test_permuting_other_players_permutes_proposal(model, n_players):
    env, observations = collect_observations(n_players=n_players, game="uniform", complete_information=True)
    order = np.r_[0, np.roll(np.arange(1, n_players), 1)[::-1]] if n_players > 3 else np.array([0, 2, 1])
    coalitions = (np.arange(1 << n_players)[:, None] >> np.arange(n_players) & 1) @ 2**order
    permuted = observations.copy()
    for field in rs.split_bargaining_observation(permuted):
        for axis in range(1, field.ndim):
            field[...] = field.take(order if field.shape[axis] == n_players else coalitions, axis)
    agent = make_agent(model, env)
    actions, permuted_actions = (
        agent.predict(batch, deterministic=True)[0] for batch in (observations, permuted)
    )
    assert (actions[:, 2:] > 0).any()
    np.testing.assert_allclose(permuted_actions, actions[:, np.r_[0, 1 + order]], atol=1e-5)


def test_evaluate_actions_recovers_sampled_option(model):
    observations = torch.as_tensor(collect_observations()[1])
    actions, values, log_probabilities = model.policy(observations)
    torch.testing.assert_close(
        model.policy.evaluate_actions(observations, actions)[:2], (values, log_probabilities)
    )
    is_acting = rs.split_bargaining_observation(observations.numpy()).is_acting > 0
    assert not log_probabilities[~is_acting].any() and (log_probabilities[is_acting] < 0).all()


@pytest.mark.parametrize("rules", [None, {"sizes": [2, 3], "apart": [[0, 1]]}])
def test_every_proposal_is_allowed_and_pays_partners_more(rules):
    observations = collect_observations(game="ndcs", rules=rules, complete_information=True)[1]
    options = list_options(observations)
    view = rs.split_bargaining_observation(observations[options.rows])
    rows = np.flatnonzero((view.is_response_phase == 0) & (options.indices > 0))
    shares = options.shares[rows]
    coalitions = (shares > 0) @ 2 ** np.arange(5)
    gains = shares * view.values[rows, coalitions][:, None] - view.payoffs[rows]
    assert len(rows) > 100 and view.allowed[rows, coalitions].all() and shares.sum(axis=1) == pytest.approx(1)
    assert gains[:, 1:][shares[:, 1:] > 0].min() > -1e-6


def test_checkpoint_plays_other_player_counts(model, tmp_path):
    save_policy(model, tmp_path / "policy.safetensors")
    for n_players in 2, 8:
        env, observations = collect_observations(n_players=n_players)
        actual, expected = (
            make_agent(source, env).predict(observations, deterministic=True)[0]
            for source in (tmp_path, model)
        )
        np.testing.assert_array_equal(actual, expected)
        assert actual.shape[1] == n_players + 1 and actual.any()
