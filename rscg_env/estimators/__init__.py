"""Confidence intervals and estimates for the Shapley value and the Banzhaf index.

`intervals.py` runs the guaranteed methods in `methods.py`. `surrogate.py` estimates from a budget of calls,
with the surrogates in `models`.
"""
