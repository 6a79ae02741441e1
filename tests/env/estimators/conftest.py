import pytest

from rscg_env.estimators import stacking


@pytest.fixture
def linear_only(monkeypatch):
    """Speeds up tests of the sampling and the call counts, which are independent of the surrogate."""
    monkeypatch.setattr(stacking, "MAX_MODELLED_PLAYERS", 0)
