import numpy as np

from rscg_env.estimators.pooled import _MIN_UNANIMOUS_SAMPLES, _compute_unanimous_bounds


def test_unanimous_bounds_cover_in_worst_case():
    """A near-dictator in one state is a near-dummy in the other, so most samples are unanimous."""
    rng, shares, counts = np.random.default_rng(0), np.array([0.5, 0.5]), np.array([100, 100])
    for error_rates in ([0.017, 0], [0, 0.017], [0.009, 0.009], [0.012, 0]):
        probabilities = np.abs([1, 0] - np.array(error_rates))
        totals = rng.binomial(100, probabilities[:, None], (2, 20_000))
        result = _compute_unanimous_bounds(shares, counts, totals, 0.2)
        assert (
            np.mean((result.lower <= shares @ probabilities) & (shares @ probabilities <= result.upper)) > 0.8
        )
    probability = np.linspace(0, 1, 1001)
    terms = (probability * np.exp(1 - probability)) ** _MIN_UNANIMOUS_SAMPLES
    assert (terms + terms[::-1]).max() <= 1 + 1e-12
