"""Stacking: cross-validation of every surrogate, and the mixture with the least held-out error."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from rscg_env.arrays import Floats, Ints
from rscg_env.estimators.models import MODELS
from rscg_env.estimators.models.base import Data, Fit, Surrogate

MAX_MODELLED_PLAYERS = 1_000  # above it only the linear surrogate is fitted: the others cost n² a term
_MIN_MODELLED_ROWS = 40
_MIN_MIXTURE_ROWS = 10  # weights fitted to fewer held-out rows can be arbitrarily large
_PREDICTION_BATCH_SIZE = 500
# After each fold, a model is retained if it has this weight, or an error within this factor of the minimum.
_MIN_WEIGHT, _ERROR_FACTOR = 0.08, 1.5


class Stack(NamedTuple):
    """The mixtures of surrogates, one per fold."""

    shapley: Floats  # the mean of their Shapley values, [n]
    held_out: Floats  # each row's residual in the fold that holds it out, or 0, [rows]
    mean_residuals: Floats  # the mean of each row's residuals under all of them, [rows]
    noise: float  # the minimum noise variance that any model estimates


def stack_surrogates(
    data: Data,
    folds: Ints,
    importance: Floats,
    rng: np.random.Generator,
    on_progress: Callable[[float], None],
) -> Stack:
    """Fit the mixture that minimizes the held-out squared error, weighted by `importance` [rows].

    A row whose fold is −1 is never held out.
    """
    rows, n = data.members.shape
    names = list(MODELS) if rows >= _MIN_MODELLED_ROWS and n <= MAX_MODELLED_PLAYERS else ["linear"]
    fits, all_folds = [MODELS[name](data) for name in names], np.unique(folds[folds >= 0])
    shapley, (held_out, mean) = np.zeros((len(fits), n)), np.zeros((2, len(fits), rows))
    active_models, noise = np.arange(len(fits)), np.inf
    for fold in all_folds:
        for model in active_models:
            surrogate, predicted = _fit_and_predict(fits[model], data, np.flatnonzero(folds != fold), rng)
            shapley[model] += surrogate.shapley / len(all_folds)
            noise = min(noise, surrogate.noise)
            mean[model] += predicted / len(all_folds)
            held_out[model, folds == fold] = predicted[folds == fold]
        sqrt_weights = np.sqrt(importance / importance.max()) * ((folds >= 0) & (folds <= fold))
        predictions, targets = held_out[active_models] * sqrt_weights, data.targets * sqrt_weights
        mixture_weights = optimize.nnls(predictions.T, targets, maxiter=100 * len(fits))[0]
        if np.count_nonzero(folds >= 0) < _MIN_MIXTURE_ROWS:
            mixture_weights = np.full(len(active_models), 1 / len(active_models))
        elif fold < all_folds[-1]:
            errors = ((predictions - targets) ** 2).sum(axis=1)
            active_models = active_models[
                (mixture_weights >= _MIN_WEIGHT) | (errors <= _ERROR_FACTOR * errors.min())
            ]
        on_progress(1 / len(all_folds))
    residuals = np.where(folds >= 0, data.targets - mixture_weights @ held_out[active_models], 0.0)
    return Stack(
        mixture_weights @ shapley[active_models],
        residuals,
        data.targets - mixture_weights @ mean[active_models],
        noise,
    )


def _fit_and_predict(
    fit: Fit, data: Data, training: Ints, rng: np.random.Generator
) -> tuple[Surrogate, Floats]:
    """Fit a surrogate to the `training` rows, and return it with its predictions for all rows."""
    with warnings.catch_warnings():  # a poorly fitted model gets zero weight, so its warnings are irrelevant
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", LinAlgWarning)
        surrogate = fit(data.select_rows(training), rng)
    chunks = (
        data.select_rows(slice(start, start + _PREDICTION_BATCH_SIZE))
        for start in range(0, len(data.values), _PREDICTION_BATCH_SIZE)
    )
    return surrogate, np.concatenate([chunk.compute_targets(surrogate.predict) for chunk in chunks])
