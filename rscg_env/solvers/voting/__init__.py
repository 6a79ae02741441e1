"""Exact power indices of voting games, by the fastest of four methods."""
