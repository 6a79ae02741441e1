"""Games whose payoffs are sampled from a table of scenarios."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.games.base import make_read_only
from rscg_env.games.table import StochasticGame
from rscg_env.limits import MAX_PAYOFF


class ScenarioGame(StochasticGame):
    """A game in which each round samples one scenario uniformly, and every coalition earns its value there.

    `means` and `stds` are those of the columns of `values`, so regret is exact for any payoff distribution.
    Payoffs in one round are correlated as they are in the scenarios.

    Args:
        values: One value table per scenario, [scenarios, 2**n]. Column 0 is the empty coalition, and is 0.
        features: One row per player, [n, d].
        names: The players' names.
    """

    def __init__(
        self, values: ArrayLike, features: ArrayLike | None = None, names: Iterable[str] | None = None
    ) -> None:
        self._scenarios = scenarios = make_read_only(_validate_scenarios(values))
        sampler = partial(_sample_payoff, scenarios)
        # Centering on the first scenario gives a constant column its exact mean and a std of exactly 0.
        deviations = scenarios - scenarios[0]
        means = scenarios[0] + deviations.mean(axis=0)
        super().__init__(means, deviations.std(axis=0), sampler, names, features=features)

    @property
    def scenarios(self) -> Floats:
        """The value table of each scenario [scenarios, 2**n], read-only."""
        return self._scenarios

    def _scale_deviations(self, noise: float) -> Self:
        scaled = copy.copy(self)  # retains the attributes of a subclass
        scenarios = _validate_scenarios(self.means + noise * (self.scenarios - self.means))
        scaled._scenarios, scaled._stds = make_read_only(scenarios), make_read_only(noise * self.stds)
        scaled.sampler = partial(_sample_payoff, scenarios)
        return scaled


def _validate_scenarios(values: ArrayLike) -> Floats:
    scenarios = checks.validate_finite_array("values", values)
    scenario_count, width = scenarios.shape if scenarios.ndim == 2 else (0, 0)
    if scenario_count == 0 or width < 2 or width.bit_count() != 1:
        raise ValueError(
            f"values must have shape [scenarios, 2**n], one value table per scenario, got {scenarios.shape}"
        )
    if scenarios[:, 0].any():
        row = np.flatnonzero(scenarios[:, 0])[0]
        raise ValueError(f"values[{row}, 0] is the empty coalition and must be 0, got {scenarios[row, 0]:g}")
    if np.abs(scenarios).max() > MAX_PAYOFF:
        raise ValueError(f"values must be within ±{MAX_PAYOFF:g}: observations are float32")
    return scenarios


def _sample_payoff(scenarios: Floats, rng: np.random.Generator, coalition: int) -> float:
    """One payoff from the marginal distribution of `coalition`."""
    return float(scenarios[rng.integers(len(scenarios)), coalition])
