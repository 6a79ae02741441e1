"""Estimators map a batch of counts, means and stds [batch, 2**n] to value tables (Definition 7).

A stateful estimator also has `preview`, which returns the same values without changing its state.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rscg_agents.repeated.neural import NeuralEstimator
from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.games.markov import get_value_table
from rscg_env.limits import MAX_STRUCTURE_PLAYERS

type Estimator = Callable[[Floats, Floats, Floats], ArrayLike]


class TabularEstimator:
    """Sample means, and the prior (by default 0) for unobserved coalitions."""

    def __init__(self, prior: Floats | None = None) -> None:
        self._prior = 0.0 if prior is None else prior

    def __call__(self, counts: Floats, means: Floats, stds: Floats) -> Floats:
        return np.where(counts > 0, means, self._prior)


def build_estimator(
    estimator: str | Estimator, n_players: int, seed: int | None, prior: ArrayLike | None, **network: Any
) -> Estimator:
    """The `estimator` option as a callable. `network` holds the neural options, None where not given."""
    network = {name: value for name, value in network.items() if value is not None}
    table = None if prior is None else get_value_table(prior, MAX_STRUCTURE_PLAYERS)
    if table is not None and len(table) != 1 << n_players:
        raise ValueError(
            f"prior must have {1 << n_players} entries for {n_players} players, got {len(table)}"
        )
    if isinstance(estimator, str) and checks.is_reference(estimator):
        estimator = checks.import_callable(estimator)
    if not callable(estimator):
        checks.validate_choice(
            "estimator", estimator, ("neural", "tabular"), ", a callable, or its module:name"
        )
    if estimator == "neural":
        return NeuralEstimator(n_players, seed, table, **network)
    network.pop("device", None)
    if network:
        raise ValueError(f"{', '.join(network)} applies only to the neural estimator")
    if isinstance(estimator, str):
        return TabularEstimator(table)
    if prior is not None:
        raise ValueError("prior applies only to the neural and tabular estimators: build it into your own")
    return estimator
