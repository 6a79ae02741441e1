"""The transform of `ScaledObservation` for Teams-v0: scale-free statistics of pairs."""

import numpy as np
from gymnasium import spaces

from rscg_env.arrays import Observations
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.teams.observation import compute_pair_gains, get_observation_views, make_observation_space
from rscg_env.wrappers.transform import Transform

_BOUND = 5.0


class ScaledPairs(Transform):
    """Each pair's gain, shrunk towards 0 at low counts; then each pair's novelty; then the time left."""

    kind = "observation"

    def __init__(self, env: AnyEnv) -> None:
        n_players = get_setting(env, "n_players")
        self.env_space = make_observation_space(n_players)
        self.agent_space = spaces.Box(-_BOUND, _BOUND, (n_players * (n_players - 1) + 1,), np.float32)

    def __call__(self, observations: Observations) -> Observations:
        statistics = get_observation_views(observations)
        counts = statistics.pair_counts
        gains = np.clip(2 * compute_pair_gains(statistics) * counts / (counts + 4), -_BOUND, _BOUND)
        # Centred: from an input that is equal for all pairs, an MLP learns a constant action.
        novelty = 1 / np.sqrt(counts + 1)
        novelty -= novelty.sum(axis=1, keepdims=True) / max(novelty.shape[1], 1)
        return np.concatenate([gains, novelty, 2 * statistics.time_left - 1], axis=1, dtype=np.float32)
