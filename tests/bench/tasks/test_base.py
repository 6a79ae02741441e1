"""Env ids, wrappers and batch sizes, which all tasks share."""

import runpy

import gymnasium as gym
import pytest

from rscg_agents.wrapped import apply_wrappers
from rscg_bench import final_scores, load_results, run_experiment, train
from rscg_bench.experiments.plan import make_plan
from rscg_bench.experiments.spec import read_spec
from tests.commands import run_command

WRAPPED_AGENT = """
import numpy as np

class Agent:
    def __init__(self, env, seed):
        self.space, width = env.action_space, env.observation_space.shape[0]
        self.weights = np.random.default_rng(0).normal(size=(width, *self.space.shape))

    def predict(self, obs, state=None, episode_start=None, deterministic=False):
        wave = np.sin(obs @ self.weights + self.weights[0])
        return (wave if self.space.dtype.kind == "f" else 1.4 * (wave + 1)).astype(self.space.dtype), state
"""


@pytest.mark.parametrize("wrappers", [["ScaledObservation", "CoalitionScores"], ["GroupLabels"]])
def test_factory_plays_under_the_wrappers_of_the_spec(tmp_path, monkeypatch, wrappers):
    (tmp_path / "wrapped.py").write_text(WRAPPED_AGENT)
    monkeypatch.chdir(tmp_path)
    options = {"n_players": 3, "horizon": 6}
    spec = {"runs": 3, "options": options, "wrappers": wrappers, "agents": ["wrapped:Agent", "bayes"]}
    for row in load_results(run_experiment(spec, "out")).query("agent != 'bayes'").itertuples():
        env = apply_wrappers(gym.make("rscg_env:RSCG-v0", **options), wrappers)
        agent, (obs, _) = runpy.run_path("wrapped.py")["Agent"](env, 0), env.reset(seed=row.seed)
        for _ in range(6):
            obs, *_, info = env.step(agent.predict(obs)[0])
        assert row.regret == pytest.approx(info["cumulative_regret"])
    with pytest.raises(ValueError, match="bayes takes no wrappers"):
        final_scores("rscg", options, "bayes", 1, 0, wrappers=wrappers)


def test_registered_id_uses_its_default_options():
    easy = {"n_players": 4, "game": "roles", "noise": 0.25, "horizon": 5}
    scores = final_scores("RSCGEasy-v0", {"horizon": 5}, "bayes", 3, 0)
    assert scores.tolist() == final_scores("rscg", easy, "bayes", 3, 0).tolist()


@pytest.mark.parametrize("options", [{"n_states": 220}, {"queries": 10**6, "interval": "anytime"}])
def test_batch_size_is_limited_by_the_vector_env(options):
    plan = make_plan(*read_spec({"env": "markov-shapley", "options": options, "agents": ["top-up"]}))
    assert 1 < plan.settings[0].batch < 100
    gym.make_vec("rscg_env:MarkovShapley-v0", plan.settings[0].batch, **options)


def test_checkpoint_requires_the_user_wrappers_of_its_training(lab_directory):
    options, wrappers = {"n_players": 3, "horizon": 4, "game": "ndcs"}, ["lab:ReversedAction"]
    arguments = {"policy": "mlp", "steps": 1, "eval_runs": 4, "settings": {"n_steps": 4}}
    train("trained", options=options, wrappers=wrappers, **arguments)
    with pytest.raises(ValueError, match=r"trained under the wrappers .*lab:ReversedAction"):
        final_scores("rscg", options, "trained", 3, 0)
    expected = final_scores("rscg", options, "trained", 3, 0, wrappers=wrappers).tolist()
    assert expected != final_scores("rscg", options, "trained", 3, 0, wrappers=[]).tolist()
    flags = "--players", 3, "--horizon", 4, "--runs", 3, "--wrappers", *wrappers, "--out", "out"
    run_command("compare", "--agents", "trained,cucb", *flags)
    regrets = load_results("out")["regret"].tolist()
    assert regrets == expected + final_scores("rscg", options, "cucb", 3, 0).tolist()
