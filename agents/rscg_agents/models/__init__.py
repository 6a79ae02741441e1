"""Statistical models: statistics in, a distribution out. They use no env and no Stable-Baselines3."""
