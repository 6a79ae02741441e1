"""The recipe for the weights of `ppo`."""
