"""Assemble the site's sources in `build/docs`: the manual, the README, the examples and the API pages."""

import importlib
import shutil
from pathlib import Path

import gymnasium

from rscg_env.registration import ENV_IDS

ROOT = Path(__file__).parents[1]
STAGING_DIRECTORY = ROOT / "build" / "docs"


def format_package_page(package):
    module = importlib.import_module(package)
    names = sorted(module.__all__, key=str.lower)
    paths = (f"{getattr(module, name).__module__}.{name}" for name in names)
    return f"# {package}\n\n{module.__doc__}\n\n" + "\n\n".join(f"::: {path}" for path in paths)


def format_envs_page():
    entry_points = (gymnasium.spec(env_id.partition(":")[2]).entry_point for env_id in ENV_IDS.values())
    blocks = (f"::: {path.replace(':', '.')}\n    options:\n      members: false" for path in entry_points)
    return "# The envs\n\n`gym.make` passes its keyword arguments to these classes.\n\n" + "\n\n".join(blocks)


def stage_pages():
    shutil.rmtree(STAGING_DIRECTORY, ignore_errors=True)
    shutil.copytree(ROOT / "docs", STAGING_DIRECTORY)
    shutil.copytree(ROOT / "examples", STAGING_DIRECTORY / "examples", ignore=shutil.ignore_patterns("__*"))
    # In the repository the examples are beside `docs`, and in the site they are inside it.
    pages = {
        path: path.read_text().replace("../examples/", "examples/")
        for path in STAGING_DIRECTORY.rglob("*.md")
    }
    for source, name in (("README.md", "index.md"), ("CHANGELOG.md", "changelog.md")):
        text = (ROOT / source).read_text().replace("](docs/", "](")
        pages[STAGING_DIRECTORY / name] = text.replace("](CHANGELOG.md", "](changelog.md")
    for package in ("rscg_env", "rscg_agents", "rscg_bench"):
        pages[STAGING_DIRECTORY / "api" / f"{package}.md"] = format_package_page(package)
    pages[STAGING_DIRECTORY / "api" / "envs.md"] = format_envs_page()
    for path, text in pages.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    stage_pages()
