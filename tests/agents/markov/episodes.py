import gymnasium as gym
import numpy as np

import rscg_env as rs
from rscg_agents import make_agent

ID, HARD = "rscg_env:MarkovShapley-v0", "rscg_env:MarkovShapleyHard-v0"


def play_episodes(agent_spec, runs=40, env_id=ID, **options):
    """Return each episode's final width relative to its initial width, its final counts, and its game."""
    env = gym.make_vec(env_id, runs, **options)
    agent, (observations, _) = make_agent(agent_spec, env, seed=0), env.reset(seed=1000)
    games, widths, final, is_running = (
        env.unwrapped.games,
        np.ones(runs),
        observations.copy(),
        np.ones(runs, bool),
    )
    while is_running.any():
        observations, _, terminated, _, _ = env.step(agent.predict(observations, deterministic=True)[0])
        widths[is_running] = env.widths[is_running]
        final[is_running] = observations[is_running]
        is_running &= ~terminated
    settings = env.unwrapped.settings
    return (
        widths,
        np.rint(rs.split_budget_observation(final, settings["n_states"]).counts * settings["queries"]),
        games,
    )
