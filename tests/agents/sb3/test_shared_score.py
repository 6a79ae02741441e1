"""`SharedScorePolicy` under `ScaledObservation`."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.vec_env import VecNormalize

import rscg_env as rs
from rscg_agents import BonusReward, SharedScorePolicy, load_policy, make_agent, make_sb3_env, save_policy
from rscg_bench import final_scores


def sample_feature_game(rng, n_players):
    means = np.r_[0, rng.random((1 << n_players) - 1)]
    return rs.StochasticGame(means, 0.1 * means, features=rng.random((n_players, 2)))


ENV_ID = "rscg_env:RSCG-v0"
OPTIONS = {
    "plain": {"n_players": 4, "horizon": 12},
    "rules": {"n_players": 5, "horizon": 12, "rules": {"sizes": [2, 3], "apart": [[0, 1]]}},
    "features": {"n_players": 4, "horizon": 12, "game": sample_feature_game, "observe_features": True},
}


def make_model(options, algorithm=PPO, **settings):
    env = rs.ScaledObservation(BonusReward(make_sb3_env(ENV_ID, 16, seed=0, **options)))
    settings |= {"batch_size": 48} if algorithm is PPO else {}
    return algorithm(SharedScorePolicy, env, n_steps=12, learning_rate=0.02, seed=0, device="cpu", **settings)


def collect_observations(options):
    """Raw observations [steps, width] of random play."""
    env = make_sb3_env(ENV_ID, 8, seed=1, **options)
    rng, observations = np.random.default_rng(0), [env.reset()]
    observations += [env.step(rng.integers(env.action_space.n, size=8))[0] for _ in range(11)]
    return np.concatenate(observations)


@pytest.mark.parametrize("options", [OPTIONS["plain"], OPTIONS["rules"]])
def test_untrained_policy_maximizes_the_bounds(options):
    env = gym.make(ENV_ID, **options)
    scaled = rs.ScaledObservation(env).transform(collect_observations(options))
    structures = env.unwrapped.structures
    bounds = np.zeros((len(scaled), len(structures.allowed)))
    bounds[:, structures.allowed] = scaled[:, : structures.allowed.sum()]
    totals = bounds[:, structures.blocks(np.arange(structures.count))].sum(2)
    actions, _ = make_model(options).predict(scaled, deterministic=True)
    assert totals[np.arange(len(scaled)), actions] == pytest.approx(totals.max(1), abs=1e-5)


def test_encoder_removes_the_bonus_at_any_time():
    options = OPTIONS["plain"]
    raw, transform = (
        collect_observations(options),
        rs.ScaledObservation(gym.make(ENV_ID, **options)).transform,
    )
    raw[:, -1] = 0.64
    bounds, confidences = torch.from_numpy(transform(raw))[:, :-1].chunk(2, 1)
    inputs = make_model(options).policy.encoder(bounds, confidences, torch.tensor([[0.64]]))
    raw[:, -1] = 0  # with no time left, the bounds have no bonus
    assert inputs[..., 0].numpy() == pytest.approx(transform(raw)[:, :15], abs=1e-4)


@pytest.mark.parametrize("algorithm", [PPO, A2C])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_saved_policy_reproduces_the_trained_scores(options, algorithm, tmp_path):
    model = make_model(options, algorithm, policy_kwargs={"hidden": 8})
    untrained_scores = final_scores("rscg", options, model, 8, 0)
    expected = final_scores("rscg", options, model.learn(400), 8, 0)
    assert not np.array_equal(expected, untrained_scores)
    save_policy(model, path := tmp_path / "policy.safetensors")
    model.save(tmp_path / "model.zip")
    restored = load_policy(path, make_sb3_env(ENV_ID, 16, **options))
    for agent in (str(path), restored, algorithm.load(tmp_path / "model.zip")):
        assert np.array_equal(final_scores("rscg", options, agent, 8, 0), expected)
    restored.learn(1)


def test_make_agent_rejects_other_rules():
    options = OPTIONS["rules"]
    env = gym.make(ENV_ID, **options | {"rules": {"sizes": [2, 3], "apart": [[0, 2]]}})
    with pytest.raises(ValueError, match="rules"):
        make_agent(make_model(options), env)


@pytest.mark.parametrize(
    ("wrap_env", "message"),
    [
        (lambda env: env, "under ScaledObservation"),
        (lambda env: rs.CoalitionScores(rs.ScaledObservation(env)), "no action wrapper"),
        (lambda env: VecNormalize(rs.ScaledObservation(env)), "norm_obs=False"),
    ],
)
def test_policy_rejects_other_wrappers(wrap_env, message):
    env = wrap_env(make_sb3_env(ENV_ID, 8, seed=0, n_players=3))
    with pytest.raises(ValueError, match=message):
        PPO(SharedScorePolicy, env, n_steps=8, device="cpu").learn(64)


def test_ppo_beats_the_bounds_that_it_observes():
    options = {"n_players": 5, "game": "roles", "horizon": 25}
    env = rs.ScaledObservation(BonusReward(make_sb3_env(ENV_ID, 32, seed=0, **options)))
    settings = {"n_steps": 25, "batch_size": 200, "n_epochs": 2, "gamma": 0.0, "learning_rate": 0.01}
    model = PPO(SharedScorePolicy, VecNormalize(env, norm_obs=False, gamma=0.0), seed=0, **settings)
    bounds_regret = final_scores("rscg", options, model, 200, 0).mean()  # untrained, it plays the bounds
    assert final_scores("rscg", options, model.learn(16_000), 200, 0).mean() < 0.9 * bounds_regret
