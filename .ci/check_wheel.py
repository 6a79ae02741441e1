"""Install a wheel or a git URL outside the checkout and use it, with this environment's dependencies."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PACKAGES = ("rscg_env", "rscg_agents", "rscg_bench")
EXAMPLE_LOG = Path(__file__).resolve().parents[1] / "examples/club.csv"

with tempfile.TemporaryDirectory() as scratch:
    site, source = Path(scratch, "site"), sys.argv[1]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True
    )

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *command], cwd=scratch, env=environment, text=True)

    shipped = {path.name for path in site.iterdir() if path.name != "bin" and path.suffix != ".dist-info"}
    assert shipped == set(PACKAGES), shipped
    for package in PACKAGES:
        assert (site / package / "py.typed").exists(), f"{package} lacks py.typed"
        assert run("-c", f"import {package}; print({package}.__file__)").startswith(str(site))
    rscg = site / "bin" / "rscg"
    assert json.loads(run(rscg, "compare", "--agents", "ppo", "--runs", "4", "--json"))
    run(rscg, "run", "paper-intervals", "--runs", "2", "--out", "intervals")
    run(rscg, "report", "intervals")
    run(
        rscg,
        "train",
        "--env",
        "RSCGMicrogrid-v0",
        "--horizon",
        "5",
        "--belief-steps",
        "2",
        "--eval-runs",
        "2",
        "--out",
        "trained",
    )
    assert Path(scratch, "trained/policy.safetensors").exists()
    assert json.loads(run(rscg, "advise", EXAMPLE_LOG, "--json"))
print(f"{source} works")
