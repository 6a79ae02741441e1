"""A neural belief about the mean of each coalition, learned by supervision on simulated episodes."""
