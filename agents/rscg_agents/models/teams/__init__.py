"""A Bayesian regression of team payoffs on skills and pair synergies."""
