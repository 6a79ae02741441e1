"""Stock PPO against the bounds that it observes: `python benchmarks/stock_ppo.py`. Minutes on one core."""

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import rscg_env as rs
from rscg_agents import BonusReward, SharedScorePolicy, make_sb3_env
from rscg_bench import final_scores, mean_interval

ENV_ID = "rscg_env:RSCG-v0"
GAME_COUNT, SEED = 3_000, 1  # the settings were tuned on validation games, with another seed
STEP_COUNT = 512_000


def train_model(options):
    env = rs.ScaledObservation(BonusReward(make_sb3_env(ENV_ID, 64, SEED, **options)))
    return PPO(
        SharedScorePolicy,
        VecNormalize(env, norm_obs=False, gamma=0.0),
        learning_rate=lambda progress_remaining: 0.01 * progress_remaining,
        n_steps=100,
        batch_size=400,
        n_epochs=2,
        gamma=0.0,
        seed=SEED,
        device="cpu",
    ).learn(STEP_COUNT)


class BoundsAgent:
    """Returns the scaled observation's upper bounds as scores, with no learning."""

    def __init__(self, options):
        env = rs.CoalitionScores(rs.ScaledObservation(gym.make(ENV_ID, **options)))
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return observation[..., : self.action_space.shape[0]], state


def format_interval(samples):
    mean, _, high = mean_interval(samples)
    return f"{mean:.1f} ± {high - mean:.1f}"


if __name__ == "__main__":
    torch.set_num_threads(1)
    for game in ("ndcs", "roles"):
        options = {"game": game, "n_players": 5}
        agents = {"bounds": BoundsAgent(options), "PPO": train_model(options)}
        regrets = {
            name: final_scores("rscg", options, agent, GAME_COUNT, SEED) for name, agent in agents.items()
        }
        regrets["paired difference"] = regrets["PPO"] - regrets["bounds"]
        for name, samples in regrets.items():
            print(f"{game}, {name}: {format_interval(samples)}", flush=True)
