"""Agents for MarkovShapley-v0."""
