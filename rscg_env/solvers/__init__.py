"""Exact solution concepts."""
