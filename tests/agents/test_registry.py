import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import rscg_env as rs
from rscg_agents import Agent, make_agent, make_sb3_env, save_policy
from rscg_agents.registry import AGENTS

RSCG = "rscg_env:RSCG-v0"


@pytest.mark.parametrize(
    "name", ["random", "greedy", "epsilon-greedy", "ucb-core", "delta-core", "bayes", "thompson", "ppo"]
)
def test_estimate_preserves_later_actions(name, play_episodes):
    expected, _, other_observations = play_episodes(name, 3, n_players=4, horizon=12)
    env = gym.make_vec(RSCG, 3, n_players=4, horizon=12)
    agent, observations = make_agent(name, env, 0), env.reset(seed=0)[0]
    for played, actions in enumerate(expected):
        assert agent.estimate(other_observations[0]).shape == (16,)
        assert agent.estimate(observations if played % 2 else other_observations).shape == (3, 16)
        assert agent.predict(observations, deterministic=True)[0].tolist() == actions
        observations = env.step(actions)[0]


@pytest.mark.parametrize("name", ["greedy", "bayes"])
def test_evaluate_policy_accepts_baseline(name):
    env = make_sb3_env(RSCG, 2, seed=0, horizon=10)
    returns, lengths = evaluate_policy(make_agent(name, env, 0), env, 4, return_episode_rewards=True)
    assert lengths == [10] * 4
    assert max(returns) < 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ucb_core", {}, "Did you mean 'ucb-core'"),
        ("greedy", {"epsilon": 0.1}, "unknown agent option 'epsilon'"),
        ("ucb-core", {"hiden": 3}, "Did you mean 'hidden'"),
        ("epsilon-greedy", {"epsilon": 2}, r"epsilon must be a finite number in \[0, 1\]"),
        ("greedy", {"estimator": "table"}, "Did you mean 'tabular'"),
        ("greedy", {"estimator": "tabular", "steps": 2}, "only to the neural"),
        ("greedy", {"prior": [0, 1]}, "prior must have 32 entries"),
        ("greedy", {"device": "nowhere"}, "cannot use device"),
        ("builtins:slice", {}, "predict method"),
    ],
)
def test_make_agent_rejects_invalid_options(name, options, message):
    with pytest.raises(ValueError, match=message):
        make_agent(name, gym.make(RSCG), **options)


def test_agent_rejects_invalid_observations_and_sizes():
    env = gym.make(RSCG)
    agent = make_agent("bayes", env)
    for observation, message in (
        (env.reset(), "tuple"),
        (np.zeros(22), "length 94"),
        (np.full(94, np.nan), "NaN"),
    ):
        with pytest.raises(ValueError, match=message):
            agent.predict(observation)
    with pytest.raises(ValueError, match="for a stability strategy"):
        make_agent("greedy", gym.make(RSCG, n_players=16))


@pytest.mark.parametrize("name", ["cucb", "known-prior"])
@pytest.mark.parametrize("noise", [0, 1])
def test_reference_agent_learns_under_rules(name, noise, play_episodes, compute_random_regret):
    options = {"n_players": 6, "rules": {"sizes": 2, "apart": [(0, 1)]}, "noise": noise, "horizon": 100}
    assert play_episodes(name, 10, **options)[1].mean() < compute_random_regret(10, **options) / 3


# The paper fixes the unit of the two core strategies' bonuses, and known-prior's distribution has a unit.
@pytest.mark.parametrize("name", sorted(AGENTS["rscg"].keys() - {"ucb-core", "delta-core", "known-prior"}))
def test_agent_ignores_payoff_unit(name, play_episodes):
    def collect_actions(scale):
        def sample_game(rng, n_players):
            game = rs.random_game("ndcs", n_players, rng)
            return rs.StochasticGame(game.means * scale, game.stds * scale)

        return play_episodes(name, 4, game=sample_game, n_players=4, horizon=30)[0]

    # Powers of two near 10⁻⁶ and 10⁶, so that float32 rounds every observation alike.
    assert collect_actions(2.0**-20) == collect_actions(1.0) == collect_actions(2.0**20)


def sample_game_with_features(rng, n_players):
    game = rs.random_game("normal", n_players, rng)
    return rs.StochasticGame(game.means, game.stds, features=np.arange(2.0 * n_players).reshape(-1, 2) ** 2)


@pytest.mark.parametrize("name", AGENTS["rscg"])
def test_agent_plays_dict_observations(name, play_episodes):
    options = {"game": sample_game_with_features, "n_players": 4, "horizon": 8}
    agent_options = {"distribution": "normal"} if name == "known-prior" else {}
    actions, _, observations = play_episodes(name, 3, 0, agent_options, observe_features=True, **options)
    if name != "gp-ucb":
        assert actions == play_episodes(name, 3, 0, agent_options, **options)[0]
    env = gym.make(RSCG, observe_features=True, **options)
    agent, observation = make_agent(name, env, 0, **agent_options), env.reset(seed=0)[0]
    assert agent.predict(observation)[0].shape == ()
    assert agent.estimate(observation).shape == (16,)
    assert agent.estimate(observations).shape == (3, 16)


def test_agent_passes_features_only_to_act_with_features():
    class StatisticsAgent(Agent):
        def act(self, observations):
            return np.full(len(observations), observations.shape[1])

    class FeatureAgent(StatisticsAgent):
        def act_with_features(self, observations, features):
            return features[:, 1, 1].astype(int)

    env = gym.make(RSCG, game=sample_game_with_features, n_players=2, observe_features=True)
    observation = env.reset(seed=0)[0]
    assert StatisticsAgent(env).predict(observation)[0] == 10
    assert FeatureAgent(env).predict(observation)[0] == 9
    for features, message in (np.full((2, 2), np.nan), "NaN"), (np.zeros((3, 2, 2)), "batch shape"):
        with pytest.raises(ValueError, match=message):
            FeatureAgent(env).predict(observation | {"features": features})


@pytest.mark.parametrize("source", ["checkpoint", PPO, DQN])
def test_seed_fixes_sampled_actions_and_preserves_global_generators(source, tmp_path):
    env = gym.make(RSCG, n_players=4)
    model = DQN("MlpPolicy", env, buffer_size=1) if source is DQN else PPO("MlpPolicy", env, device="cpu")
    if source is DQN:
        model.exploration_rate = 0.5
    elif source == "checkpoint":
        save_policy(model, model := tmp_path / "policy.safetensors")
    observation = env.reset(seed=0)[0]

    def sample_actions(seed):
        agent = make_agent(model, env, seed)
        return [int(agent.predict(observation)[0]) for _ in range(20)]

    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()  # noqa: NPY002
    actions = sample_actions(0)
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_equal(np.random.get_state(), numpy_state)  # noqa: NPY002
    torch.rand(1), np.random.rand()  # noqa: NPY002
    assert len(set(actions)) > 2
    assert sample_actions(0) == actions != sample_actions(1)


@pytest.mark.parametrize("name", ["bayes", "ppo"])
def test_make_agent_rejects_normalized_env_for_built_in_agent(name):
    with pytest.raises(ValueError, match="without VecNormalize"):
        make_agent(name, VecNormalize(make_sb3_env(RSCG)))
