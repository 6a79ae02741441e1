"""Fixtures for experiments on a user's project, locally and on a Dask cluster."""

import subprocess

import pytest

from rscg_bench import run_experiment
from tests.bench.experiments.project import (
    start_process,
    write_project,
)

DASK_NODE = """
import asyncio, sys, distributed
from distributed import Scheduler, Worker
async def run_node(address, threads, missing_modules):
    sys.modules.update(dict.fromkeys(missing_modules))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    async with Worker(address, nthreads=threads, **loopback) if address else Scheduler(**loopback) as node:
        print(node.address, flush=True)
        await node.finished()
asyncio.run(run_node(sys.argv[1], int(sys.argv[2]), sys.argv[3:]))
"""


@pytest.fixture
def spec(tmp_path):
    return write_project(tmp_path / "project")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    directory = tmp_path_factory.mktemp("expected")
    return run_experiment(write_project(directory), directory / "out")


@pytest.fixture
def start_dask_node(tmp_path):
    """Starts a Dask scheduler, or a worker for one, on this machine and in an empty directory."""
    pytest.importorskip("distributed")
    (tmp_path / "empty").mkdir()
    nodes = []

    def start_node(scheduler="", threads=1, missing_modules=()):
        options = {
            "block_file": tmp_path / "block_file",
            "cwd": tmp_path / "empty",
            "stdout": subprocess.PIPE,
        }
        nodes.append(start_process("-c", DASK_NODE, scheduler, threads, *missing_modules, **options))
        return nodes[-1], nodes[-1].stdout.readline().strip()

    yield start_node
    for node in nodes:
        node.kill()
        node.communicate()
