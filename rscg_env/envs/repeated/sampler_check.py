"""A test of whether the payoffs of a user's `sampler` agree with the game's `means`.

It reads the statistics that an episode accumulates anyway, so it makes no additional call to the sampler.
"""

import warnings

import numpy as np

from rscg_env import checks
from rscg_env.envs.records import Records
from rscg_env.envs.repeated.observation import PAYOFF_BOUND
from rscg_env.games.table import StochasticGame

# For i.i.d. errors with mean 0 and a std of at most σ, exp(λ Σe − λ² (Σe² + 2 count σ²) / 6) is a
# supermartingale for every λ. The test statistic is its largest exponent, so a correct sampler exceeds this
# threshold with a probability of the order of exp(−30) = 1e-13, whatever its tails.
_THRESHOLD = 30.0
_CHECK_INTERVAL = 5  # in payoffs of one coalition


class CheckedSampler:
    """Calls games' samplers, validates their payoffs, and warns once if those contradict the means."""

    _has_warned = False

    def sample_payoff(
        self, game: StochasticGame, rng: np.random.Generator, block: int, coalitions: Records
    ) -> float:
        """One payoff of `block`. `coalitions` [2**n] are the episode's `COALITION` records."""
        assert game.sampler is not None
        name = f"the sampler's payoff for coalition {block}"
        payoff = checks.validate_real(name, game.sampler(rng, block), -PAYOFF_BOUND, PAYOFF_BOUND)
        is_due = not self._has_warned and coalitions["count"].item(block) % _CHECK_INTERVAL == 0
        if is_due and detect_mean_mismatch(statistics := coalitions[block]):
            self._has_warned = True
            warnings.warn(
                f"the sampler disagrees with the game's means, so the regret is wrong: {statistics.count} "
                f"payoffs of coalition {block} average {statistics.sample_mean:g}, but means[{block}] is "
                f"{statistics.true_mean:g} and stds[{block}] is {statistics.true_std:g}",
                stacklevel=1,
            )
        return payoff


def detect_mean_mismatch(statistics: np.record) -> bool:
    """Whether the payoffs summarized in `statistics`, a `COALITION` record, contradict its true mean."""
    error, std = statistics.sample_mean - statistics.true_mean, statistics.true_std
    if std == 0:
        # The std is undeclared. A rare large payoff that has not occurred yet explains any shortfall
        # towards 0, so only an excess counts.
        if error * statistics.true_mean <= 0:
            return False
        std = statistics.true_mean
    mean_square = error**2 + statistics.sum_of_squares / max(statistics.count, 1)
    return bool(1.5 * statistics.count * error**2 > _THRESHOLD * (mean_square + 2 * std**2))
