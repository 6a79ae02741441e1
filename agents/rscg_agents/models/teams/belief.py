"""The posterior of one episode, updated each round in bounded time."""

from typing import NamedTuple

import numpy as np

from rscg_agents.models.teams.design import build_design
from rscg_agents.models.teams.hierarchy import GibbsSampler
from rscg_agents.models.teams.regression import Columns, build_size_basis, fit_effects
from rscg_env.arrays import Bools, Floats, Ints

MAX_STORED_TEAMS = 50_000

# Tuned on `synergy` and `factions`, with 24 players in teams of 4 and 40 in teams of 5.
_FIT_COUNT, _ITERATIONS = 32, 4  # the fit count doubles up to 32 players
_MIN_NOISE = 0.15  # in the design's units; below it the fits do not converge in _ITERATIONS
# Budgets count entries of the design, and are multiplied by max(n, 40)².
_SAMPLER_BUDGET = 125  # in each refit
_ENTRIES_PER_ROUND = 8  # a larger design is refitted less often than every round


class Posterior(NamedTuple):
    """The posterior, in an arbitrary unit and less a constant per member.

    Deviations are centred joint samples over √fits, so the norm of their sum over a team is that team's
    posterior std.
    """

    effects: Floats  # [effects]: the skills, then the pairs
    size_effects: Floats  # [n + 1]: the additional value of a team of each size
    effect_deviations: Columns  # [effects, fits]
    size_deviations: Columns  # [n + 1, fits]


class Belief:
    """Warm-starts the sampler and the fits from the previous round, so a few iterations suffice."""

    def __init__(self, n_players: int, rng: np.random.Generator) -> None:
        self._n_players, self._rng, self._sampler = n_players, rng, GibbsSampler(n_players, rng)
        self._fit_count = _FIT_COUNT * (2 if n_players <= 32 else 1)
        self._team_rows: dict[bytes, int] = {}
        self._members = np.zeros((0, n_players), np.bool_)
        self._counts, self._means, self._sum_of_squares = np.zeros(0), np.zeros(0), 0.0
        self._noise_samples = self._sample_centred_normals(0)
        self._standardized = self._prior_samples = self._sample_centred_normals(
            n_players * (n_players + 1) // 2
        )
        self._posterior: Posterior | None = None
        self._refit_credit, self._budget_unit = 0, max(n_players, 40) ** 2

    def observe_round(self, labels: Ints, payoffs: Floats) -> None:
        """Add a round: each player's label, and the payoff of their team, [n]."""
        team_labels, lowest_members = np.unique(labels, return_index=True)
        for members, payoff in zip(
            labels == team_labels[:, None], payoffs[lowest_members].tolist(), strict=True
        ):
            if (row := self._get_or_add_row(members)) is not None:
                self._counts[row] += 1
                residual = payoff - self._means[row]
                self._means[row] += residual / self._counts[row]
                self._sum_of_squares += residual * (payoff - self._means[row])
        self._refit_credit += _ENTRIES_PER_ROUND * self._budget_unit

    def get_posterior(self) -> Posterior | None:
        """Return the posterior, or None before the first round."""
        if self._refit_credit > 0:
            self._posterior = self._refit_posterior()
        return self._posterior

    def _refit_posterior(self) -> Posterior:
        row_count = len(self._team_rows)
        design = build_design(
            self._members[:row_count], self._counts[:row_count], self._means[:row_count], self._sum_of_squares
        )
        self._refit_credit = min(self._refit_credit - len(design.effects), 0)
        basis = build_size_basis(design, self._n_players)
        sweep_count = _SAMPLER_BUDGET * self._budget_unit // (len(design.effects) + 2 * self._n_players**2)
        sweep_count = min(max(sweep_count, 4), 128)
        samples = self._sampler.sample_states(design, basis, sweep_count)
        states = samples.select_states(np.arange(self._fit_count) * sweep_count // self._fit_count)
        states = states._replace(noise=np.maximum(states.noise, _MIN_NOISE))
        effects, self._standardized = fit_effects(
            design,
            basis,
            states,
            self._prior_samples,
            self._noise_samples[:row_count],
            self._standardized,
            _ITERATIONS,
        )
        size_effects = (basis @ states.size_effects.T).astype(np.float32)
        mean, mean_size_effects = effects.mean(axis=1), size_effects.mean(axis=1)
        scale = np.float32(self._fit_count**-0.5)
        return Posterior(
            mean.astype(np.float64),
            mean_size_effects.astype(np.float64),
            (effects - mean[:, None]) * scale,
            (size_effects - mean_size_effects[:, None]) * scale,
        )

    def _get_or_add_row(self, members: Bools) -> int | None:
        """Return the team's row, adding it if new; None if it is new and MAX_STORED_TEAMS is reached."""
        key, row_count = members.tobytes(), len(self._team_rows)
        if key not in self._team_rows and row_count < MAX_STORED_TEAMS:
            if row_count == len(self._counts):
                added_count = max(row_count // 2, 256)
                self._members = np.pad(self._members, ((0, added_count), (0, 0)))
                self._counts, self._means = (
                    np.pad(self._counts, (0, added_count)),
                    np.pad(self._means, (0, added_count)),
                )
                self._noise_samples = np.concatenate(
                    [self._noise_samples, self._sample_centred_normals(added_count)]
                )
            self._team_rows[key], self._members[row_count] = row_count, members
        return self._team_rows.get(key)

    def _sample_centred_normals(self, row_count: int) -> Columns:
        """Sample normals [rows, fits] that sum to 0 across the fits, and so do not perturb the mean."""
        samples = self._rng.standard_normal((row_count, self._fit_count), np.float32)
        return np.asarray(samples - samples.mean(axis=1, keepdims=True))
