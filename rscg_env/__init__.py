"""Environments where agents learn whom to work with, and how to share the gain."""

from rscg_env.registration import register_envs
lazy from rscg_env.envs.bargaining.observation import split_bargaining_observation
lazy from rscg_env.envs.bargaining.parallel import ParallelBargainingEnv
lazy from rscg_env.envs.markov.observation import split_budget_observation
lazy from rscg_env.envs.repeated.env import RepeatedGameEnv, RepeatedGameVectorEnv
lazy from rscg_env.envs.repeated.observation import join_observation, split_features, split_observation
lazy from rscg_env.envs.teams.observation import split_teams_observation
lazy from rscg_env.estimators.budget import allocate_queries, queries_needed
lazy from rscg_env.estimators.intervals import banzhaf_intervals, shapley_intervals
lazy from rscg_env.estimators.surrogate import estimate_shapley
lazy from rscg_env.games.channel import MultipleAccessGame
lazy from rscg_env.games.distributions import random_game
lazy from rscg_env.games.families import random_markov_game
lazy from rscg_env.games.function import FunctionGame
lazy from rscg_env.games.markov import MarkovGame
lazy from rscg_env.games.orders import from_binary_order, from_size_order, to_binary_order, to_size_order
lazy from rscg_env.games.pairs import PairGame
lazy from rscg_env.games.rules import Rules
lazy from rscg_env.games.scenario import ScenarioGame
lazy from rscg_env.games.structures import Structures, count_structures, structure_from_index, structure_index
lazy from rscg_env.games.table import StochasticGame, TableGame
lazy from rscg_env.games.voting import VotingGame
lazy from rscg_env.io import load_game, save_game
lazy from rscg_env.io.game_reader import read_game
lazy from rscg_env.io.log import load_history, read_log
lazy from rscg_env.solvers.core import least_core, nucleolus
lazy from rscg_env.solvers.optimal import optimal_structure
lazy from rscg_env.solvers.owen import owen
lazy from rscg_env.solvers.payoffs import check_payoffs
lazy from rscg_env.solvers.shapley import banzhaf, shapley, state_payments
lazy from rscg_env.solvers.stable import stable_structures
lazy from rscg_env.solvers.teams.best import best_teams
lazy from rscg_env.wrappers.coalition_scores import CoalitionScores
lazy from rscg_env.wrappers.group_labels import GroupLabels
lazy from rscg_env.wrappers.pair_scores import PairScores
lazy from rscg_env.wrappers.scaled import ScaledObservation

__all__ = [
    "CoalitionScores",
    "FunctionGame",
    "GroupLabels",
    "MarkovGame",
    "MultipleAccessGame",
    "PairGame",
    "PairScores",
    "ParallelBargainingEnv",
    "RepeatedGameEnv",
    "RepeatedGameVectorEnv",
    "Rules",
    "ScaledObservation",
    "ScenarioGame",
    "StochasticGame",
    "Structures",
    "TableGame",
    "VotingGame",
    "allocate_queries",
    "banzhaf",
    "banzhaf_intervals",
    "best_teams",
    "check_payoffs",
    "count_structures",
    "estimate_shapley",
    "from_binary_order",
    "from_size_order",
    "join_observation",
    "least_core",
    "load_game",
    "load_history",
    "nucleolus",
    "optimal_structure",
    "owen",
    "queries_needed",
    "random_game",
    "random_markov_game",
    "read_game",
    "read_log",
    "save_game",
    "shapley",
    "shapley_intervals",
    "split_bargaining_observation",
    "split_budget_observation",
    "split_features",
    "split_observation",
    "split_teams_observation",
    "stable_structures",
    "state_payments",
    "structure_from_index",
    "structure_index",
    "to_binary_order",
    "to_size_order",
]

register_envs()
