"""A continuous action for `Teams-v0`: a score for each pair."""

import math

import numpy as np
from gymnasium import spaces

from rscg_env import checks
from rscg_env.arrays import Floats, Ints
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.games.pairs import build_pair_matrix
from rscg_env.solvers.teams.search import TeamSearch
from rscg_env.wrappers.base import Wrapper
from rscg_env.wrappers.transform import Transform

_SEARCH_EFFORT = 0.5


class _ScoresToLabels(Transform):
    kind = "action"

    def __init__(self, env: AnyEnv) -> None:
        self._search: TeamSearch = get_setting(env, "search")
        n_players = self._search.n_players
        self.env_space = spaces.MultiDiscrete([self._search.max_teams] * n_players)
        self.agent_space = spaces.Box(-1.0, 1.0, (math.comb(n_players, 2),), np.float32)

    def __call__(self, scores: Floats) -> Ints:
        n_players = self._search.n_players
        pair_count = math.comb(n_players, 2)
        if scores.shape[1:] != (pair_count,):
            raise ValueError(
                f"an action must be {pair_count} scores, one for each pair, got shape {scores.shape[1:]}"
            )
        synergies = build_pair_matrix(checks.validate_finite_array("the scores", scores), n_players)
        skills = np.zeros(n_players)
        return np.array(
            [
                self._search.find_best_labels(skills, matrix, np.random.default_rng(0), _SEARCH_EFFORT)
                for matrix in synergies
            ]
        )


class PairScores(Wrapper):
    """Takes a score for each pair of `Teams-v0`, and plays feasible teams whose pairs have a high total.

    The action is a `Box` from −1 to 1, with the pairs in the order (0, 1), (0, 2), ... (1, 2), ..., as in
    `numpy.triu_indices(n, 1)`. Scores outside the bounds are not clipped. The teams come from a short local
    search with a fixed seed, so equal scores give equal teams. It wraps a single, vector or
    Stable-Baselines3 env.
    """

    transforms = {"teams": _ScoresToLabels}  # noqa: RUF012
