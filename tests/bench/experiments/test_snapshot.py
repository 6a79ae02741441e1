"""The user's modules and files: hashed, and sent to workers that cannot read them."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from rscg_bench import AgentError, load_results, run_experiment
from rscg_bench.experiments.plan import make_plan
from rscg_bench.experiments.shards import run_shard, run_worker_shard
from rscg_bench.experiments.snapshot import hash_user_inputs
from rscg_bench.experiments.spec import read_spec
from tests.bench.experiments.project import assert_same_numbers

SMALL_SPEC = {"runs": 2, "options": {"n_players": 3, "horizon": 4}}


AGENT = """
import numpy as np
{imports}

class Agent:
    def __init__(self, env, seed):
        pass

    def predict(self, obs, **_):
        {statement}
        return np.full(len(obs), {action}), None
"""


CYCLIC_MODULE = """
import dataclasses, enum, functools
import kit.agent

chosen = 0

class Step(enum.IntEnum):
    ONE = 1

@dataclasses.dataclass
class Choice:
    step: Step = Step.ONE

@functools.cache
def count(number):
    return number and count(number - 1) + Choice().step

def choose():
    global chosen
    chosen = globals()["count"](3)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def write_file(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def write_agent(name="mine.py", imports="", statement="pass", action=0):
    write_file(name, AGENT.format(imports=imports, statement=statement, action=action))


def plan_agents(*agents, **overrides):
    return make_plan(*read_spec(SMALL_SPEC | {"agents": list(agents)} | overrides))


def compute_regrets(plan, pickled_snapshot=None):
    shard = next(plan.iter_shards())
    _, columns, _ = (
        run_worker_shard(shard, pickled_snapshot) if pickled_snapshot else run_shard(shard, plan.snapshot)
    )
    assert not isinstance(columns, AgentError), columns
    return columns["regret"].tolist()


def test_cyclic_modules_play_the_same_without_their_files():
    write_file("kit/cyclic.py", CYCLIC_MODULE)
    write_file("kit/late.py", "EXTRA = 1")
    statement = "from . import late; kit.cyclic.choose()"
    write_agent("kit/agent.py", "import kit.cyclic", statement, "kit.cyclic.chosen + late.EXTRA")
    write_agent("four.py", action=4)
    plan, expected = plan_agents("kit.agent:Agent"), compute_regrets(plan_agents("four:Agent"))
    assert set(plan.snapshot.hashes) == {"module kit.agent", "module kit.cyclic", "module kit.late"}
    pickled_snapshot = pickle.dumps(plan.snapshot)
    shutil.rmtree("kit")
    assert compute_regrets(plan, pickled_snapshot) == compute_regrets(plan) == expected
    assert "kit" not in sys.modules


def test_snapshot_excludes_an_installed_library_on_the_path(monkeypatch):
    write_file("vendor/shelf/__init__.py", "import threading\nLOCK = threading.Lock()")
    write_file("vendor/shelf-1.0.dist-info/RECORD", "shelf/__init__.py,,\n")
    write_file("vendor/helper.py", "")
    Path("vendor/numpy").symlink_to(Path(np.__file__).parent)
    monkeypatch.syspath_prepend(Path("vendor").absolute())
    write_agent(imports="import helper, shelf")
    try:
        plan = plan_agents("mine:Agent")
        assert set(plan.snapshot.hashes) == {"module mine", "module helper"}
        assert set(pickle.loads(pickle.dumps(plan.snapshot)).code.sources) == {"mine", "helper"}
    finally:
        del sys.modules["shelf"]


def test_snapshot_reads_an_edited_module_that_is_already_imported(monkeypatch):
    write_agent(action=1)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path.cwd())
    old_module, before = __import__("mine"), compute_regrets(plan_agents("mine:Agent"))
    write_agent(action=2)
    after = compute_regrets(plan_agents("mine:Agent"))
    assert sys.modules.pop("mine") is old_module
    assert after != before


def test_snapshot_refuses_a_dynamic_import_during_an_episode():
    write_file("late.py", "")
    write_agent(statement="obs[0, -1] < 0.5 and __import__('late')")
    with pytest.raises(AgentError, match="imported late dynamically"):
        run_experiment(SMALL_SPEC | {"agents": ["mine:Agent"]}, "out")


@pytest.mark.parametrize("name", ["trained", "trained/", "~/project/trained"])
def test_checkpoint_directory_is_hashed_sent_and_given_the_device(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("trained").mkdir()
    shutil.copy(Path(__file__).parents[1] / "stored/version-1/policy.safetensors", "trained")
    plan, expected = (
        plan_agents(name, device="cpu"),
        compute_regrets(plan_agents("trained/policy.safetensors")),
    )
    assert plan.settings[0].agents[0].options == {"device": "cpu"}
    assert list(plan.manifest.hashes) == [f"checkpoint {name}"]
    Path("trained/policy.safetensors").unlink()
    assert compute_regrets(plan, pickle.dumps(plan.snapshot)) == expected
    with pytest.raises(ValueError, match="holds no checkpoint"):
        plan_agents(name)


def test_path_may_have_the_name_of_a_game_family():
    Path("roles").mkdir()
    shutil.copy(Path(__file__).parents[1] / "stored/version-1/policy.safetensors", "roles")
    on_roles, on_uniform = (
        {"options": SMALL_SPEC["options"] | {"game": game}} for game in ("roles", "uniform")
    )
    assert compute_regrets(plan_agents("roles", **on_roles)) == compute_regrets(
        plan_agents("roles/policy.safetensors", **on_roles)
    )
    expected = compute_regrets(plan_agents("cucb", **on_uniform))
    write_file("uniform", "not a game")
    assert compute_regrets(plan_agents("cucb", **on_uniform)) == expected


def test_tilde_is_expanded_in_every_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_file("../pair.csv", "coalition,value\nAna,1\nBo,2\nAna+Bo,4\n")
    write_file(
        "../spec.toml", 'runs = 2\nagents = ["random"]\noptions = { game = "~/pair.csv", horizon = 2 }'
    )
    assert run_experiment("~/spec.toml", "~/results") == tmp_path / "results"
    assert len(load_results("~/results")) == 2
    assert list(json.loads((tmp_path / "results/manifest.json").read_text())["hashes"]) == ["file ~/pair.csv"]
    assert not list(Path.cwd().iterdir())


MODERN_SYNTAX = """
import dataclasses, threading
from typing import TYPE_CHECKING
lazy import json
lazy from offsets import OFFSET
if TYPE_CHECKING:
    from gymnasium import Env

LOCK = threading.Lock()
FIRST_ACTION = int(np.random.randint(10**6)) % 5
type Envs = list[Env]

@dataclasses.dataclass
class Holder[T]:
    env: Env

def make_agent(env: Env, seed: int | None = None) -> Agent:
    return Agent(Holder(env), seed)
"""


def test_workers_import_deferred_annotations_lazy_imports_and_unpicklable_globals():
    write_file("offsets.py", "OFFSET = 3")
    write_agent(imports=MODERN_SYNTAX, action="OFFSET if obs[0, -1] < 0.5 else FIRST_ACTION")
    spec = SMALL_SPEC | {"agents": ["mine:make_agent"], "batch": 1}
    assert_same_numbers(run_experiment(spec, "two", workers=2), run_experiment(spec, "one"))
    assert set(plan_agents("mine:make_agent").manifest.hashes) == {"module mine", "module offsets"}


def test_id_registered_by_the_caller_is_hashed_and_sent(monkeypatch):
    write_file(
        "games.py", "import rscg_env\ndef sample_game(rng, n): return rscg_env.random_game('roles', n, rng)"
    )
    base_spec = gym.spec("RSCG-v0")

    def plan_with_noise(noise):
        env_spec = EnvSpec(
            "Caller-v0", base_spec.entry_point, kwargs={"game": "games:sample_game", "noise": noise}
        )
        monkeypatch.setitem(gym.registry, "Caller-v0", env_spec)
        return plan_agents("cucb", env="Caller-v0")

    plan = plan_with_noise(1.0)
    expected = compute_regrets(plan)
    assert set(plan.manifest.hashes) == {"env Caller-v0", "module games"}
    assert plan_with_noise(2.0).manifest.hashes != plan.manifest.hashes
    del gym.registry["Caller-v0"]
    Path("games.py").unlink()
    assert compute_regrets(plan, pickle.dumps(plan.snapshot)) == expected


def test_hash_user_inputs_follows_imports_without_executing_them():
    write_file("lab/envs.py", "from .parts import wrappers\nraise SystemExit")
    write_file("lab/parts/wrappers.py", "def wrap():\n    import numpy, constants")
    write_file("constants.py", "SCALE = 1")
    write_file("game.csv", "coalition,value")
    before = hash_user_inputs("lab.envs:Lab-v0", {"game": Path("game.csv"), "horizon": 3})
    assert set(before) == {
        "file game.csv",
        "module constants",
        "module lab.envs",
        "module lab.parts.wrappers",
    }
    write_file("constants.py", "SCALE = 2")
    after = hash_user_inputs("lab.envs:Lab-v0", {"game": "game.csv"})
    assert [key for key in before if before[key] != after[key]] == ["module constants"]
