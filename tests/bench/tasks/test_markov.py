import gymnasium as gym
import pytest
from numpy.testing import assert_array_equal

import rscg_env as rs
from rscg_agents import make_agent
from rscg_bench import load_results, run_experiment
from rscg_bench.evaluation import evaluate_agent
from rscg_bench.tasks import find_env_task


@pytest.mark.parametrize("interval", ["dci1", "kl", "anytime"])
def test_score_ranges_from_random_to_known_path(interval):
    task = find_env_task("MarkovShapleyHard-v0")
    options = {"interval": interval, "n_states": 5, "n_players": 4}
    random, top_up = (evaluate_agent(task, options, name, 40, 0) for name in ("random", "top-up"))
    assert task.compute_score(random).low < 0 < task.compute_score(random).high
    assert 0.9 < task.compute_score(top_up).mean < 1.05
    assert interval == "kl" or (top_up["known_path_width"] <= top_up["width"] + 1e-9).all()
    for name in "known_path_width", "random_width":  # they depend on neither the agent nor the batch
        assert_array_equal(random[name][:3], evaluate_agent(task, options, "top-up", 3, 0)[name])
    assert task.compute_score({"width": top_up["width"]}) is None


def test_episodes_of_different_lengths_match_the_single_env(tmp_path):
    options = {"n_players": 5, "queries": 60, "horizon": 30, "player": 2}
    run_experiment(
        {"env": "markov-shapley", "runs": 6, "options": options, "agents": ["first-visit"]}, tmp_path
    )
    lengths = set()
    for row in load_results(tmp_path).itertuples():
        env = gym.make("rscg_env:MarkovShapley-v0", **options)
        agent, (obs, _), ended, rewards = make_agent("first-visit", env), env.reset(seed=row.seed), False, []
        while not ended:
            obs, reward, ended, _, info = env.step(agent.predict(obs)[0])
            rewards.append(reward)
        lengths.add(len(rewards))
        expected = info["lower"], info["upper"], sum(rewards), rs.shapley(env.unwrapped.game)[2]
        assert (row.lower, row.upper, row.narrowing, row.value) == pytest.approx(expected)
        assert row.covered == (row.lower <= row.value <= row.upper)
    assert len(lengths) > 1
