"""Selects the model that suits a log, and fits it."""

from typing import NamedTuple

import numpy as np

from rscg_agents.advice.beliefs import Belief, PairBelief, TableBelief, evaluate_teams
from rscg_agents.advice.matches import compute_row_weights, is_match_log
from rscg_agents.advice.ratings import Estimate, Ratings, fit_ratings, fit_score_ratings
from rscg_agents.advice.round_config import RoundConfig
from rscg_agents.advice.whole_teams import sample_tables
from rscg_agents.models.teams.regression import GameSamples, sample_games
from rscg_env.arrays import Floats, Ints
from rscg_env.games.coalitions import build_additive_table, decode_membership
from rscg_env.io.log import Log
from rscg_env.limits import MAX_TEAM_PLAYERS

_MAX_TABLE_PLAYERS = 12  # more players have too many teams to tabulate in every sample
_TABLE_SAMPLES, _PAIR_SAMPLES = 1000, 400


class FittedModel(NamedTuple):
    games: GameSamples  # among the players present
    belief: Belief  # among the players present
    skills: Estimate  # [roster]
    synergies: Estimate  # [synergy_players, synergy_players]
    synergy_players: Ints  # the roster, or those present and newcomers if it exceeds `MAX_TEAM_PLAYERS`
    ratings: Ratings | None  # only for a log of matches


def fit_model(
    log: Log, config: RoundConfig, half_life: float | None, seed: int | None, rng: np.random.Generator
) -> FittedModel:
    """Ratings for a log of matches or a large roster; otherwise a regression on the teams' scores."""
    weights = compute_row_weights(log, half_life)
    if is_match_log(log):
        return _sample_from_ratings(fit_ratings(log, half_life=half_life, seed=seed), config, rng)
    if len(config.names) > MAX_TEAM_PLAYERS:
        return _sample_from_ratings(fit_score_ratings(log, weights, rng), config, rng)._replace(ratings=None)
    return _fit_scores(log, weights, config, rng)


def _fit_scores(log: Log, weights: Floats, config: RoundConfig, rng: np.random.Generator) -> FittedModel:
    roster_size, is_used = len(config.names), weights > 0
    members = np.pad(log.members[is_used], [(0, 0), (0, roster_size - len(log.names))])
    rows = members, log.scores[is_used], weights[is_used]
    belief: Belief
    if roster_size <= _MAX_TABLE_PLAYERS:
        games, tables = sample_tables(*rows, _TABLE_SAMPLES, rng)
        belief = TableBelief(tables[:, build_additive_table(1 << config.present)], config.search, rng)
    else:
        games = sample_games(*rows, draws=_PAIR_SAMPLES, rng=rng, by_size=True)
        belief = PairBelief(_select_players(games, config.present), config.search, rng)
    skills, synergies = _separate_contributions(games, float(np.average(log.team_sizes, weights=weights)))
    return FittedModel(
        _select_players(games, config.present), belief, skills, synergies, np.arange(roster_size), None
    )


def _sample_from_ratings(ratings: Ratings, config: RoundConfig, rng: np.random.Generator) -> FittedModel:
    roster_size, present = len(config.names), config.present
    players = np.arange(roster_size)
    if roster_size > MAX_TEAM_PLAYERS:
        players = np.union1d(present, players[len(ratings.names) :])
    all_games = ratings.sample_games(players, rng)
    games = _select_players(all_games, np.searchsorted(players, present))
    belief: Belief
    if len(present) <= _MAX_TABLE_PLAYERS:
        belief = TableBelief(evaluate_teams(games, decode_membership(len(present))), config.search, rng)
    else:
        belief = PairBelief(games, config.search, rng)
    newcomers = Estimate.from_samples(all_games.skills[:, players >= len(ratings.names)])
    skills = Estimate(*map(np.concatenate, zip(ratings.skills, newcomers, strict=True)))
    return FittedModel(games, belief, skills, Estimate.from_samples(all_games.synergies), players, ratings)


def _select_players(games: GameSamples, players: Ints) -> GameSamples:
    if len(players) == games.skills.shape[1]:
        return games
    synergies = games.synergies[:, players[:, None], players]
    return GameSamples(
        games.skills[:, players], synergies, games.size_terms[:, : len(players) + 1], games.noise
    )


def _separate_contributions(games: GameSamples, team_size: float) -> tuple[Estimate, Estimate]:
    """Identifiable skills and synergies: among teams of one size, a synergy with everyone counts as skill."""
    n = games.skills.shape[1]
    synergies = games.synergies - games.synergies.sum(axis=(1, 2), keepdims=True) / max(n * (n - 1), 1)
    synergies *= 1 - np.eye(n)
    shares = synergies.sum(axis=2) / max(n - 2, 1)
    skills = games.skills - games.skills.mean(axis=1, keepdims=True) + (team_size - 1) * shares
    synergies -= (shares[:, :, None] + shares[:, None]) * (1 - np.eye(n))
    return Estimate.from_samples(skills), Estimate.from_samples(synergies)
