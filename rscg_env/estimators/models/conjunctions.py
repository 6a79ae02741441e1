"""A sparse sum of conjunctions, such as "0 and 3 are present, and 5 is absent".

Sums of unanimity games, maxima, coverage functions and decision trees are all of this form. Conjunctions are
rows of an int8 array [terms, n]: 1 for a player who must be present, −1 for one who must be absent, else 0.
Each round proposes terms that differ from the current ones by a player, and stepwise regression selects.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import ridge_regression

from rscg_env.arrays import Bools, Floats
from rscg_env.estimators.models.base import Data, Surrogate, build_linear_features, build_size_polynomials
from rscg_env.estimators.models.products import compute_product_shapley
from rscg_env.estimators.models.stepwise import select_columns

type Terms = NDArray[np.int8]


class _SearchConfig(NamedTuple):
    """Search hyperparameters. Costs are in units of the residual variance, as in `select_columns`."""

    base_cost: float
    cost_per_player: float
    cost_of_mixed_signs: float
    proposals: int
    max_terms: int
    max_rounds: int


# Tuned on unanimity games, maxima, forests and nearest neighbours of 22 to 40 players, at 2,000 calls.
_DEFAULT_SEARCH = _SearchConfig(6.0, 2.0, 3.0, 60, 300, 12)
# Tuned on a forest of 26 features at 10,000 calls, with fewer rounds to save time.
_LARGE_SAMPLE_SEARCH, _LARGE_SAMPLE_PAIRS = _SearchConfig(4.0, 1.0, 0.0, 120, 500, 9), 2_000
_MAX_ROWS, _MAX_SIZE_STEPS = 5_000, 50
_ROWS_OVER_ALL_ROUNDS = 40_000  # bounds the cost: rounds times rows
_BEAM_WIDTH, _BEAM_DEPTH, _RANDOM_PAIRS = 12, 3, 150
_LINEAR_COST, _COSTED_PLAYERS = 3.0, 8
_VARIANCE_FLOOR, _VARIANCE_PENALTY, _VARIANCE_DEGREE, _SIZE_BANDWIDTH = 0.1, 10.0, 6, 0.04
_EXACT_FIT = 1e-14  # the search stops at this ratio of residual to total sum of squares


def fit_surrogate(data: Data, rng: np.random.Generator) -> Surrogate:
    """Select jointly among the members, functions of the size and the conjunctions, in one regression."""
    data, n = data.select_rows(slice(_MAX_ROWS)), data.members.shape[1]
    search = (
        _LARGE_SAMPLE_SEARCH if data.paired and len(data.values) >= _LARGE_SAMPLE_PAIRS else _DEFAULT_SEARCH
    )
    base_features, targets = data.compute_targets(_build_base_features), data.targets
    first_term, max_columns = base_features.shape[1], min(len(targets) // 3, search.max_terms + n)
    terms, selected, weights = np.zeros((0, n), np.int8), np.zeros(0, np.int64), np.ones(len(targets))
    for remaining_rounds in range(min(search.max_rounds, _ROWS_OVER_ALL_ROUNDS // len(targets)), -1, -1):
        columns = np.hstack(
            [base_features, data.compute_targets(partial(_evaluate_terms, terms=terms)), targets[:, None]]
        )
        costs, sqrt_weights = (
            np.append(np.full(first_term, _LINEAR_COST), _compute_costs(terms, search)),
            np.sqrt(weights),
        )
        columns *= sqrt_weights[:, None]
        selected, slopes = select_columns(columns, selected, costs, max_columns)
        residuals = targets - columns @ np.bincount(selected, slopes, columns.shape[1]) / sqrt_weights
        selected_base, terms = (
            selected[selected < first_term],
            terms[selected[selected >= first_term] - first_term],
        )
        if not remaining_rounds or residuals @ residuals <= _EXACT_FIT * (targets @ targets):
            break
        selected, weights = (
            np.append(selected_base, first_term + np.arange(len(terms))),
            _estimate_precisions(data, residuals),
        )
        terms = _remove_duplicates(
            np.vstack([terms, *_propose_terms(data, terms, residuals, weights, search, rng)])
        )
    base_slopes, coefficients = np.zeros(first_term), slopes[len(selected_base) :]
    base_slopes[selected_base] = slopes[: len(selected_base)]
    shapley = base_slopes[:n] + compute_product_shapley(coefficients[:, None], terms <= 0, terms >= 0)
    return Surrogate(
        lambda members: (
            _build_base_features(members) @ base_slopes + _evaluate_terms(members, terms) @ coefficients
        ),
        shapley,
    )


def _build_base_features(members: Bools) -> Floats:
    """Return the linear features, followed by step functions of the size, which fit majority games."""
    n = members.shape[1]
    steps = members.sum(axis=1)[:, None] >= np.linspace(1, n, min(n, _MAX_SIZE_STEPS))
    return np.hstack([build_linear_features(members), steps])


def _evaluate_terms(members: Bools, terms: Terms) -> NDArray[np.float32]:
    """Return 1 where a coalition satisfies a conjunction, else 0: float32 [rows, terms]."""
    matches = members.astype(np.float32) @ terms.T.astype(np.float32)
    matches -= (terms > 0).sum(axis=1, dtype=np.float32) - 1  # now 1 for a full match, and less otherwise
    return np.maximum(matches, 0, out=matches)


def _remove_duplicates(terms: Terms) -> Terms:
    """Remove duplicate rows, preserving the order."""
    first_indices: dict[bytes, int] = {}
    for index, term in enumerate(terms):
        first_indices.setdefault(term.tobytes(), index)
    return terms[list(first_indices.values())]


def _compute_costs(terms: Terms, search: _SearchConfig) -> Floats:
    """Penalize large and mixed-sign terms: they are numerous, so more of them fit spuriously."""
    present, absent = (terms > 0).sum(axis=1), (terms < 0).sum(axis=1)
    players, mixed = (present + absent).clip(max=_COSTED_PLAYERS), np.minimum(present, absent).clip(max=2)
    return np.asarray(
        search.base_cost + search.cost_per_player * players + search.cost_of_mixed_signs * mixed
    )


def _estimate_precisions(data: Data, residuals: Floats) -> Floats:
    """Return each row's inverse variance. Unweighted, the search overfits the high-variance coalitions."""
    sizes, n = data.members.sum(axis=1), data.members.shape[1]
    features = build_size_polynomials(sizes, n, _VARIANCE_DEGREE)
    if not data.paired:
        features = np.hstack([features, data.members - sizes[:, None] / n])
    logs = np.log(residuals**2 / np.mean(residuals**2) + _VARIANCE_FLOOR / 10)
    variances = np.exp(features @ ridge_regression(features, logs - logs.mean(), _VARIANCE_PENALTY))
    # The log regression gives relative variances, and the local mean over sizes gives their scale.
    gaps = (np.arange(n + 1)[:, None] - np.arange(n + 1)) / n
    nearby = np.exp(-0.5 * (gaps / _SIZE_BANDWIDTH) ** 2)[sizes]
    variances *= (
        nearby @ np.bincount(sizes, residuals**2, n + 1) / (nearby @ np.bincount(sizes, variances, n + 1))
    )
    precisions: Floats = 1 / (variances + _VARIANCE_FLOOR * variances.mean())
    return precisions / float(precisions.mean())


def _propose_terms(
    data: Data,
    terms: Terms,
    residuals: Floats,
    weights: Floats,
    search: _SearchConfig,
    rng: np.random.Generator,
) -> list[Terms]:
    """Return candidate conjunctions that correlate with the residuals."""
    members, n = data.unpack_pairs().members, data.members.shape[1]
    if data.paired:
        residuals, weights = np.append(residuals, -residuals), np.tile(weights, 2)
    errors, weights = (residuals * weights).astype(np.float32), weights.astype(np.float32)
    indices = rng.permutation(np.argwhere(terms))[: search.max_terms]
    shorter = terms[indices[:, 0]]
    shorter[np.arange(len(indices)), indices[:, 1]] = 0
    singles, uses = np.eye(n, dtype=np.int8), 1 + np.abs(terms).sum(axis=0)
    # Two-player terms cancel in v(S) − v(N∖S) and are never selected, so random ones seed the triples.
    pairs = singles[rng.choice(n, (2, _RANDOM_PAIRS), p=uses / uses.sum())].max(axis=0)
    pairs[::2] *= -1
    parents = _remove_duplicates(np.vstack([singles, -singles, terms, shorter, pairs]))
    longer, split = _find_best_splits(members, parents, errors, weights, search.proposals + len(terms) // 4)
    candidates = [longer, split]
    for _ in range(_BEAM_DEPTH):
        longer = _find_best_splits(members, longer[: 3 * _BEAM_WIDTH], errors, weights, _BEAM_WIDTH)[0]
        candidates.append(longer)
    indicators = _evaluate_terms(members, shorter)
    gains = (errors @ indicators) ** 2 / (weights @ indicators + 1e-9)
    newest = np.abs(terms[-search.proposals // 2 :])
    return [*candidates, shorter[np.argsort(-gains)[: search.proposals // 2]], newest, -newest]


def _find_best_splits(
    members: Bools, parents: Terms, errors: NDArray[np.floating], weights: NDArray[np.floating], count: int
) -> tuple[Terms, Terms]:
    """Return the `count` best splits of a parent by one more player, by the gain of a regression tree.

    Returns both halves of each split [2·count, n], best first, and their parents [count, n].
    """
    indicators, n = _evaluate_terms(members, parents), members.shape[1]
    with_total = np.column_stack([members, np.ones(len(members), np.bool_)])
    error, weight = np.split(
        indicators.T @ np.hstack([with_total * errors[:, None], with_total * weights[:, None]]), 2, 1
    )
    share = weight[:, :n] / weight[:, n:].clip(1e-20)
    gains = (error[:, :n] - share * error[:, n:]) ** 2 / (
        weight[:, :n] * (1 - share) + 1e-5 * weight[:, n:] + 1e-3
    )
    gains[parents != 0] = 0
    players = np.argsort(-gains, axis=1)[:, :2]  # at most two per parent, for diversity
    best = np.argsort(-np.take_along_axis(gains, players, axis=1), axis=None)[:count]
    halves = parents[best // 2].repeat(2, axis=0)
    halves[np.arange(len(halves)), players.ravel()[best].repeat(2)] = np.tile([1, -1], len(best))
    return halves, parents[best // 2]
