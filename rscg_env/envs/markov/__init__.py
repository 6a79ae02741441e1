"""MarkovShapley-v0: spending queries along a Markov chain."""
