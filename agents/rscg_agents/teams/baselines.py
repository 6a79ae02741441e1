"""Stateless baselines for Teams-v0."""

import numpy as np

from rscg_agents.base import Agent
from rscg_env import checks
from rscg_env.arrays import Ints, Observations
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.teams.observation import compute_pair_gains, get_observation_views
from rscg_env.envs.teams.repair import sample_random_teams
from rscg_env.games.pairs import build_pair_matrix
from rscg_env.solvers.teams.search import TeamSearch

_BONUS = 0.6  # tuned on `synergy` and `factions`, with 24 players in teams of 4


class TeamsAgent(Agent):
    """An agent whose actions are feasible labels, found by `self.search`."""

    def __init__(self, env: AnyEnv, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self.search: TeamSearch = get_setting(env, "search")


class Random(TeamsAgent):
    """Uniformly random labels, repaired as the env does."""

    def act(self, observations: Observations) -> Ints:
        return np.array([sample_random_teams(self.search, self.rng) for _ in observations])


class PairUcb(TeamsAgent):
    """The teams of highest Σ over pairs of (gain in mean payoff + bonus · √(ln rounds / pair count))."""

    def __init__(self, env: AnyEnv, seed: int | None = None, bonus_scale: float = 1.0) -> None:
        super().__init__(env, seed)
        self.bonus_scale = checks.validate_real("bonus_scale", bonus_scale, 0)

    def act(self, observations: Observations) -> Ints:
        statistics, n_players = get_observation_views(observations), self.search.n_players
        bonuses = np.sqrt(np.log1p(statistics.counts[:, :1]) / (statistics.pair_counts + 0.1))
        scores = build_pair_matrix(
            compute_pair_gains(statistics) + self.bonus_scale * _BONUS * bonuses, n_players
        )
        skills = np.zeros(n_players)
        return np.array([self.search.find_best_labels(skills, matrix, self.rng, 2) for matrix in scores])


class Greedy(PairUcb):
    """The teams whose pairs have the highest mean payoffs. An unobserved pair counts as average."""

    def __init__(self, env: AnyEnv, seed: int | None = None) -> None:
        super().__init__(env, seed, bonus_scale=0)
