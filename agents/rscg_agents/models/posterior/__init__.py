"""A posterior over coalition values, computed from one episode's observations alone."""

from rscg_agents.models.posterior.mixture import Posterior, compute_posterior

__all__ = ["Posterior", "compute_posterior"]
