"""Bargaining-v0: self-interested players form coalitions by proposal and acceptance."""
