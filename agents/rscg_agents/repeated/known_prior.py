"""A reference agent that knows the game's distribution."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from rscg_agents.base import Observation
from rscg_agents.repeated.bayesian import StructureAgent
from rscg_agents.repeated.bonus import count_remaining_rounds
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.compiled import summing_kernel
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.repeated.observation import split_observation
from rscg_env.games.coalitions import get_coalition_sizes
from rscg_env.games.distributions import validate_noise

# The distributions that draw each coalition's mean independently, as SciPy distributions given the size.
PRIORS: dict[str, Callable[[Floats], Any]] = {
    "normal": lambda size: stats.norm(size, 0.1 * size),
    "uniform": lambda size: stats.uniform(0, size),
    "ndcs": lambda size: stats.norm(size, np.sqrt(size)),
    "exponential": lambda size: stats.expon(0, size),
    "beta": lambda size: stats.beta(0.5, 0.5, 0, size),
    "gamma": lambda size: stats.gamma(2, 0, 2 * size),
}
_GRID_SIZE = 64  # points in a coalition's posterior grid
_TAIL_MASS = 1e-7  # the prior's mass beyond each end of the grid
_MIN_NOISE = 1e-6  # about what a float32 observation resolves
# Tuned on the paper's three distributions, at 7 players and 100 rounds.
_USABLE_FRACTION = 0.6  # of the remaining rounds: a coalition is only played with good complements
_TRIAL_COUNT = 4.0  # payoffs observed before a coalition is kept or dropped


class KnownPrior(StructureAgent):
    """A reference that **knows the distribution**: the exact posterior, with a finite-horizon index.

    It never sees the game that was drawn. Only the distributions in `PRIORS` have such a posterior.

    Args:
        distribution: the prior to assume; by default the env's `game`.
        noise: the `noise` to assume; by default the env's.
    """

    def __init__(
        self,
        env: AnyEnv,
        seed: int | None = None,
        distribution: str | None = None,
        noise: float | None = None,
    ) -> None:
        super().__init__(env, seed)
        name = get_setting(env, "distribution") if distribution is None else distribution
        if name not in PRIORS:
            raise ValueError(
                f"known-prior needs one of the distributions {', '.join(PRIORS)}, not "
                f"{name or 'a fixed, mixed or custom game'}. Set its option distribution to assume one"
            )
        self._prior = PRIORS[name]
        self._noise = max(validate_noise(get_setting(env, "noise") if noise is None else noise), _MIN_NOISE)
        self._sizes = get_coalition_sizes(self.structures.n_players).astype(np.int64)
        by_size = self._prior(np.arange(1.0, self.structures.n_players + 1)[:, None])
        self._support = by_size.ppf([_TAIL_MASS, 1 - _TAIL_MASS])  # [n, 2]
        self._prior_grids = _make_grid(by_size, self._support, by_size.median(), by_size.std())
        # A round changes few coalitions, so the last round's posteriors are cached: their positions in the
        # flattened batch, their statistics [m, 3], and their grids.
        self._cached_positions, self._cached_statistics = np.array([-1]), np.zeros((1, 3))
        self._cached_grids = np.zeros((2, 1, _GRID_SIZE))

    def estimate(self, observation: Observation) -> Floats:
        """The posterior means [..., 2**n]."""
        batch = self.parse_observation(observation)
        return batch.restore_shape(self._compute_indices(batch.statistics, np.zeros(len(batch.statistics))))

    def act(self, observations: Observations) -> Ints:
        return self.select_structures(
            self._compute_indices(observations, _USABLE_FRACTION * count_remaining_rounds(observations)),
            self._sizes,
        )

    def _compute_indices(self, observations: Observations, use_counts: Floats) -> Floats:
        """Every coalition's index [batch, 2**n], if it can be played `use_counts` [batch] more times."""
        counts, means, stds, _ = split_observation(observations)
        batch, n_players = len(observations), self.structures.n_players
        by_size = np.zeros((batch, n_players + 1))
        size_indices, repeated_counts = np.tile(np.arange(n_players), batch), np.repeat(use_counts, n_players)
        values, probabilities = self._prior_grids[:, size_indices]
        by_size[:, 1:] = _compute_gittins_indices(
            values, probabilities, repeated_counts, self._noise
        ).reshape(batch, -1)
        indices, is_observed = by_size[:, self._sizes], counts > 0
        rows, coalitions = np.nonzero(is_observed)
        statistics = np.column_stack([counts[is_observed], means[is_observed], stds[is_observed]])
        values, probabilities = self._compute_posteriors(
            np.flatnonzero(is_observed), self._sizes[coalitions], statistics
        )
        indices[is_observed] = _compute_gittins_indices(values, probabilities, use_counts[rows], self._noise)
        return indices

    def _compute_posteriors(self, positions: Ints, sizes: Ints, statistics: Floats) -> Floats:
        """The values and their probabilities [2, m, grid] of coalitions with these counts, means and stds."""
        cache_indices = np.minimum(
            np.searchsorted(self._cached_positions, positions), len(self._cached_positions) - 1
        )
        changed = (self._cached_positions[cache_indices] != positions) | (
            self._cached_statistics[cache_indices] != statistics
        ).any(axis=1)
        grids = self._cached_grids[:, cache_indices]
        if changed.any():
            counts, means, stds = statistics[changed].T[..., None]
            size = sizes[changed, None].astype(np.float64)
            # Low noise concentrates the posterior, so the grid is densest around the sample mean.
            width = np.maximum(stds, 0.02 * self._noise * (np.abs(means) + _MIN_NOISE)) / np.sqrt(counts)
            values, probabilities = _make_grid(
                self._prior(size), self._support[sizes[changed] - 1], means, width
            )
            squares = (counts - 1) * stds**2 + counts * (values - means) ** 2
            probabilities *= _compute_likelihood(counts, squares, 0.5 * self._noise * np.abs(values))
            grids[:, changed] = values, probabilities / probabilities.sum(axis=1, keepdims=True)
        if len(positions):
            self._cached_positions, self._cached_statistics, self._cached_grids = positions, statistics, grids
        return grids


def _make_grid(prior: Any, support: Floats, center: Floats, width: Floats) -> Floats:
    """Values that cover `support` [m, 2], spaced by `width` at `center` [m, 1], and their prior masses."""
    low, high = np.arcsinh((support - center) / width).T
    points = center + width * np.sinh(np.linspace(low, high, 2 * _GRID_SIZE + 1, axis=1))
    probabilities = np.maximum(np.diff(prior.cdf(points[:, ::2])), 1e-20)
    return np.stack([points[:, 1::2], probabilities / probabilities.sum(axis=1, keepdims=True)])


def _compute_likelihood(counts: Floats, squares: Floats, max_noise: Floats) -> Floats:
    """Of `counts` Gaussian payoffs whose squared errors sum to `squares`, with σ ~ U(0, `max_noise`).

    The integral over σ is an incomplete gamma function. Each row [grid] is scaled to a maximum of 1.
    """
    order, lower_limits = (counts - 1) / 2, squares / (2 * max_noise**2)
    integral = special.gammaincc(np.maximum(order, 0.5), lower_limits)
    is_single = counts[:, 0] == 1
    integral[is_single] = special.exp1(lower_limits[is_single])
    logs = np.log(np.maximum(integral, 1e-300)) - order * np.log(squares) - np.log(max_noise)
    return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))


@summing_kernel
def _compute_gittins_indices(
    values: Floats, probabilities: Floats, use_counts: Floats, noise: float
) -> Floats:
    """For each posterior [m, grid], the certain payoff λ that equals the value of exploring.

    Exploring costs λ − mean now, and gains (updated mean − λ)⁺ in each of `use_counts` [m] later rounds.
    """
    indices = np.empty(len(values))
    for row in range(len(values)):
        mean = square = 0.0
        for point in range(values.shape[1]):
            mean += probabilities[row, point] * values[row, point]
            square += probabilities[row, point] * values[row, point] ** 2
        variance, noise_variance = max(square - mean**2, 0.0), square * noise**2 / 12
        resolved = np.sqrt(variance / (variance + noise_variance / _TRIAL_COUNT))  # as a fraction of the std
        bonus = 0.0
        for _ in range(8):  # Newton's method, on a convex and piecewise linear function
            gain = probability = 0.0
            for point in range(values.shape[1]):
                advantage = resolved * (values[row, point] - mean) - bonus
                gain += probabilities[row, point] * max(advantage, 0.0)
                probability += probabilities[row, point] * (advantage > 0)
            bonus += (use_counts[row] * gain - bonus) / (1 + use_counts[row] * probability)
        indices[row] = mean + bonus
    return indices
