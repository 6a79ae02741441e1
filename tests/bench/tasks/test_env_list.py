"""A user's env ids, wrappers and metrics, against loops over the single env."""

import importlib

import gymnasium as gym
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from rscg_agents import make_agent
from rscg_bench import AgentError, final_scores, load_curves, load_results, run_experiment
from rscg_bench.tasks.repeated import compute_random_regret
from rscg_env.solvers.core import compute_structure_epsilon

pytestmark = pytest.mark.usefixtures("lab_directory")
OPTIONS = {"n_players": 4, "horizon": 7}


@pytest.mark.parametrize(
    ("env_id", "task", "agent", "options"),
    [
        ("lab:Lab-v0", "rscg", "bayes", OPTIONS),
        ("lab:LabTeams-v0", "teams", "greedy", {"n_players": 8, "horizon": 5}),
        ("lab:LabMarkov-v0", "markov-shapley", "first-visit", {"queries": 60, "horizon": 30}),
    ],
)
def test_wrapper_of_reward_and_info_changes_no_measure(env_id, task, agent, options):
    spec = {"runs": 5, "batch": 3, "options": options, "agents": [agent]}
    wrapped, native = (run_experiment(spec | {"env": env}, env.replace(":", "-")) for env in (env_id, task))
    for load in load_results, load_curves:
        expected = load(native).drop(columns="game")
        assert_frame_equal(load(wrapped)[expected.columns], expected, check_exact=True)


def test_metric_is_summed_over_the_steps_of_each_run():
    spec = {"env": "lab:Lab-v0", "runs": 4, "options": OPTIONS, "agents": ["bayes"]}
    results = load_results(run_experiment(spec | {"metrics": {"switches": "lab:count_switches"}}, "out"))
    for row in results.itertuples():
        env = gym.make("rscg_env:RSCG-v0", **OPTIONS)
        agent, (observation, _), actions = make_agent("bayes", env), env.reset(seed=row.seed), []
        for _ in range(7):
            actions.append(agent.predict(observation)[0])
            observation, *_ = env.step(actions[-1])
        assert row.switches == np.count_nonzero(np.diff(actions))
    assert results["switches"].nunique() > 1


def test_metric_excludes_the_reference_episodes_of_the_markov_task(lab_directory):
    (lab_directory / "steps.py").write_text("def count_steps(env, info): return 1")
    spec = {"env": "markov-shapley", "runs": 2, "options": {"queries": 60, "horizon": 3, "max_queries": 1}}
    out = run_experiment(spec | {"agents": ["top-up"], "metrics": {"steps": "steps:count_steps"}}, "out")
    assert load_results(out)["steps"].tolist() == [3, 3]


@pytest.mark.parametrize(
    ("env_id", "wrappers", "round_count"),
    [
        ("rscg_env:RSCG-v0", ["lab:ReversedAction", "lab:TimeOnly"], 7),
        ("rscg_env:RSCG-v0", ["lab:RepeatAction", "lab:NoisyObservation"], 7),
        ("lab:LabShort-v0", [], 4),
    ],
)
def test_measures_are_those_of_the_inner_env(env_id, wrappers, round_count):
    spec = {"env": env_id, "runs": 3, "options": OPTIONS, "wrappers": wrappers, "agents": ["lab:Clock"]}
    results, curves = load_results(run_experiment(spec, "out")), load_curves("out", per_run=True)
    lab = importlib.import_module("lab")
    for row in results.itertuples():
        env = gym.make(env_id, **OPTIONS)
        inner_step, actions, regrets = env.unwrapped.step, [], []

        def record_step(action, inner_step=inner_step, actions=actions, regrets=regrets):
            result = inner_step(action)
            actions.append(action)
            regrets.append(-result[1])
            return result

        env.unwrapped.step = record_step
        for name in wrappers:
            env = getattr(lab, name.removeprefix("lab:"))(env)
        agent, (observation, _), ends = lab.Clock(env, 0), env.reset(seed=row.seed), []
        while not any(ends):
            observation, _, *ends, _ = env.step(agent.predict(observation)[0])
        means, structures = env.unwrapped.game.means, env.unwrapped.structures
        assert len(actions) == round_count
        assert row.regret == pytest.approx(sum(regrets))
        assert row.random_regret == pytest.approx(round_count * compute_random_regret(means))
        blocks = structures.blocks(actions[-1])
        assert row.instability == pytest.approx(compute_structure_epsilon(means, blocks, structures.allowed))
        curve = curves[curves["run"] == row.run].set_index("round")["regret"]
        assert curve[[2, 4, 7]].tolist() == pytest.approx([sum(regrets[:2]), sum(regrets[:4]), sum(regrets)])


def test_wrappers_key_applies_to_factories_and_agent_option_to_any_agent():
    spec = {"runs": 6, "options": OPTIONS, "wrappers": ["lab:ReversedAction"]}
    agents = {
        "clock": "lab:Clock",
        "cucb": "cucb",
        "reversed": {"agent": "cucb", "wrappers": spec["wrappers"]},
    }
    regrets = (
        load_results(run_experiment(spec | {"agents": agents}, "out")).groupby("agent")["regret"].agg(list)
    )
    assert regrets["cucb"] == final_scores("rscg", OPTIONS, "cucb", 6, 0).tolist() != regrets["reversed"]
    assert regrets["clock"] != final_scores("rscg", OPTIONS, "lab:Clock", 6, 0).tolist()


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"env": "lab:LabTimeOnly-v0"}, "cucb requires the spaces of RSCG-v0.*changes the observation space"),
        ({"metrics": {"x": "lab:return_nan"}}, "the metric 'x' must return a finite number, got nan"),
        ({"metrics": {"x": "lab:count_switches"}}, r"KeyError: 'switched' \(at .*lab.py, line"),
        ({"agent_options": {"wrappers": ["lab:RestartEpisode"]}}, "reset the inner env during an episode"),
        ({"agent_options": {"wrappers": ["builtins:str"]}}, "must return a Gymnasium env"),
    ],
)
def test_invalid_user_code_is_reported(overrides, expected_message):
    with pytest.raises(AgentError, match=expected_message):
        run_experiment({"runs": 2, "options": OPTIONS, "agents": ["cucb"]} | overrides, "out")
