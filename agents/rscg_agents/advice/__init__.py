"""Ratings, and which teams to form next, from a log of results. See `docs/advice.md`."""

lazy from rscg_agents.advice.ratings import Estimate, Ratings, fit_ratings
lazy from rscg_agents.advice.recommend import Advice, advise
lazy from rscg_agents.advice.round_config import RoundConfig, configure_round

__all__ = ["Advice", "Estimate", "Ratings", "RoundConfig", "advise", "configure_round", "fit_ratings"]
