"""Optimal teams for games that are too large for a table of coalitions."""
