"""Teams-v0: the repeated game for too many players for a table of coalitions."""
