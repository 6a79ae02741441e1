"""Scale-invariant, bounded observations, from which a default policy network can learn."""

import numpy as np
from gymnasium import spaces

from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.compiled import summing_kernel
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.actions import attach_rules
from rscg_env.envs.repeated.observation import (
    AnyObservation,
    add_feature_space,
    make_statistics_space,
    read_count,
    read_mean,
    read_time_left,
    split_features,
)
from rscg_env.games.coalitions import get_coalition_sizes
from rscg_env.wrappers.base import Wrapper
from rscg_env.wrappers.scaled_pairs import ScaledPairs
from rscg_env.wrappers.transform import Transform

_BOUND = 5.0
# Both were tuned on NDCS, uniform, normal and roles games of 5 and 7 players, over 100 rounds.
PRIOR_COUNT = 0.5  # the pseudo-count of the prior that a coalition earns the mean payoff per member
BONUS_SCALE = 2.5  # standard deviations above the estimate, at the start of an episode
_RESOLUTION = 1e-6  # gains below this fraction of the float32 means are rounding error


class _ScaledCoalitions(Transform):
    kind = "observation"

    def __init__(self, env: AnyEnv) -> None:
        structures = get_setting(env, "structures")
        self._coalitions = np.flatnonzero(structures.allowed)
        self._sizes = get_coalition_sizes(structures.n_players)[self._coalitions]
        n_players, feature_count = structures.n_players, get_setting(env, "feature_count")
        self._raw_space = make_statistics_space(n_players)
        scaled_space = spaces.Box(-_BOUND, _BOUND, (2 * len(self._coalitions) + 1,), np.float32)
        self.env_space = add_feature_space(self._raw_space, n_players, feature_count)
        self.agent_space = add_feature_space(attach_rules(scaled_space, structures), n_players, feature_count)

    def __call__(self, observations: AnyObservation) -> AnyObservation:
        statistics, features = split_features(observations)
        raw = np.require(statistics, np.float32, ["C", "W"])
        scaled = np.empty((len(raw), 2 * len(self._coalitions) + 1), np.float32)
        has_raw_shape = raw.shape[1:] == self._raw_space.shape
        if not (has_raw_shape and _scale_statistics(raw, self._coalitions, self._sizes, scaled)):
            raise ValueError("ScaledObservation needs raw observations: put VecNormalize outside it")
        return scaled if features is None else {"statistics": scaled, "features": features}


@summing_kernel
def _scale_statistics(
    observations: Observations, coalitions: Ints, sizes: Floats, scaled: Observations
) -> bool:
    """Fill `scaled` for the allowed `coalitions` of these `sizes`. Returns False if a count is negative."""
    root_sizes, bounds, coalition_count = np.sqrt(sizes), np.empty(len(sizes)), len(sizes)
    for row, observation in enumerate(observations):
        member_mean, member_std = _estimate_member_payoff(observation, coalitions, sizes)
        time_left = float(read_time_left(observation))
        bonus = BONUS_SCALE * np.sqrt(time_left)
        for index, coalition in enumerate(coalitions):
            count = float(read_count(observation, coalition))
            if count < 0:
                return False
            bounds[index], scaled[row, coalition_count + index] = bonus * root_sizes[index], 0
            if count:
                weight = count / (count + PRIOR_COUNT)
                gain = (read_mean(observation, coalition) - member_mean * sizes[index]) / member_std
                bounds[index] = weight * gain + bounds[index] * np.sqrt(1 - weight)
                scaled[row, coalition_count + index] = 1 - 1 / np.sqrt(count + 1)
        # Subtracting a constant per member preserves the order of the structures.
        per_member, factor = bounds.sum() / sizes.sum(), coalition_count / root_sizes.sum()
        for index in range(coalition_count):
            bound = (bounds[index] - per_member * sizes[index]) * factor
            scaled[row, index] = min(max(bound, -_BOUND), _BOUND)
        scaled[row, -1] = 2 * time_left - 1
    return True


@summing_kernel
def _estimate_member_payoff(
    observation: Observations, coalitions: Ints, sizes: Floats
) -> tuple[float, float]:
    """The mean payoff per member and its standard deviation, over the observed coalitions."""
    observed_count = total = total_size = sum_of_squares = max_magnitude = 0.0
    for index, coalition in enumerate(coalitions):
        if read_count(observation, coalition) > 0:
            mean = float(read_mean(observation, coalition))
            observed_count, max_magnitude = observed_count + 1, max(max_magnitude, abs(mean))
            total, total_size = total + mean, total_size + sizes[index]
    member_mean = total / max(total_size, 1)
    for index, coalition in enumerate(coalitions):
        if read_count(observation, coalition) > 0:
            residual = read_mean(observation, coalition) - member_mean * sizes[index]
            sum_of_squares += residual**2 / sizes[index]
    return member_mean, np.sqrt(sum_of_squares / max(observed_count, 1)) + _RESOLUTION * max_magnitude or 1.0


class ScaledObservation(Wrapper):
    """Replaces the observation by statistics between −5 and 5 that do not depend on the payoffs' unit.

    On `RSCG-v0` these are an upper confidence bound on each allowed coalition's gain, in the order of their
    bitmasks; then 1 − 1/√(count + 1) for each; then the time left, from 1 down to −1. The bounds are high
    for rarely formed coalitions, so a policy that follows them explores. Features pass through unchanged.
    It also wraps `Teams-v0`, and takes a single, vector or Stable-Baselines3 env.
    """

    transforms = {"rscg": _ScaledCoalitions, "teams": ScaledPairs}  # noqa: RUF012
