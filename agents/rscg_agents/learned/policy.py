"""Resolves the class path that is pickled in stored Stable-Baselines3 `.zip` files."""

from rscg_agents.repeated.policy import CoalitionPolicy

__all__ = ["CoalitionPolicy"]
