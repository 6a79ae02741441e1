import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import rscg_env as rs
from rscg_env.estimators.models import MODELS, gaussian_process
from rscg_env.estimators.models.base import Data
from rscg_env.estimators.models.stepwise import select_columns
from tests.env.estimators.games import evaluate_mixed_game


def sample_data(paired, rows=80, n=8):
    rng = np.random.default_rng(0)
    members = rng.random((rows, n)) < rng.random((rows, 1))
    return Data(
        members,
        evaluate_mixed_game(members),
        evaluate_mixed_game(~members) if paired else None,
        np.ones(rows),
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_surrogate_fits_data_and_returns_its_shapley_values(name, paired):
    data = sample_data(paired)
    surrogate = MODELS[name](data)(data, np.random.default_rng(0))
    assert np.ptp(rs.shapley(rs.FunctionGame(surrogate.predict, 8)) - surrogate.shapley) < 1e-7
    assert np.std(data.targets - data.compute_targets(surrogate.predict)) < 0.4 * data.targets.std()


@pytest.mark.parametrize("paired", [False, True])
def test_likelihood_gradient_matches_finite_differences(paired):
    data, logs = sample_data(paired, 30), np.random.default_rng(0).normal(0, 0.3, 24)

    def compute_loss(logs):
        kernel = gaussian_process._Kernel.from_logs(logs, 8, paired)
        return gaussian_process._compute_negative_log_likelihood(kernel, data, data.targets / 10)

    assert_allclose(
        compute_loss(logs)[1], optimize.approx_fprime(logs, lambda logs: compute_loss(logs)[0]), atol=1e-4
    )


def test_select_columns_removes_redundant_column():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 6))
    features[:, 0] = features[:, 1] + features[:, 2] + 0.6 * rng.normal(size=200)  # the best column alone
    targets = features[:, 1] + features[:, 2] + 0.01 * rng.normal(size=200)
    selected, slopes = select_columns(
        np.column_stack([features, targets]), np.array([5]), np.full(6, 10.0), 6
    )
    assert selected.tolist() == [1, 2]
    assert_allclose(slopes, np.linalg.lstsq(features[:, 1:3], targets)[0])
