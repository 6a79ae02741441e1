"""Agents for rscg-env. torch loads only for the agents that need it."""

lazy from rscg_agents.advice.ratings import Ratings, fit_ratings
lazy from rscg_agents.bargaining.policy import BargainingPolicy
lazy from rscg_agents.base import Agent, Predictor
lazy from rscg_agents.markov.policy import BudgetPolicy
lazy from rscg_agents.registry import make_agent
lazy from rscg_agents.repeated.bonus_reward import BonusReward
lazy from rscg_agents.repeated.neural import NeuralEstimator
lazy from rscg_agents.repeated.policy import CoalitionPolicy
lazy from rscg_agents.sb3.distribution import StructureDistribution
lazy from rscg_agents.sb3.shared_score import SharedScorePolicy
lazy from rscg_agents.sb3.storage import load_policy, save_policy
lazy from rscg_agents.sb3.vec_env import make_sb3_env

__all__ = [
    "Agent",
    "BargainingPolicy",
    "BonusReward",
    "BudgetPolicy",
    "CoalitionPolicy",
    "NeuralEstimator",
    "Predictor",
    "Ratings",
    "SharedScorePolicy",
    "StructureDistribution",
    "fit_ratings",
    "load_policy",
    "make_agent",
    "make_sb3_env",
    "save_policy",
]
