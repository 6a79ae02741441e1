"""The advice: teams to try, the best teams, how certain they are, and what each player and pair adds."""

import math
from itertools import compress
from typing import NamedTuple

import gymnasium
import numpy as np
from scipy.special import ndtr

from rscg_agents.advice.balance import find_balanced_labels, pair_teams
from rscg_agents.advice.beliefs import convert_blocks_to_labels
from rscg_agents.advice.fitting import FittedModel, fit_model
from rscg_agents.advice.matches import compute_row_weights
from rscg_agents.advice.ratings import Estimate
from rscg_agents.advice.round_config import RoundConfig, configure_round
from rscg_agents.registry import PAPER_STRATEGIES, make_agent
from rscg_env import checks
from rscg_env.arrays import Bools, Ints
from rscg_env.envs.repeated.observation import join_observation
from rscg_env.io.log import Log
from rscg_env.limits import MAX_HORIZON, MAX_STRUCTURE_PLAYERS
from rscg_env.registration import ENV_IDS
from rscg_env.seeding import Stream, make_generator
from rscg_env.threads import limit_to_one_thread

_OBJECTIVES = ("total", "balance")
_POSTERIOR_AGENTS = ("bayes", "thompson")  # these use the advice's posterior, not an observation of RSCG-v0
_STEPS_PER_ROUND, _MAX_STEPS = 5, 1000  # of a neural estimator's training


class Grouping(NamedTuple):
    teams: Bools  # [teams, roster]
    values: Estimate  # each team's mean score, [teams]
    total: Estimate


class Match(NamedTuple):
    """Two indices into the teams of `Advice.next`."""

    first: int
    second: int
    win_probability: float  # of the first team, given that they do not draw


class Advice(NamedTuple):
    next: Grouping  # what the agent would play
    best: Grouping  # the optimum of the objective under the posterior mean
    matches: list[Match]  # empty for an odd number of teams, or for the total of a log without opponents
    chance_best: float | None  # the probability that `best` has the highest total; None for "balance"
    shortfall: float | None  # the expected gap between the highest total and that of `best`
    sample_count: int  # the posterior samples behind these figures
    skills: Estimate  # [roster]: what each adds to a team of the log's usual size, over an average player
    synergies: Estimate  # [synergy_players, synergy_players]: what two add together, beyond their skills
    synergy_players: Ints  # indices into the roster
    noise: float  # the std of one score around its team's mean
    in_log_odds: bool  # whether the values are log-odds of winning instead of scores


def advise(
    log: Log,
    config: RoundConfig | None = None,
    rounds_left: int = 1,
    *,
    objective: str = "total",
    agent: str = "bayes",
    half_life: float | None = None,
    seed: int | None = 0,
) -> Advice:
    """Advice for the next of `rounds_left` rounds.

    Args:
        config: who plays, under which rules; by default from `configure_round`.
        objective: "total" maximises the sum of the teams' scores, and "balance" makes the matches even.
        agent: chooses `next` for the objective "total". Any name that `make_agent` takes for `RSCG-v0`.
        half_life: a row that is this many days older than the latest counts half.
    """
    rounds_left = checks.validate_integer("the number of rounds left", rounds_left, 1, MAX_HORIZON)
    is_balanced = checks.validate_choice("objective", objective, _OBJECTIVES) == "balance"
    config = configure_round(log, as_matches=is_balanced) if config is None else config
    if is_balanced and config.search.max_teams % 2:
        raise ValueError(
            f"the objective balance needs an even number of teams, got {config.search.max_teams}"
        )
    if is_balanced and agent != "bayes":
        raise ValueError(f"the objective balance does not use an agent, got {agent=}")
    # An agent may reject the log, so it goes before the fit.
    next_labels = (
        None if agent in _POSTERIOR_AGENTS else _query_agent(agent, log, config, rounds_left, half_life, seed)
    )

    rng, chance_best, shortfall = make_generator(seed, Stream.AGENT), None, None
    with limit_to_one_thread():
        model = fit_model(log, config, half_life, seed, rng)
        if is_balanced:
            skills, synergies, size_terms, _ = (samples.mean(axis=0) for samples in model.games)
            next_labels = best_labels = find_balanced_labels(
                config.search, skills, synergies, size_terms, rng
            )
        else:
            best_labels = model.belief.find_best_labels()
            chance_best, shortfalls = model.belief.evaluate_labels(best_labels)
            shortfall = float(shortfalls.mean())
    if agent == "thompson":
        next_labels = model.belief.sample_best_labels()
    elif next_labels is None:
        horizon = rounds_left + float(compute_row_weights(log, half_life) @ log.team_sizes) / len(log.names)
        next_labels = model.belief.find_optimistic_labels(horizon, rounds_left / horizon, best_labels)

    next_grouping = _evaluate_grouping(model, config, next_labels)
    has_matches = (is_balanced or model.ratings is not None) and len(next_grouping.teams) % 2 == 0
    return Advice(
        next_grouping,
        _evaluate_grouping(model, config, best_labels),
        _schedule_matches(model, config, next_grouping) if has_matches else [],
        chance_best,
        shortfall,
        len(model.games.noise),
        model.skills,
        model.synergies,
        model.synergy_players,
        float(model.games.noise.mean()),
        model.ratings is not None and model.ratings.in_log_odds,
    )


def _evaluate_grouping(model: FittedModel, config: RoundConfig, labels: Ints) -> Grouping:
    teams = config.decode_teams(labels)
    values = model.belief.compute_values(teams[:, config.present])
    return Grouping(teams, Estimate.from_samples(values), Estimate.from_samples(values.sum(axis=1)))


def _schedule_matches(model: FittedModel, config: RoundConfig, grouping: Grouping) -> list[Match]:
    """Pair each team with one of similar strength."""
    matches = []
    for pair in pair_teams(grouping.values.mean):
        if model.ratings is None:
            margins = model.belief.compute_values(grouping.teams[pair][:, config.present]) @ [1, -1]
            probability = float(ndtr(margins / (np.sqrt(2) * model.games.noise)).mean())
        else:
            first, second = (list(compress(config.names, team)) for team in grouping.teams[pair])
            probability = model.ratings.predict_win_probability(first, second, newcomers=config.names)
        matches.append(Match(int(pair[0]), int(pair[1]), probability))
    return matches


def _query_agent(
    agent: str, log: Log, config: RoundConfig, rounds_left: int, half_life: float | None, seed: int | None
) -> Ints:
    """The labels that an agent of `RSCG-v0` plays, after it observes the rows that have no absent member."""
    n_players = len(config.present)
    limitations = {
        f"takes at most {MAX_STRUCTURE_PLAYERS} people": n_players > MAX_STRUCTURE_PLAYERS,
        "cannot let anyone sit out": config.search.n_teams is not None,
        "cannot weigh rows by their age": half_life is not None,
    }
    for limitation, applies in limitations.items():
        if applies:
            raise ValueError(f"the agent {agent} {limitation}: use {' or '.join(_POSTERIOR_AGENTS)}")
    logged = config.present[config.present < len(log.names)]
    teams = np.pad(log.membership[:, logged].toarray(), [(0, 0), (0, n_players - len(logged))])
    is_complete = teams.sum(axis=1) == log.team_sizes
    names = tuple(config.names[player] for player in config.present)
    history = Log(names, teams[is_complete], log.scores[is_complete]).compute_history()
    rounds_played = teams[is_complete].sum() / n_players
    options = {}
    if agent in PAPER_STRATEGIES:  # their network needs the training steps of the rounds played
        options["steps"] = min(_STEPS_PER_ROUND * max(math.ceil(rounds_played), 1), _MAX_STEPS)
    # The env only tells the agent the players, the rules and the horizon. Its game is never played.
    env = gymnasium.make(
        ENV_IDS["rscg"],
        game=history.means,
        rules=config.search.rules,
        horizon=min(rounds_left + math.ceil(rounds_played), MAX_HORIZON),
    )
    observation = join_observation(*history[1:], rounds_left / (rounds_left + rounds_played))
    action = make_agent(agent, env, seed, **options).predict(observation)[0]
    return convert_blocks_to_labels(env.get_wrapper_attr("structures").structure(action), n_players)
