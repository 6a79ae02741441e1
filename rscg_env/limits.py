"""The limits on input that several modules share. `docs/limits.md` lists every limit, with its reason."""

MAX_STRUCTURE_PLAYERS = 20
MAX_STABILITY_PLAYERS = 14
MAX_TABLE_PLAYERS = 25
MAX_TEAM_PLAYERS = 100
MAX_PLAYERS = 10_000
MAX_EXACT_VOTERS = 1_000
MAX_VOTING_STEPS = 2 * 10**11
MAX_VOTING_QUOTA = 2**24
MAX_STATES = 1_000
MAX_HORIZON = 1_000_000
MAX_QUERIES = 10**9
MAX_EPISODE_QUERIES = 10**6
MAX_STORED_SAMPLES = 2**24
MAX_VECTOR_CELLS = 2**26
MAX_PAYOFF = 1e30
MAX_FILE_BYTES = 128 * 2**20
MAX_RUNS = 1_000_000
MAX_PAIRINGS = 10_000
MAX_WORKERS = 1_024


class TooLarge(ValueError):
    """The input exceeds the limits of an exact method. A sampling method may still apply."""
