"""Kinds of game that training never draws, on which settings are chosen. Each is a `game` option."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.pretraining.held_out import tabulate_game


def sample_market(rng, n_players):
    """Buyers and sellers trade in their best matching, less a cost for the size."""
    is_seller, gains = rng.random(n_players) < 0.5, rng.uniform(0.5, 3, (n_players, n_players))

    def compute_value(members):
        table = gains[np.ix_(members[is_seller[members]], members[~is_seller[members]])]
        trades = table[linear_sum_assignment(table, maximize=True)].sum()
        return 0.5 * len(members) + trades - 0.05 * len(members) ** 2

    return tabulate_game(rng, n_players, compute_value)


def sample_trucks(rng, n_players):
    """Loads pay by weight, and a coalition hires an integer number of trucks."""
    loads = rng.uniform(0.15, 0.75, n_players)
    return tabulate_game(
        rng, n_players, lambda members: 4 * loads[members].sum() - np.ceil(loads[members].sum()) ** 1.5
    )


def sample_calendars(rng, n_players):
    """A coalition works only in the hours that all its members have free."""
    is_free = rng.random((n_players, 8)) < 0.7
    return tabulate_game(
        rng, n_players, lambda members: len(members) ** 1.5 * (0.1 + is_free[members].all(axis=0).mean())
    )


def sample_median_voter(rng, n_players):
    """A coalition takes its median position, and each member loses its distance from it."""
    positions = rng.uniform(0, 3, n_players)
    return tabulate_game(
        rng,
        n_players,
        lambda members: (
            len(members) ** 1.3 - np.abs(positions[members] - np.median(positions[members])).sum()
        ),
    )


def sample_assembly_line(rng, n_players):
    """Each player knows one step of a process. A coalition earns by its longest run of consecutive steps."""
    steps = rng.permutation(n_players)

    def compute_value(members):
        known = np.sort(steps[members])
        runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
        return min(max(map(len, runs)), 3) ** 1.6 + 0.2 * len(members)

    return tabulate_game(rng, n_players, compute_value)


def sample_mentors(rng, n_players):
    """Each member gains its distance below the highest skill, divided by the root of the size."""
    skills = rng.uniform(0.2, 2, n_players)

    def compute_value(members):
        own = skills[members]
        return own.sum() + 2 * (own.max() - own).sum() / np.sqrt(len(own))

    return tabulate_game(rng, n_players, compute_value)


VALIDATION_KINDS = (
    sample_market,
    sample_trucks,
    sample_calendars,
    sample_median_voter,
    sample_assembly_line,
    sample_mentors,
)
