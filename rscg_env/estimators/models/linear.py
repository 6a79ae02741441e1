"""A coefficient per member, plus a smooth function of the size. It needs the fewest calls."""

import numpy as np
from sklearn.linear_model import Ridge

from rscg_env.arrays import Floats
from rscg_env.estimators.models.base import Data, Surrogate, build_linear_features

_MAX_CALLS = 100_000


def fit_surrogate(data: Data, rng: np.random.Generator | None = None) -> Surrogate:
    """Fit a ridge regression. A member's coefficient is its Shapley value."""
    data = data.limit_calls(_MAX_CALLS)
    model = Ridge(fit_intercept=False).fit(
        data.compute_targets(build_linear_features), data.targets, data.weights
    )
    slopes: Floats = model.coef_
    return Surrogate(lambda members: build_linear_features(members) @ slopes, slopes[: data.members.shape[1]])
