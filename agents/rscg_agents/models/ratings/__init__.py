"""Skills from two-sided matches: a Gaussian approximation of a Bayesian paired-comparison model."""
