"""A Gaussian process, for games with many small interactions, such as fitted models.

The game is a linear part plus amplitude(S) · f(S). The covariance of f falls by a factor for each player on
whom two coalitions differ, and with the gap between their sizes. The log of the amplitude is linear in the
members and smooth in the size. All are products over the players, as `compute_product_shapley` needs.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from sklearn.kernel_ridge import KernelRidge

from rscg_env.arrays import Bools, Floats
from rscg_env.estimators.models.base import (
    Data,
    Fit,
    Surrogate,
    build_linear_features,
    build_size_polynomials,
    rescale_sizes,
)
from rscg_env.estimators.models.products import compute_product_shapley

_MAX_ROWS = 3_000  # the cost is cubic in these
_TUNING_ROWS, _TUNING_STEPS = 500, 20
_AMPLITUDE_DEGREE = 4
_JITTER = 1e-7


class _Prior(NamedTuple):
    """A normal prior on a group of log hyperparameters, and the optimiser's step size for them."""

    mean: float
    deviation: float
    step: float


# Tuned on tree ensembles, networks, maxima and coverage functions of 22 to 40 players, at 2,000 calls.
_PRIORS = {
    "total_decay": _Prior(1.1, 2.2, 0.3),
    "size_decay": _Prior(0.0, 1.8, 0.7),
    "noise": _Prior(-4.0, 3.3, 1.0),
    "amplitude": _Prior(-1.0, 3.0, 0.15),
    "amplitude_by_size": _Prior(0.0, 1.0, 0.15),
    "decay_by_player": _Prior(0.0, 1.0, 0.7),
    "amplitude_by_player": _Prior(0.0, 0.3, 0.12),
}


class _Kernel(NamedTuple):
    """`decays` weighs the kernel inputs, and `amplitudes` the amplitude features."""

    decays: Floats
    amplitudes: Floats
    noise: float
    paired: bool

    @classmethod
    def from_logs(cls, logs: Floats, n: int, paired: bool) -> _Kernel:
        """Build a kernel from log hyperparameters in the order of `_PRIORS`."""
        total_decay, size_decay, noise = logs[:3]
        by_size, decay_by_player, by_player = np.split(logs[3:], [-2 * n, -n])
        log_decays = np.append(total_decay + decay_by_player - np.log(n), size_decay)
        return cls(np.exp(log_decays), np.append(by_size, by_player), float(np.exp(noise)) + _JITTER, paired)

    def compute_amplitude(self, members: Bools) -> Floats:
        return np.asarray(np.exp(_build_amplitude_features(members, self.paired) @ self.amplitudes))

    def compute_covariance(self, first: Bools, second: Bools) -> Floats:
        """Return the covariances [first, second] of amplitude · f."""
        sides = []
        for members in (first, second):
            inputs = _build_inputs(members) * np.sqrt(2 * self.decays)
            sides.append((inputs, np.log(self.compute_amplitude(members)) - (inputs**2).sum(axis=1) / 2))
        (first_inputs, first_logs), (second_inputs, second_logs) = sides
        logs = np.column_stack([first_inputs, first_logs, np.ones(len(first_inputs))])
        logs = logs @ np.column_stack([second_inputs, np.ones(len(second_inputs)), second_logs]).T
        return np.asarray(np.exp(logs, out=logs))


def _build_inputs(members: Bools) -> Floats:
    """Return the kernel inputs. A coalition's complement has the negated inputs."""
    return np.column_stack([members - 0.5, rescale_sizes(members.sum(axis=1), members.shape[1])])


def _build_amplitude_features(members: Bools, paired: bool) -> Floats:
    """Return size polynomials and centred membership. If `paired`, averaged with the complement's."""
    sizes, n = members.sum(axis=1), members.shape[1]
    features = np.hstack([build_size_polynomials(sizes, n, _AMPLITUDE_DEGREE), members - sizes[:, None] / n])
    return (features + _build_amplitude_features(~members, False)) / 2 if paired else features


def _build_linear_inputs(members: Bools) -> Floats:
    features, n = build_linear_features(members), members.shape[1]
    features[:, :n] = (features[:, :n] - 0.5) / np.sqrt(n)
    return features


def _compute_target_covariance(kernel: _Kernel, data: Data, nonlinear: Floats) -> Floats:
    """Return the covariance of the targets, given that of their `nonlinear` part."""
    features = data.compute_targets(_build_linear_inputs)
    covariance: Floats = features @ features.T
    covariance += nonlinear
    covariance[np.diag_indices_from(covariance)] += (
        kernel.noise * kernel.compute_amplitude(data.members) ** 2 + _JITTER
    )
    return covariance


def tune_kernel(data: Data) -> Fit:
    """Select the kernel by its posterior probability on the first `_TUNING_ROWS` rows."""
    data, n = data.select_rows(slice(_TUNING_ROWS)), data.members.shape[1]
    counts = [1, 1, 1, 1, _AMPLITUDE_DEGREE, n, n]
    means, deviations, steps = np.repeat(list(_PRIORS.values()), counts, axis=0).T
    centre, scale = 0.0 if data.paired else data.targets.mean(), data.targets.std() or 1.0

    @np.errstate(over="ignore", invalid="ignore")
    def compute_loss(offsets: Floats) -> tuple[float, Floats]:
        kernel, scores = (
            _Kernel.from_logs(means + offsets * steps, n, data.paired),
            offsets * steps / deviations,
        )
        value, gradient = _compute_negative_log_likelihood(kernel, data, (data.targets - centre) / scale)
        return value + scores @ scores / 2, (gradient + scores / deviations) * steps

    result = optimize.minimize(
        compute_loss,
        np.zeros(len(means)),
        jac=True,
        method="L-BFGS-B",
        options={"maxfun": _TUNING_STEPS, "maxiter": _TUNING_STEPS},
    )
    return partial(_fit_surrogate, _Kernel.from_logs(means + result.x * steps, n, data.paired), centre, scale)


def _compute_negative_log_likelihood(kernel: _Kernel, data: Data, targets: Floats) -> tuple[float, Floats]:
    """Return the negative log likelihood, and its gradient in the order of `_PRIORS`."""
    members, n = data.members, data.members.shape[1]
    blocks = {1: kernel.compute_covariance(members, members)}
    if data.paired:
        blocks[-1] = -kernel.compute_covariance(~members, members)
    factor, failed = linalg.lapack.dpotrf(
        _compute_target_covariance(kernel, data, blocks[1] + blocks.get(-1, 0.0)), lower=True
    )
    if failed or not np.isfinite(factor.diagonal()).all():  # not positive definite: force a shorter step
        return 1e12, np.zeros(2 + len(kernel.decays) + len(kernel.amplitudes))
    inverse = linalg.lapack.dpotri(factor, lower=True)[0]
    inverse = inverse + inverse.T - np.diag(inverse.diagonal())
    dual = inverse @ targets
    # The derivative in any hyperparameter is half the sum of this, times the covariance's derivative.
    sensitivity = inverse - np.outer(dual, dual)
    by_noise = kernel.noise * kernel.compute_amplitude(members) ** 2 * sensitivity.diagonal()
    inputs, by_row, by_decay = _build_inputs(members), by_noise, np.zeros(n + 1)
    for sign, block in blocks.items():
        weighted = sensitivity * block
        totals = weighted.sum(axis=1)
        by_decay += kernel.decays * (sign * (weighted @ inputs * inputs).sum(axis=0) - totals @ inputs**2)
        by_row = by_row + totals
    by_size, by_player = np.split(by_row @ _build_amplitude_features(members, data.paired), [-n])
    gradient = [
        np.array([by_decay[:n].sum(), by_decay[n], by_noise.sum() / 2]),
        by_size,
        by_decay[:n],
        by_player,
    ]
    return float(targets @ dual / 2 + np.log(factor.diagonal()).sum()), np.concatenate(gradient)


def _fit_surrogate(
    kernel: _Kernel, centre: float, scale: float, data: Data, rng: np.random.Generator
) -> Surrogate:
    data = data.select_rows(slice(_MAX_ROWS))
    covariance = _compute_target_covariance(
        kernel, data, data.compute_targets(partial(kernel.compute_covariance, second=data.members))
    )
    dual = KernelRidge(alpha=0.0, kernel="precomputed").fit(covariance, data.targets - centre).dual_coef_
    slopes, n = dual @ data.compute_targets(_build_linear_inputs), data.members.shape[1]

    def predict_values(members: Bools) -> Floats:
        return np.asarray(
            centre
            + _build_linear_inputs(members) @ slopes
            + kernel.compute_covariance(members, data.members) @ dual
        )

    shapley = slopes[:n] / np.sqrt(n) + _compute_shapley(kernel, data.members, dual)
    return Surrogate(
        predict_values, shapley, kernel.noise * np.median(kernel.compute_amplitude(data.members) * scale) ** 2
    )


def _compute_shapley(kernel: _Kernel, members: Bools, dual: Floats) -> Floats:
    """Return the Shapley values of Σ dual · k(S, members), whose terms factor over the players and |S|."""
    n = members.shape[1]
    by_player = np.zeros(n) if kernel.paired else kernel.amplitudes[-n:]
    differing = np.exp(-kernel.decays[:n])
    present = np.where(members, 1.0, differing) * np.exp(by_player)
    # Dividing the amplitude of one coalition of each size by its players' factors leaves that of the size.
    first_players = np.tri(n + 1, n, -1, dtype=np.bool_)
    by_size = kernel.compute_amplitude(first_players) / np.exp(first_players @ by_player)
    gaps = rescale_sizes(np.arange(n + 1), n) - rescale_sizes(members.sum(axis=1), n)[:, None]
    by_size = (
        (dual * kernel.compute_amplitude(members))[:, None] * by_size * np.exp(-kernel.decays[n] * gaps**2)
    )
    return compute_product_shapley(by_size, np.where(members, differing, 1.0), present)
