"""Render the frames that the manual shows: `python -m benchmarks.episode_picture`."""

import gymnasium as gym
import numpy as np
from PIL import Image

from rscg_agents import make_agent
from rscg_env.games.applications import APPLICATIONS

_MARGIN = 12


def render_rounds(game, rounds):
    """The frames after each of `rounds`, in an episode of `bayes` on `game` with 7 players."""
    env = gym.make("rscg_env:RSCG-v0", game=game, n_players=7, render_mode="rgb_array")
    agent, observation = make_agent("bayes", env, seed=0), env.reset(seed=0)[0]
    for round_number in range(1, max(rounds) + 1):
        observation = env.step(agent.predict(observation)[0])[0]
        if round_number in rounds:
            yield np.pad(env.render(), ((0, 0), (_MARGIN, _MARGIN), (0, 0)), constant_values=255)


def save_figure(name, frames):
    image = np.hstack(list(frames))
    last_nonblank_row = np.flatnonzero((image < 255).any(axis=(1, 2)))[-1]
    Image.fromarray(image[: last_nonblank_row + 16]).save(f"docs/figures/{name}.png")


if __name__ == "__main__":
    save_figure("episode", render_rounds("ndcs", [10, 100]))
    for application in APPLICATIONS:
        save_figure(application, render_rounds(application, [100]))
