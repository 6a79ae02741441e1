"""A single-index model, f(weights · S): for votes, capacities, bankruptcies and logistic models."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import ridge_regression

from rscg_env.arrays import Floats
from rscg_env.estimators.models.base import Data, Surrogate
from rscg_env.estimators.models.products import compute_tanh_shapley

_MAX_CALLS = 10_000
_ITERATIONS = 10
_MIN_STEPS, _MAX_STEPS = 6, 40
_EVEN_SPACING = 0.2  # the weight of uniform spacing of the steps; the remainder follows the quantiles
_OVERLAP = 1.5  # a step's width over its distance to the next
_PENALTY = 1e-6


class _Curve(NamedTuple):
    """A constant plus smooth steps, each height · tanh((z − centre) / width). The constant comes first."""

    centres: Floats
    widths: Floats
    heights: Floats

    def build_basis(self, sums: Floats) -> Floats:
        return np.column_stack([np.ones(len(sums)), np.tanh((sums[:, None] - self.centres) / self.widths)])


def fit_surrogate(data: Data, rng: np.random.Generator) -> Surrogate:
    """Levenberg–Marquardt on the weights, from a linear fit. The curve is refitted after each step."""
    data = data.limit_calls(_MAX_CALLS).unpack_pairs()
    members, n = data.members.astype(float), data.members.shape[1]
    direction = _solve_ridge(np.column_stack([members, np.ones(len(members))]), data.values, data, 1.0)[:n]
    if np.ptp(members @ direction) < _PENALTY:  # no trend to start from
        direction = rng.normal(size=direction.shape)
    curve, basis, residuals = _fit_curve(members @ direction, data)
    damping = 1e-3
    for _ in range(_ITERATIONS):
        slopes = (1 - basis[:, 1:] ** 2) @ (curve.heights[1:] / curve.widths)
        penalties = np.full(n + len(curve.heights), _PENALTY)
        penalties[:n] += damping * data.weights @ slopes**2
        jacobian = np.hstack([members * slopes[:, None], basis]) / np.sqrt(penalties)
        candidate = direction + (_solve_ridge(jacobian, residuals, data, 1.0) / np.sqrt(penalties))[:n]
        trial = _fit_curve(members @ candidate, data)
        if data.weights @ trial[2] ** 2 < data.weights @ residuals**2:
            direction, (curve, basis, residuals), damping = candidate, trial, damping / 5
        else:
            damping *= 20
    shapley = compute_tanh_shapley(direction, curve.centres, curve.widths, curve.heights[1:])
    return Surrogate(lambda members: curve.build_basis(members @ direction) @ curve.heights, shapley)


def _fit_curve(sums: Floats, data: Data) -> tuple[_Curve, Floats, Floats]:
    """Fit a curve to the values. Returns it with its basis [rows, steps + 1] and its residuals [rows]."""
    steps = min(max(math.isqrt(len(sums)) // 2, _MIN_STEPS), _MAX_STEPS)
    even, quantiles = np.linspace(sums.min(), sums.max(), steps), np.quantile(sums, np.linspace(0, 1, steps))
    centres = _EVEN_SPACING * even + (1 - _EVEN_SPACING) * quantiles
    curve = _Curve(centres, _OVERLAP * np.gradient(centres), np.zeros(steps + 1))
    basis = curve.build_basis(sums)
    heights = _solve_ridge(basis, data.values, data, _PENALTY)
    return curve._replace(heights=heights), basis, data.values - basis @ heights


def _solve_ridge(features: Floats, targets: Floats, data: Data, penalty: float) -> Floats:
    return np.asarray(
        ridge_regression(features, targets, penalty, sample_weight=data.weights, check_input=False)
    )
