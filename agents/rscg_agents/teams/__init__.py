"""Agents for Teams-v0."""
