"""RSCG-v0, the repeated stochastic coalitional game."""
