"""Expansion of user-supplied paths."""

from pathlib import Path

from rscg_env.paths import expand_user_path


def test_expand_user_path_expands_only_home_prefix(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert expand_user_path("~/a") == tmp_path / "a"
    assert expand_user_path("~$draft.csv") == Path("~$draft.csv")
