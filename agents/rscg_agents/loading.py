"""Agents from checkpoints. `CoalitionPolicy`'s loads without Stable-Baselines3, which is slow to import."""

from rscg_agents.base import Predictor
from rscg_agents.devices import resolve_device
from rscg_agents.sb3.checkpoint import CheckpointSource, load_checkpoint_for_env
from rscg_agents.wrapped import require_unwrapped_env, wrap_model
from rscg_env.envs.access import AnyEnv
from rscg_env.seeding import seed_global_generators
lazy from rscg_agents.repeated.agent import load_agent
lazy from rscg_agents.sb3.storage import build_policy


def load_pretrained_agent(env: AnyEnv, seed: int | None = None, device: str = "cpu") -> Predictor:
    return load_checkpoint_agent(env, seed, "ppo", device)


def load_checkpoint_agent(
    env: AnyEnv, seed: int | None, path: CheckpointSource, device: str = "cpu"
) -> Predictor:
    checkpoint = load_checkpoint_for_env(path, env)
    with seed_global_generators(seed):  # torch initializes every new layer from its global generator
        if (checkpoint.env, checkpoint.policy) == ("rscg", "structured"):
            require_unwrapped_env("CoalitionPolicy", env)
            return load_agent(env, seed, checkpoint, device)
        policy = build_policy(checkpoint, env).to(resolve_device(device))
    return wrap_model(policy, env, seed, checkpoint.wrappers, checkpoint.observation_moments)
