"""Batched multilayer perceptrons, for the neural estimator."""
