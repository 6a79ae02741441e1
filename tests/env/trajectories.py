"""Seeded trajectories of the released envs. `python trajectories.py FILE` records them."""

import sys

import gymnasium as gym
import numpy as np

import rscg_env as rs

RSCG, MARKOV = "rscg_env:RSCG-v0", "rscg_env:MarkovShapley-v0"
MEANS = [0, 1, 2, 5, 3, 4, 4, 6]
RELEASED_DISTRIBUTIONS = ["normal", "uniform", "ndcs", "exponential", "beta", "gamma", "synergy"]
POISSON_GAME = rs.StochasticGame(MEANS, [0] * 8, sampler=lambda rng, coalition: rng.poisson(MEANS[coalition]))
MARKOV_GAME = rs.MarkovGame(
    [MEANS, rs.VotingGame([2, 1, 1], 3)], [[0.6, 0.4], [0.3, 0.7]], discount=0.5, start=1
)
SHORT_EPISODE = {"horizon": 8, "queries": 110, "n_players": 5, "n_states": 3}

# Each case's id, options and number of steps.
CASES = {
    "rscg-default": (RSCG, {}, 12),
    "rscg-mixed": (RSCG, {"n_players": 3, "horizon": 2, "game": RELEASED_DISTRIBUTIONS}, 40),
    "rscg-long": (RSCG, {"n_players": 2, "horizon": 131}, 140),
    "rscg-table": (RSCG, {"game": MEANS, "horizon": 4}, 10),
    "rscg-sampler": (RSCG, {"game": POISSON_GAME, "horizon": 6}, 15),
    "markov-default": (MARKOV, {}, 70),
    "markov-dci2": (MARKOV, SHORT_EPISODE | {"interval": "dci2", "discount": 0.8, "player": 2}, 20),
    "markov-kl": (
        MARKOV,
        SHORT_EPISODE | {"interval": "kl", "game": "multiple-access", "confidence": 0.9},
        20,
    ),
    "markov-anytime": (MARKOV, SHORT_EPISODE | {"interval": "anytime"}, 20),
    "markov-fixed": (MARKOV, {"game": MARKOV_GAME, "horizon": 6, "queries": 300, "max_queries": 60}, 15),
}
FORMS = ["single", "NextStep", "SameStep"]
_INFO_KEYS = {
    RSCG: ["regret", "cumulative_regret", "coalition_values"],
    MARKOV: ["lower", "upper", "estimate"],
}


def record_trajectory(case, form):
    """Every observation, reward and termination, with the final infos, as one flat array."""
    env_id, options, steps = CASES[case]
    single = form == "single"
    env = gym.make(env_id, **options) if single else gym.make_vec(env_id, 2, autoreset_mode=form, **options)
    env.action_space.seed(0)
    rows = [env.reset(seed=7)[0]]
    for _ in range(steps):
        observation, reward, terminated, _, info = env.step(env.action_space.sample())
        rows += [observation, reward, terminated]
        if np.any(terminated):
            rows += [np.asarray(info.get("final_info", info)[key])[terminated] for key in _INFO_KEYS[env_id]]
            rows += [env.reset()[0]] if single else list(info.get("final_obs", np.zeros(2))[terminated])
    return np.concatenate([np.ravel(row) for row in rows], dtype=np.float32)


if __name__ == "__main__":
    np.savez_compressed(sys.argv[1], **{f"{c}/{f}": record_trajectory(c, f) for c in CASES for f in FORMS})
