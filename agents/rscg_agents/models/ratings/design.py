"""Matches as the rows of a sparse regression, whose response is the first side's lead in log-odds.

    lead = Σ ± (a player's skill in the match's period + the offsets of the player's communities)
         + Σ ± the synergy of two teammates + covariates · weights

The coefficients are skills (by player, then period), offsets, synergies and weights, in that order. Each is a
zero-mean Gaussian *innovation*, plus the previous coefficient if that is the same player's earlier skill.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rscg_env.arrays import Bools, Floats, Ints

# These bound time and memory: 10,000 players and 10⁶ matches stay under a minute and 2 GB.
_MAX_PAIR_ENTRIES, _MAX_PAIRS = 2_000_000, 30_000
_EXPERIENCE_HALF_COUNT = 4  # in matches; tuned on tennis and beach volleyball of 2010 to 2013


type Indices = NDArray[np.int32 | np.int64]  # SciPy's sparse arrays use either


class Group(IntEnum):
    """The innovations that share a prior standard deviation."""

    SKILL, DRIFT, COMMUNITY, SYNERGY, COVARIATE = range(5)


class Covariate(IntEnum):
    """The last coefficients, indexed from the end."""

    HOME, SIDE_SIZE, EXPERIENCE = range(-3, 0)


class Matches(NamedTuple):
    """Matches in chronological order."""

    sides: sparse.csr_array  # [matches, players]: 1 on the first side, −1 on the second
    margins: Floats  # [matches]: the first side's score minus the second's
    times: Floats  # [matches], non-decreasing, in any unit
    weights: Floats  # [matches]: a match of weight w counts w times
    is_home: Bools  # [matches]: whether the first side's position may give it an advantage


class Design(NamedTuple):
    matrix: sparse.csr_array  # [matches, coefficients]
    groups: Ints  # [coefficients]: each innovation's `Group`
    multipliers: Floats  # [coefficients]: each innovation's prior std over that of its group
    latest_skills: Ints  # [players]: the index of each player's latest skill
    idle_times: Floats  # [players]: the time since that skill, as a fraction of the log's duration
    experience: Floats  # [players]: the experience covariate after the last match
    pair_keys: Ints  # [pairs], sorted: see `encode_pairs`

    @property
    def is_chained(self) -> Bools:
        """[coefficients]: whether a coefficient adds its innovation to the previous coefficient."""
        return np.asarray(self.groups == Group.DRIFT)


def build_design(matches: Matches, communities: sparse.csr_array, period_count: int) -> Design:
    """The regression in which skills are constant within each of at most `period_count` periods."""
    sides = matches.sides
    match_count, player_count = sides.shape
    periods, period_ages = _assign_periods(matches.times, period_count)
    entry_periods = np.repeat(periods, np.diff(sides.indptr))
    is_active = np.zeros((player_count, len(period_ages)), np.bool_)
    is_active[sides.indices, entry_periods] = True
    is_active[:, -1] |= ~is_active.any(axis=1)
    players, active_periods = np.nonzero(is_active)
    skill_indices = np.cumsum(is_active, dtype=np.int32).reshape(is_active.shape) - 1
    skills = sparse.csr_array(
        (sides.data, skill_indices[sides.indices, entry_periods], sides.indptr), (match_count, len(players))
    )
    is_chained, ages = np.diff(players, prepend=-1) == 0, period_ages[active_periods]
    skill_multipliers = np.sqrt(np.where(is_chained, -np.diff(ages, prepend=0), 1))

    synergies, pair_keys = _build_synergy_columns(sides)
    covariates = _build_covariate_columns(matches)
    other_groups = np.repeat(
        [Group.COMMUNITY, Group.SYNERGY, Group.COVARIATE],
        [communities.shape[1], len(pair_keys), len(Covariate)],
    )
    offsets = sides.astype(np.float32) @ communities
    matrix = sparse.hstack([skills, offsets, synergies, covariates], format="csr", dtype=np.float64)
    matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix, np.int32)  # to save memory
    return Design(
        matrix,
        np.r_[np.where(is_chained, Group.DRIFT, Group.SKILL), other_groups],
        np.r_[skill_multipliers, np.ones(len(other_groups))],
        skill_indices[:, -1].astype(np.int64),
        ages[skill_indices[:, -1]],
        _compute_experience(np.bincount(sides.indices, minlength=player_count)),
        pair_keys,
    )


def encode_pairs(first: Indices, second: Indices) -> Ints:
    """One integer for each unordered pair of player indices."""
    return np.asarray(np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second))


def _assign_periods(times: Floats, period_count: int) -> tuple[Ints, Floats]:
    """Each match's period, and each period's mean age as a fraction of the log's duration.

    Only the latest skills are reported, so recent periods hold fewer matches. Equal times share a period.
    """
    later_share = 1 - np.searchsorted(times, times, side="right") / len(times)
    periods = np.unique(-np.floor(period_count * np.sqrt(later_share)), return_inverse=True)[1]
    ages = (times[-1] - times) / (np.ptp(times) or 1)
    return periods, np.bincount(periods, ages) / np.bincount(periods)


def _build_synergy_columns(sides: sparse.csr_array) -> tuple[sparse.csr_array, Ints]:
    """A column for each of the most frequent pairs of teammates in the latest matches, and their keys."""
    teams = sparse.vstack([sides > 0, sides < 0], format="csr")
    match_count, sizes = sides.shape[0], np.diff(teams.indptr).astype(np.int64)
    pair_counts = (sizes * (sizes - 1) // 2).reshape(2, -1).sum(axis=0)
    is_recent = np.tile(np.cumsum(pair_counts[::-1])[::-1] <= _MAX_PAIR_ENTRIES, 2)
    entries = [np.zeros((2, 0), np.int64)]
    for size in np.unique(sizes[is_recent & (sizes > 1)]):
        rows = np.flatnonzero(is_recent & (sizes == size))
        members, (first, second) = teams[rows].indices.reshape(-1, size), np.triu_indices(size, 1)
        keys = encode_pairs(members[:, first], members[:, second])
        entries.append(np.stack([rows.repeat(len(first)), keys.ravel()]))
    rows, keys = np.hstack(entries)
    keys, columns, counts = np.unique(keys, return_inverse=True, return_counts=True)
    signs = np.where(rows < match_count, 1, -1).astype(np.int8)
    matrix = sparse.csr_array((signs, (rows % match_count, columns)), (match_count, len(keys)))
    frequent = np.sort(np.argsort(-counts, kind="stable")[:_MAX_PAIRS])
    return matrix[:, frequent], keys[frequent]


def _build_covariate_columns(matches: Matches) -> sparse.csr_array:
    """[matches, covariates], in the order of `Covariate`."""
    by_player = matches.sides.tocsc()
    earlier_counts = np.arange(by_player.nnz) - np.repeat(by_player.indptr[:-1], np.diff(by_player.indptr))
    experience = np.bincount(by_player.indices, by_player.data * _compute_experience(earlier_counts))
    return sparse.csr_array(np.column_stack([matches.is_home, matches.sides.sum(axis=1), experience]))


def _compute_experience(match_counts: Ints) -> Floats:
    """Rises from 0 towards 1 with the number of matches played: in many leagues newcomers are weaker."""
    return np.asarray(match_counts / (match_counts + _EXPERIENCE_HALF_COUNT))
