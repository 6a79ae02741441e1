"""The measures of Bargaining-v0, its training and its exploitability."""

import json

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO, SAC

from rscg_agents import make_sb3_env
from rscg_bench import estimate_exploitability, final_scores, train
from rscg_bench.tasks import TASKS
from rscg_bench.tasks.base import RunBatch
from tests.commands import run_command

MAJORITY = {"game": [0, 0, 0, 1, 0, 1, 1, 1], "horizon": 1, "proposals": 1, "complete_information": True}


class Rejecter:
    def __init__(self, env, seed):
        self._action_size = env.action_space.shape[0]

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return -np.ones((*np.shape(observation)[:-1], self._action_size)), state


def count_steps(env, info):
    return 1


@pytest.mark.parametrize("metrics", [{}, {"steps": f"{__name__}:count_steps"}])
def test_measures_of_players_who_stay_alone(metrics):
    """Alone they earn 1 and 2. The Shapley values are 3 and 4, and the pair's excess is 4."""
    options = {"game": [0, 1, 2, 7], "horizon": 3, "proposals": 2, "complete_information": True}
    columns = TASKS["bargaining"].play_batch(
        RunBatch(options, f"{__name__}:Rejecter", range(2), 0, metrics=metrics)
    )
    expected = {"payoff": 1, "welfare_regret": 12, "core_distance": 4, "shapley_distance": 2}
    assert {name: columns[name].tolist() for name in expected} == {
        name: [value] * 2 for name, value in expected.items()
    }
    assert columns["welfare_regret_curve"].tolist() == [[4, 8, 12]] * 2
    assert all(columns[name].tolist() == [12, 12] for name in metrics)


def test_self_opponents_are_copies_of_agent():
    options = {"horizon": 5, "game": "uniform", "complete_information": True}
    against_self, against_shapley, against_myopic = (
        final_scores("bargaining", options | {"opponents": name}, "shapley", 10, 0)
        for name in ("self", "shapley", "myopic")
    )
    assert np.array_equal(against_self, against_shapley) and not np.allclose(against_self, against_myopic)


def test_compare_takes_bargaining_flags():
    flags = (
        "--env bargaining --opponents optimistic --proposals 2 --horizon 3 --complete-information --runs 4"
    )
    output = run_command("compare", *flags.split(), "--json")
    assert all(word in json.dumps(json.loads(output)) for word in ("optimistic", "shapley_distance"))


def test_exploitability_of_myopic_players_matches_theory():
    """A best response earns 1/2 in this game, and a myopic player 1/3."""
    settings = {"n_steps": 8, "batch_size": 250}
    gain = estimate_exploitability(
        "myopic", "bargaining", MAJORITY, runs=1_000, steps=10_000, settings=settings
    )
    assert gain.mean == pytest.approx(1 / 6, abs=0.025)


@pytest.mark.parametrize(
    ("algorithm", "settings", "min_payoff"),
    [
        (PPO, {"n_steps": 16, "batch_size": 256, "n_epochs": 4}, 1 / 3 + 0.04),
        (SAC, {"ent_coef": 0.003, "buffer_size": 20_000}, 0.3),
    ],
)
def test_stock_algorithm_learns_majority_game(algorithm, settings, min_payoff):
    """Random play earns 7/36 in this game, and a myopic player 1/3."""
    env = make_sb3_env("rscg_env:Bargaining-v0", 64, seed=0, **MAJORITY)
    settings = settings | {"learning_rate": 5e-3, "policy_kwargs": {"net_arch": [32]}, "device": "cpu"}
    model = algorithm("MlpPolicy", env, seed=0, **settings).learn(20_000)
    assert final_scores("bargaining", MAJORITY, model, 1_000, 0).mean() > min_payoff


def test_exploitability_rejects_other_envs_and_opponents():
    with pytest.raises(ValueError, match="must be a bargaining env"):
        estimate_exploitability("random", "rscg")
    with pytest.raises(ValueError, match="must not set opponents"):
        estimate_exploitability("random", options={"opponents": "myopic"})


def test_self_play_checkpoint_serves_as_opponents(tmp_path):
    options = {"opponents": "self", "horizon": 1}
    record = train(tmp_path, "BargainingVoting-v0", options, steps=1, settings={"n_steps": 5}, eval_runs=4)
    assert record["done"] == 250 * 10  # 50 games of 5 rows, for one whole episode
    env = gym.make("rscg_env:BargainingVoting-v0", n_players=3, opponents=tmp_path)
    env.reset(seed=0)
    assert [env.step(np.ones(4))[2] for _ in range(20)] == [False] * 19 + [True]
