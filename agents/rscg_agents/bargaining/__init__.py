"""Agents for Bargaining-v0."""
