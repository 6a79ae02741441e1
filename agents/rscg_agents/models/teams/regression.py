"""The posterior over skills and synergies, given teams and their payoffs.

`hierarchy.py` states the model and samples its hyperparameters. Given those, it is a linear regression,
and a posterior sample is the ridge fit to perturbed payoffs under a perturbed prior.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, cg

from rscg_agents.models.teams.design import Design, build_design
from rscg_agents.models.teams.hierarchy import CONTRAST, PAIR_STD, SKILL_STD, GibbsSampler, Hyperparameters
from rscg_env.arrays import Bools, Floats
from rscg_env.compiled import summing_kernel
from rscg_env.games.pairs import build_pair_matrix, get_pair_indices

Columns = NDArray[np.floating]  # [..., fits]: one column per fit, so that the fits vectorize

_TOLERANCE = 0.02  # a fit's error, in posterior stds
_FIT_BATCH_SIZE = 32
# Budgets, in sweeps or iterations times the design's entries: about a second for 40 players and 5,000 rows.
_SAMPLER_BUDGET, _FIT_BUDGET = 10**8, 15 * 10**7


class Fits(NamedTuple):
    effects: Columns  # [effects, fits], in the design's units and without the size effects
    standardized: Columns  # [effects, fits]: each less its prior mean, over its prior std


class GameSamples(NamedTuple):
    """Joint samples from the posterior. A team's mean is Σ skills + Σ synergies + the term of its size."""

    skills: Floats  # [draws, n]
    synergies: Floats  # [draws, n, n]
    size_terms: Floats  # [draws, n + 1]
    noise: Floats  # [draws]


def sample_games(
    members: Bools,
    payoffs: Floats,
    weights: Floats | None = None,
    *,
    draws: int = 400,
    rng: np.random.Generator,
    by_size: bool = False,
) -> GameSamples:
    """Sample games from the posterior, given teams `members` [rows, n] and their `payoffs` [rows].

    A row of weight w counts as w payoffs. With `by_size`, each team size has its own effect; otherwise the
    size terms are 0. Samples come in antithetic pairs, so their mean has little Monte Carlo error.
    """
    n_players = members.shape[1]
    design = _merge_duplicate_teams(members, payoffs, np.ones(len(payoffs)) if weights is None else weights)
    basis = build_size_basis(design, n_players, by_size)
    entry_count = len(design.effects) + n_players**2
    sweep_count = int(np.clip(_SAMPLER_BUDGET // entry_count, 150, 3_000))
    sampler = GibbsSampler(n_players, rng)
    sampler.sample_states(design, basis, 1, sweep_count // 3)
    state_count = min((draws + 1) // 2, sweep_count * 2 // 3)
    states = sampler.sample_states(design, basis, state_count, sweep_count * 2 // 3 // state_count)
    states = states.select_states(np.arange(draws) // 2 % state_count)

    def sample_antithetic_normals(rows: int, count: int) -> Floats:
        return (rng.standard_normal((rows, (count + 1) // 2, 1)) * [1, -1]).reshape(rows, -1)[:, :count]

    effects = np.empty((draws, n_players * (n_players + 1) // 2))
    iterations = int(np.clip(_FIT_BUDGET // entry_count, 30, 2_000))
    for first in range(0, draws, _FIT_BATCH_SIZE):
        batch = states.select_states(slice(first, first + _FIT_BATCH_SIZE))
        prior, noise = (
            sample_antithetic_normals(rows, len(batch.noise))
            for rows in (effects.shape[1], len(design.sizes))
        )
        fits = fit_effects(design, basis, batch, prior, noise, prior, iterations)
        effects[first : first + _FIT_BATCH_SIZE] = fits.effects.T

    # The first two size effects are per member and per pair, so they belong to the skills and the synergies.
    effects[:, :n_players] += states.size_effects[:, :1] * basis[1, 0] + design.offset / design.unit
    effects[:, n_players:] += states.size_effects[:, 1:2] * basis[min(2, n_players), 1]
    size_terms = states.size_effects[:, 2:] @ basis[:, 2:].T
    if by_size:
        unobserved_sizes = np.setdiff1d(np.arange(1, n_players + 1), design.sizes)
        size_terms[:, unobserved_sizes] += (
            basis[1, 2] * sample_antithetic_normals(len(unobserved_sizes), draws).T
        )
    skills, pairs = np.split(effects * design.unit, [n_players], axis=1)
    return GameSamples(
        skills, build_pair_matrix(pairs, n_players), size_terms * design.unit, states.noise * design.unit
    )


def build_size_basis(design: Design, n_players: int, by_size: bool = False) -> Floats:
    """Return the basis of the size effects, [n + 1, basis size], each column scaled to its prior std.

    The columns are per member and per pair; `by_size` adds a constant, and an indicator per observed size.
    """
    sizes, mean_size = np.arange(n_players + 1), max(float(design.sizes.mean()), 2.0)
    columns = [sizes / mean_size, sizes * (sizes - 1) / (mean_size * (mean_size - 1))]
    if by_size:
        columns += [sizes > 0, *(sizes == size for size in np.unique(design.sizes))]
    return np.asarray(np.stack(columns, axis=1) * np.hypot(1, mean_size * design.offset / design.unit))


def fit_effects(
    design: Design,
    basis: Floats,
    states: Hyperparameters,
    prior_samples: Columns,
    noise_samples: Columns,
    start: Columns,
    iterations: int,
) -> Fits:
    """Solve one ridge regression for each of `states`, by conjugate gradients from the standardized `start`.

    With standard normal `prior_samples` [effects, fits] and `noise_samples` [rows, fits] the fits are samples
    from the posterior, and with zeros they are its means. They have the dtype of `start`.
    """
    n_players, dtype = states.clusters.shape[1], start.dtype
    clusters, (first, second) = states.clusters.T.astype(np.int8), get_pair_indices(n_players)
    prior_means, prior_stds = np.zeros_like(start), np.empty_like(start)
    prior_means[n_players:] = (clusters[first] == clusters[second]) - dtype.type(0.5)
    prior_means *= states.scales[:, CONTRAST].astype(dtype)
    prior_stds[:n_players], prior_stds[n_players:] = np.abs(states.scales.T[[SKILL_STD, PAIR_STD]])

    noise, weights = states.noise.astype(dtype), design.weights.astype(dtype)
    targets = (
        design.targets.astype(dtype)[:, None] - (basis @ states.size_effects.T).astype(dtype)[design.sizes]
    )
    targets += noise_samples * noise / np.sqrt(weights)[:, None]
    signal, no_targets = prior_stds / noise, targets[:0]

    def multiply_hessian(flat: Columns) -> Columns:
        step = flat.reshape(start.shape)
        return np.ravel(step - signal * _compute_gradient(design, weights, no_targets, signal * step))

    # Solving for the change from `start` takes one pass less than passing `start` to the solver.
    gradient = signal / noise * _compute_gradient(design, weights, targets, prior_means + prior_stds * start)
    gradient += prior_samples - start
    counts = np.bincount(design.effects, np.repeat(weights, np.diff(design.starts)), len(start))
    diagonal, shape = np.ravel(1 + counts.astype(dtype)[:, None] * signal**2), (start.size, start.size)
    change, _ = cg(
        LinearOperator(shape, multiply_hessian, dtype=dtype),
        gradient.ravel(),
        rtol=0,
        atol=_TOLERANCE * np.sqrt(start.size),
        maxiter=iterations,
        M=LinearOperator(shape, lambda flat: flat / diagonal, dtype=dtype),
    )
    standardized = start + change.reshape(start.shape)
    return Fits(prior_means + prior_stds * standardized, standardized)


def _merge_duplicate_teams(members: Bools, payoffs: Floats, weights: Floats) -> Design:
    keep_mask = (weights > 0) & members.any(axis=1)
    if not keep_mask.any():
        raise ValueError("no payoff has both a positive weight and a nonempty team")
    members, payoffs, weights = members[keep_mask], payoffs[keep_mask], weights[keep_mask]
    _, first, team = np.unique(np.packbits(members, axis=1), axis=0, return_index=True, return_inverse=True)
    totals = np.bincount(team, weights).astype(np.float64)
    means = np.bincount(team, weights * payoffs) / totals
    return build_design(members[first], totals, means, float(weights @ (payoffs - means[team]) ** 2))


@summing_kernel
def _compute_gradient(design: Design, weights: Columns, targets: Columns, effects: Columns) -> Columns:
    """Sum the weighted residuals of each effect's rows, [effects, fits]. Empty `targets` mean zeros."""
    fit_count = effects.shape[1]
    gradient, residuals = np.zeros(effects.shape, effects.dtype), np.zeros(fit_count, effects.dtype)
    for row in range(len(weights)):
        residuals[:] = 0
        if len(targets):
            for column in range(fit_count):
                residuals[column] = targets[row, column]
        for position in range(design.starts[row], design.starts[row + 1]):
            effect = design.effects[position]
            for column in range(fit_count):
                residuals[column] -= effects[effect, column]
        for column in range(fit_count):
            residuals[column] *= weights[row]
        for position in range(design.starts[row], design.starts[row + 1]):
            effect = design.effects[position]
            for column in range(fit_count):
                gradient[effect, column] += residuals[column]
    return gradient
