"""Stable-Baselines3 integration: the VecEnv adapter, checkpoints and `StructureDistribution`."""
