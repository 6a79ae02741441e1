"""Coalitions, structures, kinds of game, random games and game files."""
