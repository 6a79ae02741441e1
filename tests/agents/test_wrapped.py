"""Models that were trained under wrappers play on the raw env as they did in training."""

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

from rscg_agents import load_policy, make_agent, make_sb3_env, save_policy
from rscg_agents.wrapped import apply_wrappers, find_wrappers, wrap_model

RSCG = "rscg_env:RSCG-v0"
OPTIONS = {"n_players": 4, "horizon": 12, "rules": {"apart": [[0, 1]]}}


def collect_rewards(agent, env):
    env.seed(1)
    observations, rewards = env.reset(), []
    for _ in range(OPTIONS["horizon"]):
        observations, reward, _, _ = env.step(agent.predict(observations, deterministic=True)[0])
        rewards.append(reward.tolist())
    return rewards


def make_raw_env():
    return make_sb3_env(RSCG, 4, seed=0, **OPTIONS)


@pytest.mark.parametrize(
    "names", [(), ("GroupLabels",), ("ScaledObservation",), ("ScaledObservation", "CoalitionScores")]
)
def test_find_wrappers_infers_names_from_spaces(names, tmp_path):
    model = PPO("MlpPolicy", apply_wrappers(make_raw_env(), names), seed=0, device="cpu")
    model.save(tmp_path / "model.zip")
    loaded, expected = PPO.load(tmp_path / "model.zip", device="cpu"), collect_rewards(model, model.env)
    assert find_wrappers(loaded, make_raw_env()) == find_wrappers(model, model.env) == names
    assert collect_rewards(wrap_model(loaded, make_raw_env()), make_raw_env()) == expected
    assert (
        collect_rewards(wrap_model(model.policy, make_raw_env(), wrappers=names), make_raw_env()) == expected
    )
    partly_wrapped = apply_wrappers(make_raw_env(), names[:1])
    assert collect_rewards(wrap_model(model, partly_wrapped), partly_wrapped) == expected
    single = gym.make(RSCG, **OPTIONS)
    assert wrap_model(model, single).predict(single.reset(seed=0)[0])[0] in single.action_space
    with pytest.raises(ValueError, match="other players or rules"):
        wrap_model(model, gym.make(RSCG, n_players=5))


@pytest.mark.parametrize("names", [(), ("ScaledObservation", "CoalitionScores")])
def test_wrap_model_freezes_vec_normalize_statistics(names):
    env = VecNormalize(apply_wrappers(make_raw_env(), names), norm_reward=False)
    model = PPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0, device="cpu").learn(64)
    env.training = False
    agent, expected = wrap_model(model, make_raw_env()), collect_rewards(model, env)
    assert expected != collect_rewards(model, env.venv)
    assert collect_rewards(wrap_model(model, env), env) == expected
    env.training = True
    collect_rewards(model, env)
    assert collect_rewards(agent, make_raw_env()) == expected


@pytest.mark.parametrize(
    ("names", "message"), [("GroupLabels", "list of names"), (["ScaledObservations"], "Did you mean")]
)
def test_apply_wrappers_rejects_invalid_names(names, message):
    with pytest.raises(ValueError, match=message):
        apply_wrappers(make_raw_env(), names)


@pytest.mark.parametrize("names", [(), ("CoalitionScores",), ("ScaledObservation", "GroupLabels")])
def test_make_agent_rejects_rules_that_reorder_indices(names, tmp_path):
    """Both rules allow 10 structures and 11 coalitions, so the spaces are equal."""
    model = PPO("MlpPolicy", apply_wrappers(make_raw_env(), names), device="cpu")
    model.save(tmp_path / "model.zip")
    save_policy(model, path := tmp_path / "policy.safetensors")
    other_env = gym.make(RSCG, n_players=4, rules={"apart": [[0, 2]]})
    equivalent_env = gym.make(RSCG, n_players=4, rules={"apart": [[1, 0]], "sizes": (1, 4)})
    for source in model, PPO.load(tmp_path / "model.zip", device="cpu"), path:
        make_agent(source, equivalent_env)
        with pytest.raises(ValueError, match="another meaning"):
            make_agent(source, other_env)
    with pytest.raises(ValueError, match="another meaning"):
        load_policy(path, other_env)


@pytest.mark.parametrize("names", [(), ("ScaledObservation",)])
@pytest.mark.parametrize(("algorithm", "steps"), [(PPO, 6), (PPO, 12), (DQN, 8)])
def test_wrap_model_rejects_zip_without_its_normalization(names, algorithm, steps, tmp_path):
    settings = (
        {"n_steps": steps, "batch_size": steps, "n_epochs": 1} if algorithm is PPO else {"buffer_size": 99}
    )

    def train_and_reload(norm_obs):
        env = VecNormalize(apply_wrappers(make_raw_env(), names), norm_obs=norm_obs)
        algorithm("MlpPolicy", env, seed=0, device="cpu", **settings).learn(4 * steps).save(
            tmp_path / "model"
        )
        return algorithm.load(tmp_path / "model", device="cpu"), env

    wrap_model(train_and_reload(norm_obs=False)[0], make_raw_env())
    model, env = train_and_reload(norm_obs=True)
    with pytest.raises(ValueError, match="statistics are missing"):
        wrap_model(model, make_raw_env())
    assert wrap_model(model, env) is model


def test_wrap_model_rejects_other_normalization():
    model = PPO("MlpPolicy", make_raw_env(), device="cpu")
    with pytest.raises(ValueError, match="other statistics"):
        wrap_model(model, VecNormalize(make_raw_env()))


def test_wrap_model_passes_recurrent_state():
    model = RecurrentPPO("MlpLstmPolicy", apply_wrappers(make_raw_env(), ["CoalitionScores"]), device="cpu")
    agent, observations = wrap_model(model, make_raw_env(), seed=0), make_raw_env().reset()
    state = agent.predict(observations)[1]
    np.testing.assert_equal(state, model.predict(observations)[1])
    next_state = agent.predict(observations, state, np.array([True, False, False, False]))[1]
    assert np.isclose(next_state[0], state[0]).all(axis=(0, 2)).tolist() == [True, False, False, False]
