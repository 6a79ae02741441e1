"""Converts a log to the arrays that the rating model takes."""

import numpy as np
from scipy import sparse

from rscg_agents.models.ratings.design import Matches
from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.io.log import Log

_MIN_WEIGHT = 1e-6  # a row of lower weight is dropped
_MAX_OPPONENT_OFFSET = 7  # in a contest of up to 8 sides, every side is compared with every other
# If one position wins a larger share of the decisive matches, the log orders the sides by their result.
_MAX_HOME_WIN_SHARE = 0.9


def is_match_log(log: Log) -> bool:
    """Whether most rows of `log` are sides of two-sided matches."""
    return bool(np.mean(log.opponents >= 0) > 0.5)


def compute_row_weights(log: Log, half_life: float | None) -> Floats:
    """[rows]: 1 for the latest row, halved for every `half_life` days of age, and 0 once negligible."""
    if half_life is None:
        return np.ones(len(log.scores))
    half_life, days = checks.validate_real("the half-life", half_life, 0, ends="()"), log.days()
    weights = np.exp2((days - days.max()) / half_life)
    return np.where(weights > _MIN_WEIGHT, weights, 0.0)


def extract_matches(log: Log, row_weights: Floats, rng: np.random.Generator) -> Matches:
    """The matches of `log`. A contest of k sides becomes pairwise matches whose weights sum to k − 1."""
    first, second = _pair_rows(log, np.flatnonzero((log.matches >= 0) & (row_weights > 0)), rng)
    if not len(first):
        raise ValueError(
            "ratings need a log of matches, but no row has an opponent: name the two sides with --side "
            "(sides=), or the columns that identify a match and a side with --group-by (group_by=)"
        )
    contests, margins = log.matches[first], log.scores[first] - log.scores[second]
    side_counts = np.bincount(log.matches[log.matches >= 0])[contests]
    weights = row_weights[first] * (side_counts - 1) / np.bincount(contests)[contests]
    is_home = side_counts == 2
    wins, losses = np.sum(margins[is_home] > 0), np.sum(margins[is_home] < 0)
    is_home &= max(wins, losses) <= _MAX_HOME_WIN_SHARE * (wins + losses)
    membership = log.membership.astype(np.int8)
    return _sort_by_time(log, first, membership[first] - membership[second], margins, weights, is_home)


def extract_scores(log: Log, row_weights: Floats) -> Matches:
    """Each row as a match without a second side. The home advantage serves as the intercept."""
    rows = np.flatnonzero(row_weights)
    margins, is_home = log.scores[rows] - log.scores.mean(), np.ones(len(rows), np.bool_)
    return _sort_by_time(log, rows, log.membership[rows].astype(np.int8), margins, row_weights[rows], is_home)


def _pair_rows(log: Log, rows: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Pairs of `rows` from the same contest. Those of two-sided matches keep the order of the log."""
    # A large contest is shuffled, because the log may list its sides by result.
    rows = rows[np.lexsort((rng.random(len(rows)) * (log.opponents[rows] < 0), log.matches[rows]))]
    contests, pairs = log.matches[rows], []
    for offset in range(1, _MAX_OPPONENT_OFFSET + 1):
        starts = np.flatnonzero(contests[:-offset] == contests[offset:])
        pairs.append([rows[starts], rows[starts + offset]])
    first, second = np.hstack(pairs)
    return first, second


def _sort_by_time(
    log: Log, rows: Ints, sides: sparse.csr_array, margins: Floats, weights: Floats, is_home: Bools
) -> Matches:
    """Order the matches by the dates of their `rows` or, if the log has no usable dates, by row index."""
    try:
        times = log.days()[rows]
    except ValueError:
        times = rows.astype(np.float64)
    order = np.argsort(times, kind="stable")
    return Matches(sides[order], margins[order], times[order], weights[order], is_home[order])
