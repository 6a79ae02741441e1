"""Files that releases wrote, with the actions that those releases took. Never write them again."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.save_util import load_from_zip_file

from rscg_agents import load_policy, make_agent

STORED = Path(__file__).parents[1] / "stored"
ENVS = {
    "coalition": ("RSCG-v0", {"n_players": 4, "horizon": 20}),
    "coalition-belief": ("RSCG-v0", {"n_players": 4, "horizon": 20, "rules": {"apart": [[0, 2]]}}),
    "budget": ("MarkovShapley-v0", {"horizon": 20, "queries": 100, "max_queries": 16}),
    "pair": ("Teams-v0", {"n_players": 8, "horizon": 20}),
}
ZIP_NAMES = ["sb3-0.1.0/coalition", "sb3-0.1.0/budget", *(f"sb3-0.2.0/{name}" for name in ENVS)]


@pytest.mark.parametrize("name", ZIP_NAMES)
def test_ppo_loads_released_zip(name):
    path = STORED / f"{name}.zip"
    model = PPO.load(path, device="cpu")
    weights = load_from_zip_file(path, load_data=False, device="cpu")[1]["policy"]
    torch.testing.assert_close(
        {name: model.policy.state_dict()[name] for name in weights}, weights, rtol=0, atol=0
    )
    env_id, options = ENVS[path.stem]
    env = gym.make(f"rscg_env:{env_id}", **options)
    assert make_agent(model, env, seed=0).predict(env.reset(seed=0)[0])[0] in env.action_space


# 0.1.0's CoalitionPolicy read an earlier posterior, so only its weights are unchanged.
@pytest.mark.parametrize("name", [name for name in ZIP_NAMES if name != "sb3-0.1.0/coalition"])
def test_released_zip_preserves_actions(name):
    path = STORED / f"{name}.zip"
    model = PPO.load(path, device="cpu")
    with np.load(path.with_suffix(".npz")) as released:
        observations, actions = released["observations"], released["actions"]
        np.testing.assert_allclose(model.predict(observations, deterministic=True)[0], actions, atol=1e-5)
        with torch.no_grad():
            values, log_probs, _ = model.policy.evaluate_actions(
                torch.tensor(observations), torch.tensor(actions)
            )
        np.testing.assert_allclose(log_probs, released["log_probs"], atol=1e-3)
        np.testing.assert_allclose(values, released["values"], atol=1e-3)


def test_make_agent_loads_stock_checkpoint_of_version_2():
    env, path = gym.make("rscg_env:RSCG-v0", n_players=3), STORED / "mlp-version-2.safetensors"
    with np.load(path.with_suffix(".npz")) as released:
        for source in path, load_policy(path, env):
            actions = make_agent(source, env).predict(released["observations"], deterministic=True)[0]
            np.testing.assert_array_equal(actions, released["actions"])


def test_load_policy_loads_stock_checkpoint_of_version_3():
    """It has Dict observations under `VecNormalize`, rules, and a learning rate schedule."""
    env, path = (
        gym.make("rscg_env:RSCGRouting-v0", n_players=3, rules={"apart": [[0, 1]]}),
        STORED / "mlp-version-3.safetensors",
    )
    model = load_policy(path, env)
    assert (model.gamma, model.lr_schedule(0.5)) == pytest.approx((0.5, 0.005))
    with np.load(path.with_suffix(".npz")) as released:
        observations = {key: released[key] for key in ("statistics", "features")}
        for source in path, model:
            actions = make_agent(source, env).predict(observations, deterministic=True)[0]
            np.testing.assert_array_equal(actions, released["actions"])
    with pytest.raises(ValueError, match="another meaning"):
        make_agent(path, gym.make("rscg_env:RSCGRouting-v0", n_players=3, rules={"apart": [[0, 2]]}))


def test_make_agent_loads_belief_checkpoint_of_version_3():
    """It has a feature encoder, a trained bonus and rules."""
    env = gym.make("rscg_env:RSCGRouting-v0", n_players=4, horizon=12, rules={"apart": [[0, 1]]})
    path = STORED / "structured-version-3.safetensors"
    with np.load(path.with_suffix(".npz")) as released:
        observations = {key: released[key] for key in ("statistics", "features")}
        for source in path, load_policy(path, env):
            agent = make_agent(source, env, seed=0)
            np.testing.assert_array_equal(agent.predict(observations)[0], released["actions"])
            np.testing.assert_allclose(agent.estimate(observations), released["estimates"], atol=1e-4)
