"""Argument validation."""

import pytest

from rscg_env.checks import validate_choice


def test_validate_choice_truncates_long_list_but_suggests_from_all():
    with pytest.raises(ValueError, match=r"Did you mean 'zoe'\? Allowed: 0, 1, .*, 39 and 1,961 more$"):
        validate_choice("player", "zoë", [*map(str, range(2000)), "zoe"])
