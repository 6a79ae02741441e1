"""Intervals for the mean of one state's samples, which DCI2 combines.

Each function takes the sample total, the sample count and the error probability, and broadcasts over them.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from rscg_env.arrays import Floats, Ints

type Numbers = float | Floats | Ints
type Ends = tuple[Floats, Floats]


def compute_hoeffding_interval(total: Numbers, count: Numbers, alpha: Numbers) -> Ends:
    margin: Floats = np.sqrt(np.log(2 / alpha) / (2 * count))
    return total / count - margin, total / count + margin


def compute_clopper_pearson_interval(total: Numbers, count: Numbers, alpha: Numbers) -> Ends:
    failures = count - total
    lower = special.betaincinv(np.maximum(total, 1), failures + 1, alpha / 2)
    upper = special.betainccinv(total + 1, np.maximum(failures, 1), alpha / 2)
    return np.where(total > 0, lower, 0.0), np.where(failures > 0, upper, 1.0)


def compute_wald_interval(total: Numbers, count: Numbers, alpha: Numbers) -> Ends:
    mean = total / count
    margin: Floats = -special.ndtri(alpha / 2) * np.sqrt(mean * (1 - mean) / count)
    return mean - margin, mean + margin


def compute_agresti_coull_interval(total: Numbers, count: Numbers, alpha: Numbers) -> Ends:
    """Agresti–Coull: the Wald interval after adding z²/2 successes and z²/2 failures."""
    z_squared = special.ndtri(alpha / 2) ** 2
    return compute_wald_interval(total + z_squared / 2, count + z_squared, alpha)


def compute_wilson_interval(total: Numbers, count: Numbers, alpha: Numbers) -> Ends:
    z_squared = special.ndtri(alpha / 2) ** 2
    margin: Floats = np.sqrt(z_squared * (total * (count - total) / count + z_squared / 4))
    return (total + z_squared / 2 - margin) / (count + z_squared), (total + z_squared / 2 + margin) / (
        count + z_squared
    )


INNER: dict[str, Callable[[Numbers, Numbers, Numbers], Ends]] = {
    "hoeffding": compute_hoeffding_interval,
    "clopper-pearson": compute_clopper_pearson_interval,
    "wilson": compute_wilson_interval,
    "wald": compute_wald_interval,
    "adjusted-wald": compute_agresti_coull_interval,
}
GUARANTEED_INNER = ("hoeffding", "clopper-pearson")


def get_default_inner(binary: bool) -> str:
    return "clopper-pearson" if binary else "hoeffding"
