"""Stepping through `gym.make`, the vector envs and Stable-Baselines3, resets included."""

import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.speed.timing import Row, measure_seconds
from rscg_agents import make_sb3_env
from rscg_env.registration import ENV_IDS

RSCG, MARKOV = ENV_IDS["rscg"], ENV_IDS["markov-shapley"]


def measure_single_step(env_id, step_count=30_000, **options):
    env = gym.make(env_id, **options)
    env.reset(seed=0)
    actions = list(np.random.default_rng(0).integers(env.action_space.n, size=step_count))

    def run_steps():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return measure_seconds(run_steps) / step_count


def measure_batch_step(env, action_count, step_count=202):
    env.reset()
    actions = np.random.default_rng(0).integers(action_count, size=(step_count, env.num_envs))

    def run_steps():
        for action in actions:
            env.step(action)

    return measure_seconds(run_steps, repeats=3) / step_count


def measure_vector_step(env_id, copies, mode=None, **options):
    env = gym.make_vec(env_id, copies, mode, **options)
    return measure_batch_step(env, env.single_action_space.n)


def measure_reset(env_id, **options):
    env = gym.make(env_id, **options)
    env.reset(seed=0)
    return measure_seconds(env.reset)


def measure():
    yield Row("CartPole-v1 step, for scale", measure_single_step("CartPole-v1"))
    for job, options in {
        "7 players": {"n_players": 7},
        "8 players in pairs": {"n_players": 8, "rules": {"sizes": 2}},
        "12 players": {"n_players": 12},
    }.items():
        yield Row(f"RSCG-v0 step, {job}", measure_single_step(RSCG, **options))
    yield Row("RSCG-v0 step, 16 players", measure_single_step(RSCG, 2_000, n_players=16))
    for env_id in "RSCGMicrogrid-v0", "RSCGRouting-v0", "RSCGFederated-v0":
        yield Row(f"{env_id} reset", measure_reset(env_id))
        yield Row(f"{env_id} reset, 12 players", measure_reset(env_id, n_players=12))
        yield Row(f"{env_id} step", measure_single_step(env_id, 2_000))
    yield Row("RSCGRouting-v0 vector step, 128 copies", measure_vector_step("RSCGRouting-v0", 128))
    for n_states, step_count in (4, 5_000), (40, 5_000), (400, 100):
        yield Row(
            f"MarkovShapley-v0 step, {n_states} states",
            measure_single_step(MARKOV, step_count, n_states=n_states),
        )
    yield Row("MarkovShapleyHard-v0 step", measure_single_step("MarkovShapleyHard-v0", 1_000))
    yield Row("CartPole-v1 vector step, 1,024 copies, for scale", measure_vector_step("CartPole-v1", 1024))
    yield Row("RSCG-v0 vector step, 1,024 copies", measure_vector_step(RSCG, 1024))
    for name, env_id in ("RSCG-v0", RSCG), ("MarkovShapley-v0", MARKOV):
        for copies in 8, 128:
            native, sync = measure_vector_step(env_id, copies), measure_vector_step(env_id, copies, "sync")
            yield Row(f"{name} vector step, {copies} copies", native, "SyncVectorEnv", sync)
        adapter, dummy = make_sb3_env(env_id, 64, 0), make_vec_env(env_id, 64, 0)
        adapter, dummy = (measure_batch_step(env, env.action_space.n) for env in (adapter, dummy))
        yield Row(f"{name} SB3 step, 64 copies", adapter, "make_vec_env", dummy)
