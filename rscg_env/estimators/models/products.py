"""The exact Shapley value of a sum of products over the players, the form of every surrogate."""

import numpy as np
from numpy.typing import NDArray

from rscg_env.arrays import Floats
from rscg_env.compiled import summing_kernel

type Factors = NDArray[np.inexact]  # real or complex

_TANH_CUTOFF = 14.0  # beyond which tanh is ±1, and its spectrum 0, to about 10⁻⁹


def compute_size_weights(n: int) -> Floats:
    """Return n / (k(n − k)) for each size k [n + 1], and 0 at both ends.

    Player i's Shapley value is a constant plus the sum over k of this times the mean, over the coalitions of
    size k, of v(S)·[i ∈ S].
    """
    sizes = np.arange(1, n)
    return np.pad(n / (sizes * (n - sizes)), 1)


def compute_product_shapley(
    by_size: Factors, absent: NDArray[np.number | np.bool_], present: NDArray[np.number | np.bool_]
) -> Floats:
    """Return the Shapley values [n], up to a common constant, of a sum of products over the players.

    The game is the real part of Σₜ by_size[t, |S|] · Πⱼ (present[t, j] if j ∈ S, else absent[t, j]).
    `present` is [terms, n]; `absent` broadcasts to that, and `by_size` to [terms, n + 1].
    """
    terms, n = present.shape
    weights = np.broadcast_to(by_size * compute_size_weights(n), (terms, n + 1))
    arrays = (weights, np.broadcast_to(absent, present.shape), present)
    dtype = np.result_type(*arrays)
    return _sum_over_sizes(*(np.array(array, dtype, order="C") for array in arrays))


def compute_tanh_shapley(direction: Floats, centres: Floats, widths: Floats, heights: Floats) -> Floats:
    """As `compute_product_shapley`, for Σᵤ heightsᵤ · tanh((z − centresᵤ) / widthsᵤ), with z = direction · S.

    tanh(u) is the integral of sin(ωu) / sinh(πω/2) over ω > 0, and exp(iωz) is a product over the players.
    """
    ends = np.array([[direction.clip(max=0).sum()], [direction.clip(min=0).sum()]])
    # The midpoint rule repeats the step at a distance of 2π/spacing, which must exceed the range of z.
    spacing = 2 * np.pi / (np.abs(ends - centres).max() + _TANH_CUTOFF * widths.max())
    frequencies = np.arange(spacing / 2, _TANH_CUTOFF / widths.min(), spacing)[:, None]
    decay = np.exp(-np.pi / 2 * frequencies * widths)
    amplitudes = 2 * spacing * widths * decay / (1 - decay**2) * np.exp(-1j * frequencies * centres) @ heights
    return compute_product_shapley(
        -1j * amplitudes[:, None], np.ones(1), np.exp(1j * frequencies * direction)
    )


@summing_kernel
def _sum_over_sizes(weights: Factors, absent: Factors, present: Factors) -> Floats:
    """`means[j, k]` is the mean product over the subsets of size k of the first j players.

    The reverse pass of the recursion attributes the weighted sum of `means[n]` to the present players.
    """
    terms, n = present.shape
    values, means = np.zeros(n), np.zeros((n + 1, n + 1), present.dtype)
    means[0, 0] = 1
    for term in range(terms):
        for j in range(n):
            absent_factor, present_factor = absent[term, j] * (1 / (j + 1)), present[term, j] * (1 / (j + 1))
            means[j + 1, 0] = absent[term, j] * means[j, 0]
            for k in range(1, j + 2):
                means[j + 1, k] = (j + 1 - k) * absent_factor * means[j, k] + k * present_factor * means[
                    j, k - 1
                ]
        adjoint = weights[term].copy()
        for j in range(n - 1, -1, -1):
            absent_factor, present_factor = absent[term, j] * (1 / (j + 1)), present[term, j] * (1 / (j + 1))
            total = 0.0
            for k in range(j + 1):
                joined = (k + 1) * present_factor * adjoint[k + 1]
                total += (joined * means[j, k]).real
                adjoint[k] = (j + 1 - k) * absent_factor * adjoint[k] + joined
            values[j] += total
    return values
