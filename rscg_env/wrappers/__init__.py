"""Wrappers that adapt the observations and actions to general-purpose RL algorithms."""
