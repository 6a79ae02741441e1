"""A whole round of each agent: estimating, selecting an action and stepping."""

from functools import partial

import gymnasium as gym

from benchmarks.speed.timing import Row, measure_seconds
from rscg_agents import make_agent
from rscg_agents.registry import AGENTS


def measure_round(name, copies, horizon=100, env_id="rscg_env:RSCG-v0", repeats=2, **options):
    """Seconds per round and run, over whole episodes."""

    def play_episodes(round_count):
        env = gym.make_vec(env_id, copies, horizon=round_count, **options)
        agent, observations = make_agent(name, env, 0), env.reset(seed=1)[0]
        for _ in range(round_count):
            observations = env.step(agent.predict(observations)[0])[0]

    play_episodes(2)
    return measure_seconds(partial(play_episodes, horizon), repeats, warm_up=False) / (horizon * copies)


def measure():
    for name in AGENTS["rscg"]:
        if name not in ("random", "gp-ucb"):  # `random` trains the same network as `greedy`
            yield Row(f"{name} round, one env", measure_round(name, 1, n_players=7))
            seconds = measure_round(name, 100, repeats=1 if name == "ppo" else 2, n_players=7)
            yield Row(f"{name} round, batch of 100", seconds)
    yield Row("gp-ucb round on RSCGRouting-v0", measure_round("gp-ucb", 5, env_id="rscg_env:RSCGRouting-v0"))
    for name in "greedy", "bayes":
        yield Row(
            f"{name} round, batch of 50, horizon 1,000", measure_round(name, 50, 1000, repeats=1, n_players=7)
        )
    for name in "greedy", "bayes", "ppo":
        yield Row(f"{name} round, 10 players, batch of 10", measure_round(name, 10, repeats=1, n_players=10))
    yield Row("bayes round, 20 players", measure_round("bayes", 1, 5, n_players=20))
    for name in "top-up", "ppo":
        for copies in 1, 100:
            seconds = measure_round(name, copies, env_id="rscg_env:MarkovShapley-v0")
            yield Row(f"{name} on MarkovShapley-v0, batch of {copies}", seconds)
