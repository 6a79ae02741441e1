import gymnasium as gym
import numpy as np
import pytest

from rscg_agents import make_agent


@pytest.fixture
def play_episodes():
    """One episode per copy: the actions [rounds, copies], regrets [copies] and last observations."""

    def play_episodes(name, copies=1, seed=0, agent_options=None, **options):
        env = gym.make_vec("rscg_env:RSCG-v0", copies, **options)
        agent, observations = make_agent(name, env, seed, **agent_options or {}), env.reset(seed=seed)[0]
        actions = []
        for _ in range(env.horizon):
            actions.append(agent.predict(observations)[0].tolist())
            observations, _, _, _, info = env.step(actions[-1])
        return actions, info["cumulative_regret"], observations

    return play_episodes


@pytest.fixture
def compute_random_regret():
    """The expected regret of random play, on the games that `play_episodes` draws for the same options."""

    def compute_random_regret(copies, seed=0, **options):
        env = gym.make_vec("rscg_env:RSCG-v0", copies, **options)
        env.reset(seed=seed)
        means, structures = np.array([game.means for game in env.games]), env.structures
        optimal_welfare = np.take_along_axis(means, structures.blocks(structures.best(means)), 1).sum(axis=1)
        return env.horizon * (optimal_welfare - means @ structures.block_chances).mean()

    return compute_random_regret
