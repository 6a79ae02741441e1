"""Value tables near 1 that are hard on solvers: ties, zeros, additive and negative values."""

import numpy as np

from tests.reference import build_membership

_SAMPLERS = {
    "ndcs": lambda rng, membership, sizes: sizes + np.sqrt(sizes) * rng.standard_normal(len(sizes)),
    "uniform": lambda rng, membership, sizes: sizes * rng.random(len(sizes)),
    "integer": lambda rng, membership, sizes: rng.integers(-1, 3, len(sizes)),
    "zero": lambda rng, membership, sizes: 0 * sizes,
    "sparse": lambda rng, membership, sizes: rng.normal(1, 1, len(sizes)) * (rng.random(len(sizes)) < 0.15),
    "additive": lambda rng, membership, sizes: membership @ rng.normal(0.5, 1, membership.shape[1]),
    "negative": lambda rng, membership, sizes: -sizes * rng.random(len(sizes)),
    "symmetric": lambda rng, membership, sizes: rng.integers(0, 6, len(sizes))[sizes.astype(int)] / 3,
    "voting": lambda rng, membership, sizes: (
        membership @ rng.integers(1, 4, membership.shape[1]) > membership.shape[1]
    ),
}
KINDS = list(_SAMPLERS)


def sample_degenerate_game(kind, n, rng):
    membership = build_membership(n)
    return np.append(0.0, _SAMPLERS[kind](rng, membership, membership.sum(axis=1))[1:])


def sample_counts(n, rng):
    """Often all zero, as in a first round."""
    return np.append(0.0, rng.poisson(rng.choice([0, 1, 5]), (1 << n) - 1))
