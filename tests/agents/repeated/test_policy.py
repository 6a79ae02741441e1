"""`CoalitionPolicy` under Stable-Baselines3, and the shipped `ppo`."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.vec_env import VecNormalize

import rscg_env as rs
from rscg_agents import CoalitionPolicy, make_agent, make_sb3_env
from rscg_agents.devices import limit_torch_threads
from rscg_agents.repeated.scoring import get_graph
from rscg_agents.repeated.supervision import Supervision
from rscg_agents.sb3.checkpoint import PRETRAINED_PATHS
from tests.easy_games import EASY_GAMES

RSCG = "rscg_env:RSCG-v0"


@pytest.mark.parametrize(
    ("algorithm", "policy"), [(PPO, "MlpPolicy"), (PPO, CoalitionPolicy), (A2C, CoalitionPolicy)]
)
def test_sb3_trains_saves_and_loads_policy(algorithm, policy, tmp_path):
    env = gym.make(RSCG, n_players=4, horizon=16)
    model = algorithm(policy, env, n_steps=64, seed=0, device="cpu")
    before = model.policy.parameters_to_vector()
    model.learn(128).save(tmp_path / "model.zip")
    assert np.isfinite(model.policy.parameters_to_vector()).all()
    assert (model.policy.parameters_to_vector() != before).any()
    loaded = algorithm.load(tmp_path / "model.zip", device="cpu")
    np.testing.assert_array_equal(loaded.policy.parameters_to_vector(), model.policy.parameters_to_vector())
    assert make_agent(loaded, env).predict(env.reset(seed=0)[0])[0] in env.action_space
    larger = gym.make(RSCG, n_players=13)
    if policy is CoalitionPolicy:
        assert make_agent(loaded, larger).predict(larger.reset(seed=0)[0])[0] in larger.action_space
    else:
        with pytest.raises(ValueError, match="observation space"):
            make_agent(loaded, larger)
    with pytest.raises(ValueError, match="pickles"):
        make_agent(tmp_path / "model.zip", env)


def test_policy_rejects_inexact_actions_and_normalized_observations():
    with pytest.raises(ValueError, match="float32"):
        PPO(CoalitionPolicy, gym.make(RSCG, n_players=13), n_steps=2, batch_size=2).learn(2)
    with pytest.raises(ValueError, match="raw observations"):
        PPO(CoalitionPolicy, VecNormalize(make_sb3_env(RSCG, 2, 0)), n_steps=32).learn(64)


@pytest.mark.parametrize("option", [{"net_arch": [8]}, {"activation_fn": torch.nn.ReLU}])
def test_policy_rejects_unused_kwargs(option):
    with pytest.raises(ValueError, match=f"takes no {next(iter(option))}"):
        PPO(CoalitionPolicy, gym.make(RSCG), policy_kwargs=option)


def test_policy_rejects_off_policy_algorithms():
    with pytest.raises(ValueError, match="PPO and A2C only"):
        DQN(CoalitionPolicy, gym.make(RSCG), buffer_size=10)
    with pytest.raises(ValueError, match="PPO and A2C only"):
        SAC(CoalitionPolicy, rs.CoalitionScores(gym.make(RSCG)), buffer_size=10)


def test_policy_trains_under_rules(tmp_path):
    env = gym.make(RSCG, n_players=6, horizon=8, rules={"sizes": 2})
    with pytest.raises(ValueError, match="If it has rules"):
        PPO(CoalitionPolicy, env)
    kwargs = {
        "rules": env.unwrapped.structures.rules,
        "belief": {"width": 8, "depth": 1},
        "belief_version": 3,
    }
    policy = PPO(CoalitionPolicy, env, n_steps=16, batch_size=16, policy_kwargs=kwargs).learn(16).policy
    assert np.isfinite(policy.parameters_to_vector()).all()
    policy.save(tmp_path / "policy.pth")
    observation, loaded = env.reset(seed=0)[0], CoalitionPolicy.load(tmp_path / "policy.pth")
    assert (
        loaded.predict(observation, deterministic=True)[0]
        == policy.predict(observation, deterministic=True)[0]
    )


def test_pretrained_weights_are_under_5_mb():
    assert all(path.stat().st_size < 5_000_000 for path in PRETRAINED_PATHS.values())


@pytest.mark.parametrize("rules", [None, {"sizes": (2, 3), "apart": [(0, 1)]}])
def test_ppo_beats_bayes_on_structured_families(rules, play_episodes):
    options = {"n_players": 7, "game": ["roles", "factions", "weakest-link"], "horizon": 40, "rules": rules}
    assert (
        play_episodes("ppo", 40, **options)[1].mean() < 0.8 * play_episodes("bayes", 40, **options)[1].mean()
    )


@pytest.mark.parametrize("game", EASY_GAMES)
def test_ppo_regret_is_sublinear_on_easy_games(game, play_episodes, compute_random_regret):
    options = {"n_players": 4, "game": EASY_GAMES[game]}
    random = compute_random_regret(6, horizon=1, **options)
    short, long = (
        play_episodes("ppo", 6, horizon=rounds, **options)[1].mean() / rounds for rounds in (50, 400)
    )
    assert short < 0.8 * random
    assert long < min(0.25 * random, short)


def test_ppo_plays_16_players_under_size_rule(play_episodes, compute_random_regret):
    options = {"n_players": 16, "game": "weakest-link", "horizon": 30, "rules": {"sizes": (1, 3)}}
    assert play_episodes("ppo", 2, **options)[1].mean() < 0.6 * compute_random_regret(2, **options)


def test_beliefs_reject_games_past_their_limits():
    with pytest.raises(ValueError, match="at most 25,000 allowed coalitions, got 32,767"):
        make_agent("ppo", gym.make(RSCG, n_players=15))
    version_2 = Path(__file__).parents[2] / "bench/stored/version-2/policy.safetensors"
    with pytest.raises(ValueError, match="at most 12 players, got 13"):
        make_agent(version_2, gym.make(RSCG, n_players=13))


@pytest.mark.parametrize(
    ("n_players", "game"), [(1, "ndcs"), (2, [0, 0, 0, 0]), (2, [0, 1e30, -1e30, 1e-30])]
)
def test_ppo_is_finite_on_degenerate_games(n_players, game, play_episodes):
    actions, _, observations = play_episodes("ppo", 2, n_players=n_players, game=game, horizon=6)
    assert np.max(actions) < rs.count_structures(n_players)
    assert np.isfinite(make_agent("ppo", gym.make(RSCG, n_players=n_players)).estimate(observations)).all()


def test_ppo_ignores_default_dtype(play_episodes):
    expected = play_episodes("ppo", 2, horizon=5)[0]
    torch.set_default_dtype(torch.float64)
    try:
        assert play_episodes("ppo", 2, horizon=5)[0] == expected
        PPO(CoalitionPolicy, gym.make(RSCG), n_steps=8, batch_size=8, n_epochs=1).learn(8)
    finally:
        torch.set_default_dtype(torch.float32)


def test_ppo_restores_threads_and_remains_trainable():
    get_graph.cache_clear()
    env = gym.make(RSCG, n_players=3, horizon=4)
    agent = make_agent("ppo", env)
    with limit_torch_threads(2):
        agent.predict(env.reset(seed=0)[0])
        assert torch.get_num_threads() == 2
    before = agent.belief.head.weight.clone()
    Supervision(agent.belief, RSCG, [{"n_players": 3, "horizon": 4}]).update(0, 1, np.random.default_rng(0))
    assert (agent.belief.head.weight != before).any()


def test_copies_per_game_shares_games_between_neighbors():
    env = make_sb3_env(RSCG, 4, 0, copies_per_game=2)
    env.reset()
    values = [game.means[-1] for game in env.get_attr("game")]
    assert values[0] == values[1] != values[2] == values[3]
