import json
import random
import shutil
import sys

import filelock
import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rscg_env as rs
from rscg_agents import make_agent
from rscg_agents.sb3.checkpoint import load_checkpoint
from rscg_bench import final_scores, train
from tests.commands import run_command
from tests.easy_games import EASY_GAMES

TINY_BELIEF = {"policy_kwargs": {"belief": {"width": 8, "depth": 1}}}
SMALL = {
    "options": {"n_players": 4, "horizon": 20, "game": "uniform"},
    "settings": TINY_BELIEF,
    "belief_steps": 130,
    "steps": 2_560,
    "eval_runs": 30,
    "seed": 3,
}
MINIMAL = {"belief_steps": 2, "steps": 0, "eval_runs": 2}
MLP = {"policy": "mlp", "options": {"n_players": 3, "horizon": 50}, "steps": 1, "eval_runs": 2}


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("finished_run")
    return out, train(out, **SMALL)


def interrupt_after_update(counter):
    def raise_interrupt(activity, record):
        if record[counter]:
            raise KeyboardInterrupt

    return raise_interrupt


def assert_same_weights(*directories):
    torch.testing.assert_close(*(load_checkpoint(out).weights for out in directories), rtol=0, atol=0)


def test_resume_reproduces_uninterrupted_run_in_each_stage(finished_run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, **SMALL, on_progress=interrupt_after_update("belief_done"))
    assert load_checkpoint(tmp_path).training["belief_done"] < SMALL["belief_steps"]
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, resume=True, on_progress=interrupt_after_update("done"))
    assert load_checkpoint(tmp_path).training["done"] < SMALL["steps"]
    assert train(tmp_path, resume=True) == finished_run[1]
    assert_same_weights(tmp_path, finished_run[0])


def test_resume_reproduces_stock_policy_under_wrappers(tmp_path):
    small = {"policy": "mlp", "options": SMALL["options"], "steps": 12_800, "eval_runs": 2}
    record = train(tmp_path / "uninterrupted", **small)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "resumed", **small, on_progress=interrupt_after_update("done"))
    assert train(tmp_path / "resumed", resume=True) == record
    assert_same_weights(tmp_path / "uninterrupted", tmp_path / "resumed")
    assert "ScaledObservation" in load_checkpoint(tmp_path / "uninterrupted").wrappers


def test_train_reduces_regret_and_curve_matches_checkpoint(tmp_path):
    options = {"n_players": 5, "horizon": 10, "game": EASY_GAMES["superadditive"]}
    record = train(out := tmp_path, **SMALL | {"options": options, "steps": 0})
    first, last = record["curve"][0], record["curve"][-1]
    assert first["lead"][2] < 0  # clearly behind the best baseline
    assert last["measure"][0] < min(
        0.85 * first["measure"][0], 0.6 * record["baselines"]["random"]["measure"][0]
    )
    trained, bayes = (final_scores("rscg", options, agent, 30, 0, "validation") for agent in (out, "bayes"))
    assert trained.mean() == pytest.approx(last["measure"][0])
    best = max(row["score"][0] for row in record["baselines"].values())
    assert last["lead"][0] == pytest.approx(last["score"][0] - best)
    assert bayes.mean() == pytest.approx(record["baselines"]["bayes"]["measure"][0])
    with Image.open(out / "learning-curve.png") as image:
        assert len(image.getcolors(1 << 24)) > 100
    larger = gym.make("rscg_env:RSCG-v0", n_players=9)
    assert make_agent(out, larger).predict(larger.reset(seed=0)[0])[0] in larger.action_space


def test_train_rejects_overwriting_run(finished_run, tmp_path):
    out = shutil.copytree(finished_run[0], tmp_path / "run")
    before = (out / "policy.safetensors").read_bytes()
    with pytest.raises(ValueError, match="started with horizon = 20, not 60"):
        train(out, options={"horizon": 60}, resume=True)
    with filelock.FileLock(out / ".lock"), pytest.raises(ValueError, match="in use"):
        train(out, steps=30_000, resume=True)
    assert (out / "policy.safetensors").read_bytes() == before
    (out / "policy.safetensors").unlink()
    with pytest.raises(ValueError, match="already holds"):
        train(out, **SMALL)
    assert train(out, resume=True) == finished_run[1]  # from the last snapshot
    with pytest.raises(ValueError, match="no training run to resume"):
        train(tmp_path / "mistyped", resume=True)
    assert not (tmp_path / "mistyped").exists()


def test_start_from_loads_initial_weights(finished_run, tmp_path):
    out, record = finished_run
    continued = train(
        tmp_path / "a", options=record["options"], start_from=out, **MINIMAL | {"eval_runs": 30}, seed=3
    )
    assert continued["curve"][0]["measure"] == record["curve"][-1]["measure"]
    train(tmp_path / "b", options=record["options"], start_from="ppo", **MINIMAL | {"belief_steps": 0})
    env = gym.make("rscg_env:RSCG-v0", **record["options"])
    trained, shipped = (make_agent(source, env).belief.state_dict() for source in (tmp_path / "b", "ppo"))
    torch.testing.assert_close(trained, shipped)


def test_resume_requires_game_function_again(tmp_path):
    options = {"n_players": 3, "horizon": 4, "game": lambda rng, n: rs.random_game("roles", n, rng)}
    record = train(tmp_path, options=options, **MINIMAL)
    with pytest.raises(ValueError, match="pass it to train"):
        train(tmp_path, resume=True)
    assert train(tmp_path, options=options, resume=True) == record


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": {"gama": 0.9}}, "Did you mean 'gamma'"),
        ({"algorithm": "a2c", "settings": {"n_epochs": 2}}, "setting of A2C"),
        ({"algorithm": "dqn"}, "unknown algorithm"),
        ({"policy": "mlp", "belief_steps": 5}, "no belief"),
        ({"policy": "mlp", "options": {"n_players": 16}}, "GB"),
        ({"policy": "mlp", "options": {"n_players": 10, "horizon": 1_000_000}}, "GB"),
        ({"options": {"n_players": 13}, "steps": 1}, "steps must be at most 0"),
        ({"wrappers": ["ScaledObservations"]}, "Did you mean"),
    ],
)
def test_train_rejects_invalid_arguments_before_writing(arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_command_sets_algorithm_and_logs_to_tensorboard(tmp_path):
    game = "--players 4 --horizon 5 --game roles --sizes 2 --belief-steps 2 --steps 1 --eval-runs 2"
    run_command(
        *f"train {game} --algorithm a2c --set learning_rate=0.0 --tensorboard --out {tmp_path}".split()
    )
    checkpoint = load_checkpoint(tmp_path)
    assert checkpoint.algorithm == "a2c"
    first = load_checkpoint(min((tmp_path / "checkpoints").iterdir()))  # from before stage 2
    torch.testing.assert_close(checkpoint.weights, first.weights, rtol=0, atol=0)
    logged = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()["scalars"]
    assert {"belief/loss", "eval/regret", "rollout/ep_rew_mean", "train/value_loss"} <= set(logged)


@pytest.mark.parametrize(
    ("settings", "measure"),
    [
        ("--env markov-shapley --players 5 --horizon 10 --discount 0.9", "width"),
        ("--env teams --players 8 --horizon 5", "regret"),
    ],
)
def test_compare_plays_training_directory(settings, measure, tmp_path):
    def run_rscg(command):
        return run_command(*f"{command} {settings}".split())

    assert "trained policy" in run_rscg(f"train --steps 1 --eval-runs 2 --out {tmp_path}")
    assert measure in json.dumps(json.loads(run_rscg(f"compare --agents {tmp_path} --runs 2 --json")))


def test_train_decays_learning_rate_linearly(tmp_path):
    train(tmp_path, policy="mlp", options=SMALL["options"], steps=12_800, eval_runs=2, tensorboard=True)
    logged = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train/learning_rate")
    rates = [event.value / logged[0].value for event in logged]
    assert len(rates) > 1 and rates == pytest.approx([1 - done / len(rates) for done in range(len(rates))])


def test_tensorboard_logs_every_curve_point(tmp_path):
    record = train(tmp_path, **MLP, tensorboard=True)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("eval/regret")
    assert [event.step for event in events] == [point["steps"] for point in record["curve"]] == [0, 6_400]


def test_train_preserves_global_generators(tmp_path):
    def get_states():
        return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002

    expected = get_states()
    train(tmp_path, **MLP)
    np.testing.assert_equal(get_states(), expected)


def test_resume_rejects_changed_game_file(tmp_path):
    game = tmp_path / "game.csv"
    game.write_text("coalition,value\nA,1\nB,1\nA+B,3\n")
    record = train(tmp_path / "run", **MLP | {"options": {"game": game, "horizon": 5}, "steps": 0})
    assert train(tmp_path / "run", resume=True) == record
    game.write_text("coalition,value\nA,1\nB,1\nA+B,1\n")
    with pytest.raises(ValueError, match=r"game\.csv changed"):
        train(tmp_path / "run", resume=True, steps=1)


def test_resume_rejects_changed_game_object(tmp_path):
    def make_options(pair_mean):
        return {"game": rs.StochasticGame([0, 1, 1, pair_mean], [0, 1, 1, 1]), "horizon": 5}

    record = train(tmp_path, **MLP | {"options": make_options(3), "steps": 0})
    assert train(tmp_path, options=make_options(3), resume=True) == record
    with pytest.raises(ValueError, match="the game changed"):
        train(tmp_path, options=make_options(4), resume=True)


LAB_MODULE = """
import gymnasium as gym

class Halved(gym.RewardWrapper):
    def reward(self, reward):
        return reward / 2

def make_stacked_env(**options):
    env = gym.make("rscg_env:RSCG-v0", **{"n_players": 3, "horizon": 4} | options)
    return gym.wrappers.FlattenObservation(gym.wrappers.FrameStackObservation(env, 2))

gym.register("TrainingLab-v0", make_stacked_env)
"""


@pytest.fixture
def lab_module(tmp_path, monkeypatch):
    (path := tmp_path / "training_lab.py").write_text(LAB_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield path
    del sys.modules["training_lab"], gym.registry["TrainingLab-v0"]


def test_train_accepts_user_id_and_detects_module_change(lab_module, tmp_path):
    env_id = "training_lab:TrainingLab-v0"
    record = train(tmp_path / "run", env_id, {"horizon": 200}, steps=1, eval_runs=2)
    assert (record["policy"], record["baselines"]) == ("mlp", {})
    assert load_checkpoint(tmp_path / "run").wrappers == ["CoalitionScores"]
    regrets = final_scores(env_id, {"horizon": 200}, tmp_path / "run", 2, 0, "validation")
    assert regrets.mean() == pytest.approx(record["curve"][-1]["measure"][0])
    lab_module.write_text(LAB_MODULE.replace("env, 2", "env, 3"))
    with pytest.raises(ValueError, match="training_lab changed"):
        train(tmp_path / "run", resume=True)


def test_train_applies_user_wrapper_to_rewards_but_not_to_regret(lab_module, tmp_path):
    def train_with_wrappers(name, wrappers):
        arguments = MLP | {"settings": {"learning_rate": 0.0}}
        record = train(tmp_path / name, **arguments, wrappers=wrappers, tensorboard=True)
        events = (
            EventAccumulator(str(tmp_path / name / "tensorboard")).Reload().Scalars("rollout/ep_rew_mean")
        )
        return record["curve"], events[0].value

    curve, mean_return = train_with_wrappers("plain", [])
    assert train_with_wrappers("halved", ["training_lab:Halved"]) == (curve, pytest.approx(mean_return / 2))


@pytest.mark.parametrize("arguments", [MLP, MINIMAL | {"settings": TINY_BELIEF}], ids=["mlp", "structured"])
def test_train_uses_features_and_evaluates_on_test_split(arguments, tmp_path):
    env_id, options = "RSCGMicrogrid-v0", {"n_players": 3, "horizon": 50, "reward": "payoff"}
    record = train(tmp_path, env_id, **arguments | {"options": options})
    regrets = final_scores(env_id, options | {"split": "test"}, tmp_path, 2, 0, "validation")
    assert regrets.mean() == pytest.approx(record["curve"][-1]["measure"][0])
    assert train(tmp_path, resume=True) == record
    with pytest.raises(ValueError, match="observe_features=True"):
        make_agent(tmp_path, gym.make(env_id, **options, observe_features=False))
