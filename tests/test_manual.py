"""The examples, and the Python in the README and docs, run as written."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from tests.commands import run_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def steps(page):
    """A page's Python blocks and, in a tutorial, its `rscg` commands but for those said to take minutes."""
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield block
        elif page.parent.name == "tutorials":
            lines = block.replace("\\\n", " ").splitlines()
            commands = (line for line in lines if line.startswith("rscg ") and not line.endswith("minutes"))
            yield from (shlex.split(line, comments=True)[1:] for line in commands)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_example_runs(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert re.search(r"regret -?\d|from \d+ calls", capsys.readouterr().out)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(steps(page))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_page_runs(page):
    namespace = {"__name__": "__main__"}
    for step in steps(page):
        if isinstance(step, str):
            exec(compile(step, page.name, "exec"), namespace)
        else:
            run_command(*step)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
