"""Checkpoints, to and from Stable-Baselines3 models."""

import json

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import rscg_env as rs
from rscg_agents import CoalitionPolicy, load_policy, make_agent, make_sb3_env, save_policy
from rscg_agents.sb3.checkpoint import PRETRAINED_PATHS

RSCG, ROUTING = "rscg_env:RSCG-v0", "rscg_env:RSCGRouting-v0"
OPTIONS = {"n_players": 4, "horizon": 8}
SMALL = {"buffer_size": 100, "learning_starts": 8, "batch_size": 8}
MODELS = {
    "structured": lambda env: A2C(CoalitionPolicy, env, policy_kwargs={"hidden": 7}, learning_rate=0.1),
    "own layers": lambda env: A2C(
        "MlpPolicy", env, policy_kwargs={"net_arch": [9], "activation_fn": torch.nn.ELU}
    ),
    "normalized": lambda env: A2C("MlpPolicy", VecNormalize(rs.ScaledObservation(env), clip_obs=2)),
    "labels": lambda env: A2C("MlpPolicy", rs.GroupLabels(env)),
    "dqn": lambda env: DQN("MlpPolicy", rs.ScaledObservation(env), **SMALL),
    "sac": lambda env: SAC("MlpPolicy", rs.CoalitionScores(env), policy_kwargs={"net_arch": [8]}, **SMALL),
    "sde": lambda env: A2C("MlpPolicy", rs.CoalitionScores(env), use_sde=True),
    "sac sde": lambda env: SAC("MlpPolicy", rs.CoalitionScores(env), use_sde=True, **SMALL),
    "numpy kwargs": lambda env: A2C(
        "MlpPolicy",
        env,
        gamma=np.float32(0.5),
        policy_kwargs={"net_arch": {"pi": [np.int64(5)], "vf": np.array([3])}, "ortho_init": np.False_},
    ),
}


def collect_actions(agent, env_id=RSCG, **options):
    env = gym.make_vec(env_id, 8, **OPTIONS, **options)
    agent, observations, actions = make_agent(agent, env, seed=0), env.reset(seed=0)[0], []
    for _ in range(OPTIONS["horizon"]):
        actions.append(agent.predict(observations, deterministic=True)[0].tolist())
        observations = env.step(actions[-1])[0]
    return actions


@pytest.mark.parametrize("kind", MODELS)
def test_save_policy_preserves_actions_and_allows_learning(kind, tmp_path):
    model = MODELS[kind](make_sb3_env(RSCG, 2, 0, **OPTIONS)).learn(24)
    path = tmp_path / "new/mine.safetensors"
    save_policy(model, path)
    loaded = load_policy(path, gym.make(RSCG, **OPTIONS))
    assert type(loaded) is type(model)
    assert collect_actions(path) == collect_actions(loaded) == collect_actions(model)
    assert (loaded.learn(24).policy.parameters_to_vector() != model.policy.parameters_to_vector()).any()


def test_load_policy_loads_shipped_policy_under_rules():
    assert collect_actions(
        load_policy("ppo", gym.make(RSCG, n_players=6, rules={"sizes": 3}))
    ) == collect_actions("ppo")


def test_load_policy_requires_user_policy_class(tmp_path):
    class UserPolicy(ActorCriticPolicy):
        pass

    env, path = gym.make(RSCG, **OPTIONS), tmp_path / "mine.safetensors"
    save_policy(model := PPO(UserPolicy, env), path)
    with pytest.raises(ValueError, match="policy=UserPolicy"):
        make_agent(path, env)
    loaded = load_policy(path, env, policy=UserPolicy)
    np.testing.assert_array_equal(loaded.policy.parameters_to_vector(), model.policy.parameters_to_vector())


def test_make_agent_rejects_invalid_checkpoints(tmp_path):
    env, path = gym.make(RSCG), tmp_path / "policy.safetensors"
    with pytest.raises(FileNotFoundError, match="no checkpoint"):
        make_agent(path, env)
    path.write_bytes(PRETRAINED_PATHS["rscg"].read_bytes()[:-50])
    with pytest.raises(ValueError, match="not a checkpoint"):
        make_agent(path, env)
    safetensors.torch.save_file({}, path, {"rscg": json.dumps({"version": 4})})
    with pytest.raises(ValueError, match="format 4"):
        make_agent(path, env)
    with pytest.raises(ValueError, match="trained on rscg"):
        make_agent(PRETRAINED_PATHS["rscg"], gym.make("rscg_env:MarkovShapley-v0"))
    save_policy(PPO("MlpPolicy", gym.make(RSCG, n_players=3)), path)
    with pytest.raises(ValueError, match="does not fit"):
        make_agent(path, env)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        (PPO, {"gamma": 0.5, "gae_lambda": 0.0, "learning_rate": 0.003, "n_steps": 20, "batch_size": 40}),
        (A2C, {"ent_coef": 0.1, "use_rms_prop": False}),
        (A2C, {"rms_prop_eps": 0.25}),
        (DQN, {"train_freq": (3, "step"), "tau": 0.5, "n_steps": 2, **SMALL}),
    ],
)
def test_load_policy_restores_hyperparameters(algorithm, settings, tmp_path):
    model = algorithm("MlpPolicy", make_sb3_env(RSCG, 2, 0, **OPTIONS), device="cpu", **settings)
    save_policy(model, path := tmp_path / "policy.safetensors")
    loaded = load_policy(path, model.env)
    for name in filter(vars(model).__contains__, settings):
        assert getattr(loaded, name) == getattr(model, name)
    assert type(loaded.policy.optimizer) is type(model.policy.optimizer)
    assert loaded.policy.optimizer.defaults == model.policy.optimizer.defaults
    assert load_policy(path, model.env, gamma=0.125).gamma == 0.125


def test_load_policy_restores_schedules_and_reward_normalization(tmp_path):
    env = VecNormalize(make_sb3_env(RSCG, 2, 0, **OPTIONS), norm_obs=False, gamma=0.5)
    model = PPO("MlpPolicy", env, lambda progress: 0.01 * progress**2, 8, 16, clip_range=0.1, device="cpu")
    save_policy(model.learn(16), path := tmp_path / "policy.safetensors")
    loaded = load_policy(path, gym.make(RSCG, **OPTIONS), batch_size=8)
    assert (loaded.lr_schedule(1 / 3), loaded.clip_range(0.5)) == pytest.approx((0.01 / 9, 0.1), rel=1e-4)
    assert (loaded.env.gamma, loaded.env.norm_obs) == (0.5, False)
    assert loaded.env.normalize_reward(np.ones(1)) == env.normalize_reward(np.ones(1)) != 1


def test_load_policy_names_hyperparameters_that_are_code(tmp_path):
    env, noise = gym.make(RSCG, **OPTIONS), NormalActionNoise(np.zeros(15), np.ones(15))
    model = TD3("MlpPolicy", rs.CoalitionScores(env), action_noise=noise, **SMALL)
    save_policy(model, path := tmp_path / "policy.safetensors")
    with pytest.warns(UserWarning, match="pass action_noise"):
        assert collect_actions(load_policy(path, env)) == collect_actions(model)
    assert load_policy(path, env, action_noise=noise).action_noise is noise


@pytest.mark.parametrize(
    ("wrap_env", "message"),
    [
        (lambda env: VecFrameStack(env, 2), "cannot record VecFrameStack"),
        (lambda env: VecNormalize(VecNormalize(env)), "outermost"),
    ],
)
def test_save_policy_rejects_wrappers_that_it_cannot_record(wrap_env, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        save_policy(
            A2C("MlpPolicy", wrap_env(make_sb3_env(RSCG, **OPTIONS))), tmp_path / "policy.safetensors"
        )
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("wrap_env", [lambda env: env, lambda env: VecNormalize(rs.ScaledObservation(env))])
def test_save_policy_supports_multi_input_policy(wrap_env, tmp_path):
    model = A2C("MultiInputPolicy", wrap_env(make_sb3_env(ROUTING, 2, 0, **OPTIONS))).learn(24)
    save_policy(model, path := tmp_path / "policy.safetensors")
    env = gym.make(ROUTING, **OPTIONS)
    loaded = load_policy(path, env)
    assert (
        collect_actions(path, ROUTING) == collect_actions(loaded, ROUTING) == collect_actions(model, ROUTING)
    )
    assert make_agent(path, env).predict(env.reset(seed=0)[0])[0] in env.action_space
    with pytest.raises(ValueError, match="observe_features=True"):
        make_agent(path, gym.make(RSCG, **OPTIONS))


def test_box_policy_ignores_features(tmp_path):
    model = MODELS["normalized"](make_sb3_env(RSCG, 2, 0, **OPTIONS)).learn(24)
    save_policy(model, path := tmp_path / "policy.safetensors")
    loaded = load_policy(path, gym.make(ROUTING, **OPTIONS))
    expected = collect_actions(model, ROUTING, observe_features=False)
    assert collect_actions(path, ROUTING) == collect_actions(loaded, ROUTING) == expected
    save_policy(loaded.learn(24), path)
    assert collect_actions(path, ROUTING) == collect_actions(loaded, ROUTING)


def test_load_policy_accepts_single_env_after_one_step_rollouts(tmp_path):
    model = PPO("MlpPolicy", make_sb3_env(RSCG, 4, 0, **OPTIONS), n_steps=1, batch_size=4, device="cpu")
    save_policy(model, path := tmp_path / "policy.safetensors")
    assert collect_actions(load_policy(path, gym.make(RSCG, **OPTIONS))) == collect_actions(model)
