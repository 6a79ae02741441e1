import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rscg_env.estimators.inner import INNER


@pytest.mark.parametrize("successes", [0, 3, 20])
def test_binomial_intervals_match_scipy(successes):
    for inner, scipy_method in (("clopper-pearson", "exact"), ("wilson", "wilson")):
        expected = stats.binomtest(successes, 20).proportion_ci(0.9, scipy_method)
        assert_allclose(INNER[inner](successes, 20, 0.1), expected, atol=1e-9)
    # Agresti and Coull's interval has Wilson's centre and contains it.
    wilson, adjusted = (INNER[name](successes, 20, 0.1) for name in ("wilson", "adjusted-wald"))
    assert sum(adjusted) == pytest.approx(sum(wilson)) and adjusted[0] < wilson[0]
