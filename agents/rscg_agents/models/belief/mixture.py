"""A Gaussian mixture over each coalition's mean."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

_NEWTON_STEPS = 2


class Mixture(NamedTuple):
    """On the normalized scale. The first three fields are [components, coalitions, batch]."""

    log_weights: Tensor
    means: Tensor
    variances: Tensor
    noise_variance: Tensor  # [coalitions, batch], of one payoff

    def condition_on_payoffs(self, counts: Tensor, sample_means: Tensor) -> Self:
        """The conjugate update on each coalition's own payoffs.

        It makes the mean tend to the sample mean, whatever the weights of the network.
        """
        shrinkage = self.noise_variance / (self.noise_variance + counts * self.variances)
        means = sample_means + shrinkage * (self.means - sample_means)
        return self._replace(means=means, variances=self.variances * shrinkage)

    def compute_moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation."""
        weights = self.log_weights.exp()
        mean = (weights * self.means).sum(0)
        return mean, (weights * (self.variances + (self.means - mean) ** 2)).sum(0).sqrt()

    def compute_expectile(self, mean: Tensor, std: Tensor, odds: Tensor) -> Tensor:
        """Solve z = odds · E[max(Z − z, 0)], where Z is the mixture standardized by `mean` and `std`."""
        weights, offsets = self.log_weights.exp(), (self.means - mean) / std
        scales, component_odds = self.variances.sqrt() / std, odds * weights
        density_weights = weights * scales / math.sqrt(2 * math.pi)
        # Newton's method starts from the highest approximate solution for one component alone.
        gaussian_expectiles = (1 + 2 * (component_odds / 6).log1p()).sqrt() - 1
        expectile = (offsets * component_odds / (1 + component_odds) + scales * gaussian_expectiles).amax(0)
        for _ in range(_NEWTON_STEPS):
            distances = (offsets - expectile) / scales
            tail_masses = weights * torch.special.ndtr(distances)
            tail_means = tail_masses * offsets + density_weights * (distances.square() / -2).exp()
            expectile = odds * tail_means.sum(0) / (1 + odds * tail_masses.sum(0))
        return expectile

    def compute_log_density(self, values: Tensor, smoothing_std: float) -> Tensor:
        """Up to a constant, after convolution with a Gaussian of `smoothing_std`."""
        variances = self.variances + smoothing_std**2
        exponents = (variances.log() + (values - self.means) ** 2 / variances) / -2
        return (self.log_weights + exponents).logsumexp(0)
