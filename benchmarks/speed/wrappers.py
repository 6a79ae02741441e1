"""A step with a random action under each wrapper, resets included: on one env, a vector env and SB3's."""

import gymnasium as gym

from benchmarks.speed.timing import Row, measure_seconds
from rscg_agents import make_sb3_env
from rscg_agents.wrapped import apply_wrappers
from rscg_env.envs.access import get_single_space

_STEPS = 100  # one episode
_CASES = [
    ("RSCG-v0", ["ScaledObservation", "CoalitionScores", "GroupLabels"], {"n_players": 7}, 64),
    ("RSCG-v0", ["ScaledObservation", "CoalitionScores", "GroupLabels"], {"n_players": 12}, 64),
    ("Teams-v0", ["ScaledObservation", "PairScores"], {"n_players": 24}, 8),
]


def measure_step(env, copies=None):
    space = get_single_space(env, "action")
    space.seed(0)
    batched_space = space if copies is None else gym.vector.utils.batch_space(space, copies)
    actions = [batched_space.sample() for _ in range(_STEPS - 1)]

    def run_episode():
        env.reset()
        for action in actions:
            env.step(action)

    return measure_seconds(run_episode, 2) / len(actions) / (copies or 1)


def measure():
    for name, wrappers, options, copies in _CASES:
        env_id = f"rscg_env:{name}"
        for wrapper in wrappers:
            job = f"{name}, {options['n_players']} players, {wrapper}"
            yield Row(f"{job}: one env", measure_step(apply_wrappers(gym.make(env_id, **options), [wrapper])))
            for kind, make in ("vector", gym.make_vec), ("SB3", make_sb3_env):
                env = apply_wrappers(make(env_id, copies, **options), [wrapper])
                yield Row(f"{job}: {kind}, a copy of {copies}", measure_step(env, copies))
