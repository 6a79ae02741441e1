"""Atomic file writes."""

import os
import stat

import pytest

from rscg_env.atomic import write_atomically


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_write_atomically_follows_symlink_and_preserves_mode(tmp_path, mode):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("old")
    file.chmod(mode)
    link.symlink_to("file")
    write_atomically(link, b"new")
    assert link.is_symlink() and file.read_text() == "new"
    assert stat.S_IMODE(file.stat().st_mode) == mode
    assert sorted(tmp_path.iterdir()) == [file, link]


def test_write_atomically_uses_default_mode_and_supports_longest_name(tmp_path):
    baseline, new = tmp_path / "plain", tmp_path / ("n" * 255)
    baseline.touch()
    write_atomically(new, b"")
    assert new.stat().st_mode == baseline.stat().st_mode


def test_write_atomically_supports_fifo(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / "pipe", b"through")
        assert reader.read() == b"through"
