from pathlib import Path

import gymnasium as gym
import pytest
from stable_baselines3 import PPO

from rscg_agents import BudgetPolicy, make_agent, make_sb3_env
from rscg_agents.markov.policy import ppo_settings
from tests.agents.markov.episodes import HARD, ID, play_episodes


def test_ppo_is_narrowest_on_hard_env():
    names = "random", "equal-per-visit", "top-up", "ppo"
    random, equal, top_up, ppo = (play_episodes(name, 300, HARD)[0].mean() for name in names)
    assert random > 2 * ppo and equal > 1.5 * ppo and top_up > ppo


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"discount": 0.9, "n_states": 10, "horizon": 40},
        {"chain": "ring", "discount": 0.95, "n_states": 40, "queries": 20_000, "max_queries": 2_000},
        {"chain": "sticky", "discount": 0.7, "queries": 60, "max_queries": 5, "game": "multiple-access"},
    ],
)
def test_ppo_matches_top_up_at_unseen_sizes(options):
    assert (
        play_episodes("ppo", 20, **options)[0].mean()
        < 1.03 * play_episodes("top-up", 20, **options)[0].mean()
    )


@pytest.mark.parametrize("reward", ["narrowing", "regret"])
def test_budget_policy_learns_to_beat_equal_per_visit(reward):
    options = {"discount": 0.6, "horizon": 20, "queries": 200, "n_players": 3, "reward": reward}
    env = make_sb3_env(ID, 32, 0, **options)
    settings = ppo_settings(env) | {"n_steps": 20, "batch_size": 160}
    model = PPO(BudgetPolicy, env, seed=0, device="cpu", **settings)
    assert play_episodes(model, 2, **options)[0].min() == 1
    model.learn(24_000)
    assert (
        play_episodes(model, **options)[0].mean()
        < 0.95 * play_episodes("equal-per-visit", **options)[0].mean()
    )


def test_version_1_checkpoint_reproduces_released_actions():
    env = gym.make(ID, discount=0.6, horizon=25, queries=250)
    agent = make_agent(Path(__file__).parents[1] / "stored/budget-version-1.safetensors", env)
    observation, _ = env.reset(seed=0)
    for expected in [11, 10, 9, 9, 9, 7, 6, 6, 5, 12, 8, 5, 5, 5, 4, 4, 3, 3, 13, 13, 14, 14, 7, 3, 3]:
        assert agent.predict(observation, deterministic=True)[0] == expected
        observation = env.step(expected)[0]


@pytest.mark.parametrize("interval", ["kl", "anytime"])
def test_budget_policy_weights_transfer_across_sizes_and_intervals(interval, tmp_path):
    small, large = gym.make(ID), gym.make(ID, n_states=9, max_queries=5, interval=interval)
    models = [PPO(BudgetPolicy, env, device="cpu", **ppo_settings(env)) for env in (small, large)]
    models[1].policy.load_state_dict(models[0].policy.state_dict())
    models[1].learn(160).save(tmp_path / "model.zip")
    observation, _ = large.reset(seed=0)
    restored = PPO.load(tmp_path / "model.zip", device="cpu")
    assert (
        restored.predict(observation, deterministic=True)[0]
        == models[1].predict(observation, deterministic=True)[0]
    )
    with pytest.raises(ValueError, match="ppo_settings"):
        PPO(BudgetPolicy, small)
    with pytest.raises(ValueError, match="takes no net_arch"):
        PPO(BudgetPolicy, small, policy_kwargs=ppo_settings(small)["policy_kwargs"] | {"net_arch": [8]})
