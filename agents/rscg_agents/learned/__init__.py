"""The module path that Stable-Baselines3 `.zip` files of releases 0.1 and 0.2 store."""
