"""Train a small network from scratch on `gym.make_vec`, with no RL library.

The simulator knows each game's true means, so supervised learning can fit their posterior given an
observation. The policy reads observations only, and adds the posterior's std as an exploration bonus.
"""

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import rscg_env as rs
from rscg_agents import StructureDistribution

N_PLAYERS, HORIZON, N_ENVS = 4, 20, 128
torch.manual_seed(0)
envs = gym.make_vec("rscg_env:RSCG-v0", N_ENVS, n_players=N_PLAYERS, game="factions", horizon=HORIZON)
coalition_count = 2**N_PLAYERS
network = nn.Sequential(
    nn.Linear(2 * coalition_count, 128),
    nn.SiLU(),
    nn.Linear(128, 128),
    nn.SiLU(),
    nn.Linear(128, 2 * coalition_count),
)
optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)


def predict_posterior(observations):
    """A Gaussian over the mean of each coalition, [batch, 2**n]."""
    statistics = rs.split_observation(observations)
    inputs = torch.tensor(np.hstack([np.log1p(statistics.counts), statistics.means / 2]), dtype=torch.float32)
    means, raw_stds = network(inputs).chunk(2, dim=1)
    return torch.distributions.Normal(means, nn.functional.softplus(raw_stds) + 0.1)


@torch.no_grad()
def collect_episodes(seed):
    """Run an episode in each env. Return the observations, their games' true means, and the mean regret."""
    observations, _ = envs.reset(seed=seed)
    true_means = np.array([game.means for game in envs.unwrapped.games])
    history = []
    for step in range(HORIZON):
        history.append(observations)
        posterior = predict_posterior(observations)
        scores = posterior.mean + posterior.stddev * (1 - step / HORIZON)
        actions = StructureDistribution(20 * scores, envs.unwrapped.structures).sample()
        observations, _, _, _, info = envs.step(actions.numpy())
    return np.concatenate(history), np.tile(true_means, (HORIZON, 1)), info["cumulative_regret"].mean()


print(f"before training: regret {collect_episodes(seed=0)[2]:.1f}")
for iteration in range(1, 41):
    observations, true_means, _ = collect_episodes(
        seed=iteration * N_ENVS
    )  # env i takes seed + i, so these games are new
    for rows in torch.randperm(len(true_means)).split(128):
        loss = -predict_posterior(observations[rows]).log_prob(torch.tensor(true_means[rows])).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
print(f"after training: regret {collect_episodes(seed=0)[2]:.1f}")
