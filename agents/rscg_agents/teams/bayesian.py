"""Agents for Teams-v0 that play from a posterior over skills and pairs. They see only observations.

The observation shows only the last round's teams, so these agents store the episode's history.
"""

from abc import abstractmethod

import numpy as np

from rscg_agents.models.teams.belief import Belief, Posterior
from rscg_agents.models.teams.design import get_effect_indices
from rscg_agents.teams.baselines import TeamsAgent
from rscg_agents.teams.optimistic import find_optimistic_teams
from rscg_env import checks
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.teams.observation import TeamStatistics, get_observation_views
from rscg_env.games.pairs import build_pair_matrix

# Tuned on `synergy` and `factions`, with 24 players in teams of 4 and 40 in teams of 5.
_BONUS, _BONUS_DECAY = 0.38, 0.4  # `bayes` adds _BONUS · ln horizon · time_left**_BONUS_DECAY stds
_THOMPSON_SCALE = 0.5
# The optimistic search of `bayes`:
_START_BONUS_SCALE = 0.6  # it starts from the teams that `thompson` would play with this `bonus_scale`
_INITIAL_TEMPERATURE = 0.45  # in stds of the pairs' posterior means
_STEPS = 8  # for each squared player


def compute_thompson_scale(time_left: float) -> float:
    """Return the factor by which `thompson` shrinks a sample towards the posterior mean, at `time_left`."""
    return float(_THOMPSON_SCALE * time_left**0.5)


class _Episode:
    """The agent's history of one copy of the env."""

    def __init__(self, n_players: int, rng: np.random.Generator) -> None:
        self.belief, self.round_count, self.pair_counts = Belief(n_players, rng), 0.0, np.zeros(1)

    def is_continued_by(self, statistics: TeamStatistics) -> bool:
        return bool(
            statistics.counts[0] >= self.round_count and (statistics.pair_counts >= self.pair_counts).all()
        )

    def record_round(self, statistics: TeamStatistics) -> None:
        if statistics.counts[0] > self.round_count:
            self.belief.observe_round(statistics.teams, statistics.payoffs)
            self.round_count, self.pair_counts = statistics.counts[0], statistics.pair_counts.copy()


class PosteriorAgent(TeamsAgent):
    """Row i of every batch must be the same copy of the env. A decrease in its counts marks a new episode."""

    def __init__(self, env: AnyEnv, seed: int | None = None, bonus_scale: float = 1.0) -> None:
        super().__init__(env, seed)
        self.bonus_scale = checks.validate_real("bonus_scale", bonus_scale, 0)
        self.horizon: int = get_setting(env, "horizon")
        self._episodes: dict[int, _Episode] = {}

    @abstractmethod
    def select_labels(self, posterior: Posterior, time_left: float) -> Ints:
        """Return feasible labels [n]. `time_left` is the fraction of the horizon that follows this round."""

    def act(self, observations: Observations) -> Ints:
        return np.array(
            [
                self._select_row_action(row, get_observation_views(observation))
                for row, observation in enumerate(observations)
            ]
        )

    def _select_row_action(self, row: int, statistics: TeamStatistics) -> Ints:
        n_players = self.search.n_players
        if row not in self._episodes or not self._episodes[row].is_continued_by(statistics):
            self._episodes[row] = _Episode(n_players, self.rng)
        episode = self._episodes[row]
        episode.record_round(statistics)
        if (posterior := episode.belief.get_posterior()) is None:
            return self.search.find_best_labels(
                np.zeros(n_players), np.zeros((n_players, n_players)), self.rng, 0.1
            )
        return self.select_labels(posterior, max(float(statistics.time_left[0]) - 1 / self.horizon, 0))

    def _optimize_sample(self, posterior: Posterior, scale: float, effort: float) -> Ints:
        """Optimize a posterior sample whose deviation from the mean is multiplied by `scale`."""
        n_players = self.search.n_players
        weights = scale * self.rng.standard_normal(posterior.effect_deviations.shape[1], np.float32)
        effects: Floats = posterior.effects + posterior.effect_deviations @ weights
        size_effects = posterior.size_effects + posterior.size_deviations @ weights
        synergies = build_pair_matrix(effects[n_players:], n_players)
        return self.search.find_best_labels(
            effects[:n_players], synergies, self.rng, effort, size_terms=size_effects
        )


class Thompson(PosteriorAgent):
    """The best teams of one game sampled from the posterior, and shrunk towards its mean as time runs out."""

    def select_labels(self, posterior: Posterior, time_left: float) -> Ints:
        return self._optimize_sample(
            posterior, self.bonus_scale * compute_thompson_scale(time_left), effort=2
        )


class Bayes(PosteriorAgent):
    """The teams of highest Σ (posterior mean + bonus · std), with a bonus that decays over the episode."""

    def select_labels(self, posterior: Posterior, time_left: float) -> Ints:
        search, n_players = self.search, self.search.n_players
        start = self._optimize_sample(
            posterior, self.bonus_scale * _START_BONUS_SCALE * compute_thompson_scale(time_left), effort=0.4
        )
        if n_players == 1:
            return start
        return find_optimistic_teams(
            search.constraints,
            get_effect_indices(n_players),
            posterior,
            start,
            search.max_teams,
            self.bonus_scale * _BONUS * np.log(self.horizon) * time_left**_BONUS_DECAY,
            _INITIAL_TEMPERATURE * float(posterior.effects[n_players:].std()),
            _STEPS * max(n_players, 32) ** 2,
            self.rng,
        )
