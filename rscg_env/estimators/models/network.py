"""A small neural network, for games that depend on a few weighted sums of the members."""

import numpy as np
from sklearn.neural_network import MLPRegressor

from rscg_env.estimators.models import linear
from rscg_env.estimators.models.base import Data, Surrogate
from rscg_env.estimators.models.products import compute_tanh_shapley

# Tuned on votes, noisy curves and random networks of 25 to 40 players, at 2,000 and 10,000 calls.
_MAX_CALLS = 6_000
_UNITS, _ITERATIONS, _PENALTY = 10, 120, 1e-2
_SIZE_GAIN, _TREND_GAIN = 7.0, 3.0


def fit_surrogate(data: Data, rng: np.random.Generator) -> Surrogate:
    """Fit one hidden layer of tanh units."""
    data = data.limit_calls(_MAX_CALLS).unpack_pairs()
    n, mean, scale = data.members.shape[1], data.values.mean(), data.values.std() or 1.0
    trend = linear.fit_surrogate(data).shapley
    # The size and the linear trend are extra inputs, so that the optimizer need not learn them.
    trend_input = _TREND_GAIN * trend / ((data.members @ trend).std() or 1.0)
    to_inputs = np.column_stack([np.eye(n) - 1 / n, np.full(n, _SIZE_GAIN / n), trend_input])
    centre = data.members.mean(axis=0) @ to_inputs
    model = MLPRegressor(
        hidden_layer_sizes=(_UNITS,),
        activation="tanh",
        solver="lbfgs",
        alpha=_PENALTY,
        max_iter=_ITERATIONS,
        tol=0,
        random_state=int(rng.integers(2**31)),
    )
    model.fit(data.members @ to_inputs - centre, (data.values - mean) / scale)
    hidden, heights = model.coefs_
    units = zip((to_inputs @ hidden).T, centre @ hidden - model.intercepts_[0], heights * scale, strict=True)
    by_unit = [
        compute_tanh_shapley(weights, np.array([offset]), np.ones(1), height)
        for weights, offset, height in units
    ]
    shapley = np.sum(by_unit, axis=0)
    return Surrogate(lambda members: mean + scale * model.predict(members @ to_inputs - centre), shapley)
