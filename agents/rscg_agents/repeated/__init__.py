"""Agents for RSCG-v0."""
