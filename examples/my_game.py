"""A game of your own, for `rscg train --game examples.my_game:languages`."""

import numpy as np

import rscg_env as rs


def languages(rng, n_players):
    """Each player speaks some of four languages. A coalition with a common one earns more per member."""
    speaks = rng.random((n_players, 4)) < 0.4
    means = np.zeros(2**n_players)
    for coalition in range(1, 2**n_players):
        members = [player for player in range(n_players) if coalition >> player & 1]
        has_common_language = len(members) == 1 or speaks[members].all(axis=0).any()
        means[coalition] = len(members) ** 1.5 if has_common_language else 0.5 * len(members)
    return rs.StochasticGame(means, 0.25 * means, features=speaks)


if __name__ == "__main__":
    import gymnasium as gym

    from rscg_agents import make_agent

    env = gym.make("rscg_env:RSCG-v0", game=languages, n_players=6)
    agent, (observation, info) = make_agent("ppo", env, seed=0), env.reset(seed=0)
    for _ in range(100):
        observation, reward, terminated, truncated, info = env.step(agent.predict(observation)[0])
    print(f"regret {info['cumulative_regret']:.1f}")
