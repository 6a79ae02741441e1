"""The training data and the result type of every surrogate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rscg_env.arrays import Bools, Floats, Ints

_SIZE_DEGREE = 7


class Data(NamedTuple):
    """Sampled coalitions `members` [rows, n], with their `values` and regression `weights` [rows].

    If each was sampled with its complement, `complements` [rows] holds the complements' values. A Shapley
    value depends only on v(S) − v(N∖S), so that difference is then the regression target. The rows are
    shuffled, so that any prefix is a representative sample.
    """

    members: Bools
    values: Floats
    complements: Floats | None
    weights: Floats

    @property
    def paired(self) -> bool:
        return self.complements is not None

    @property
    def targets(self) -> Floats:
        return self.values if self.complements is None else self.values - self.complements

    def select_rows(self, indices: Ints | slice) -> Data:
        complements = None if self.complements is None else self.complements[indices]
        return Data(self.members[indices], self.values[indices], complements, self.weights[indices])

    def limit_calls(self, calls: int) -> Data:
        """Return the first rows that hold at most `calls` values."""
        return self.select_rows(slice(calls // 2 if self.paired else calls))

    def unpack_pairs(self) -> Data:
        """Return the same values, with each complement in a separate row."""
        if self.complements is None:
            return self
        members, values = np.vstack([self.members, ~self.members]), np.append(self.values, self.complements)
        return Data(members, values, None, np.tile(self.weights, 2))

    def compute_targets(self, function: Callable[[Bools], NDArray[np.floating]]) -> Floats:
        """Return the `targets` of the game `function` at `members`."""
        values = function(self.members)
        return np.asarray(values - function(~self.members) if self.paired else values)


class Surrogate(NamedTuple):
    """A game `predict`, from membership [rows, n] to values [rows], and its Shapley values [n].

    `shapley` is defined up to a constant common to all players, since v(N) − v(∅) fixes the sum, so it
    may omit terms that depend only on the coalition size. `noise` is the estimated noise variance of a
    target, if the model has one.
    """

    predict: Callable[[Bools], Floats]
    shapley: Floats
    noise: float = np.inf


Fit = Callable[[Data, np.random.Generator], Surrogate]
# A learner may choose a few hyperparameters on all the data. Its `Fit` then sees one fold's training rows.
Learner = Callable[[Data], Fit]


def make_untuned_learner(fit: Fit) -> Learner:
    """Wrap `fit` in a `Learner` that has no hyperparameters."""
    return lambda data: fit


def rescale_sizes(sizes: Ints, n: int) -> Floats:
    """Map `sizes` from [0, n] to [−1, 1] on a logit scale, since values change fastest at both ends."""
    return np.asarray(np.log((sizes + 0.5) / (n - sizes + 0.5)) / np.log(2 * n + 1))


def build_size_polynomials(sizes: Ints, n: int, degree: int) -> Floats:
    """Return a basis [rows, degree + 1] of smooth functions of the size. The first column is constant."""
    return np.asarray(np.polynomial.chebyshev.chebvander(rescale_sizes(sizes, n), degree), np.float64)


def build_linear_features(members: Bools) -> Floats:
    """Return the membership in the first n columns, followed by smooth functions of the size."""
    return np.hstack([members, build_size_polynomials(members.sum(axis=1), members.shape[1], _SIZE_DEGREE)])
