"""The measures of `RSCG-v0`, against loops over the single env."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import rscg_env as rs
from rscg_bench import load_curves, load_results, run_experiment
from rscg_bench.tasks import find_env_task
from rscg_bench.tasks.repeated import compute_random_regret
from rscg_env.seeding import derive_seed
from tests import reference

CONSTANT_AGENTS = """
import numpy as np, rscg_agents

class Agent(rscg_agents.Agent):
    def act(self, observations):
        return np.zeros(len(observations), int)

    def estimate(self, observations):
        return np.zeros((len(observations), 16))

class Last(rscg_agents.Agent):
    def __init__(self, env, seed, index):
        super().__init__(env, seed)
        self.index = index

    def act(self, observations):
        return np.where(observations[:, -1] < 1, self.index, 0)
"""


CYCLING_AGENT = """
import numpy as np

class Cycling:
    '''Takes one observation at a time, and counts its agent_options rounds.'''

    def __init__(self, env, seed):
        self.count, self.played = int(env.action_space.n), 0

    def predict(self, obs, state=None, episode_start=None, deterministic=False):
        self.played += 1
        return self.played % self.count, state

    def estimate(self, obs):
        return np.concatenate([[5.0], obs[7:14]])
"""


def test_regret_and_mae_match_a_loop_over_the_single_env(tmp_path, monkeypatch):
    (tmp_path / "cycling.py").write_text(CYCLING_AGENT)
    monkeypatch.chdir(tmp_path)
    options = {"n_players": 3, "horizon": 7}
    run_experiment(
        {"runs": 5, "batch": 2, "seed": 3, "options": options, "agents": ["cycling:Cycling"]}, "out"
    )
    regrets, errors = np.zeros((2, 5, 7))
    for run in range(5):
        env = gym.make("rscg_env:RSCG-v0", **options)
        env.reset(seed=derive_seed("evaluation", 3, run))
        for played in range(7):
            obs, regrets[run, played], *_ = env.step((played + 1) % 5)
            errors[run, played] = np.abs(rs.split_observation(obs).means - env.unwrapped.game.means).mean()
    regrets = -regrets.cumsum(axis=1)
    results, run_curves, means = load_results("out"), load_curves("out", per_run=True), load_curves("out")
    assert results["run"].tolist() == [0, 1, 2, 3, 4]
    assert results[["game", "n_players"]].drop_duplicates().to_numpy().tolist() == [["ndcs", 3]]
    np.testing.assert_allclose(results[["regret", "mae"]].T, [regrets[:, -1], errors[:, -1]], rtol=1e-6)
    np.testing.assert_allclose(run_curves[["regret", "mae"]].T, [regrets.ravel(), errors.ravel()], rtol=1e-6)
    low, high = stats.ttest_1samp(regrets, 0).confidence_interval()
    np.testing.assert_allclose(means[["regret_low", "regret_high"]].T, [low, high], rtol=1e-4)


@pytest.mark.parametrize(
    ("n_players", "rules"),
    [
        (1, {}),
        (2, {}),
        (5, {}),
        (6, {"sizes": 2}),
        (5, {"sizes": (2, 3), "apart": [(0, 1)], "together": [(2, 3)]}),
    ],
)
def test_random_regret_is_the_mean_over_allowed_structures(n_players, rules):
    rng, partitions = np.random.default_rng(0), list(reference.list_allowed_partitions(n_players, rules))
    means = np.array([rs.random_game("ndcs", n_players, rng).means for _ in range(3)])
    welfare = np.array([means[:, list(partition)].sum(axis=1) for partition in partitions])
    expected = welfare.max(axis=0) - welfare.mean(axis=0)
    assert compute_random_regret(means, rs.Structures(n_players, rules)) == pytest.approx(expected)


def test_rules_apply_to_regret_random_regret_and_mae(tmp_path, monkeypatch):
    """Of four players in pairs, with 0 and 1 apart, only 02|13 and 03|12 are left."""
    (tmp_path / "constant.py").write_text(CONSTANT_AGENTS)
    monkeypatch.chdir(tmp_path)
    options = {"n_players": 4, "horizon": 3, "rules": rs.Rules(sizes=2, apart=[(0, 1)])}
    results = load_results(
        run_experiment({"runs": 4, "options": options, "agents": ["constant:Agent"]}, "out")
    )
    for row in results.itertuples():
        env = gym.make("rscg_env:RSCG-v0", **options)
        env.reset(seed=row.seed)
        means = env.unwrapped.game.means
        assert row.random_regret == pytest.approx(3 * abs(means[[5, 10]].sum() - means[[9, 6]].sum()) / 2)
        assert row.regret == pytest.approx(-3 * env.step(0)[1])
        assert row.mae == pytest.approx(np.abs(means[[5, 10, 9, 6]]).sum() / 5)


@pytest.mark.parametrize(
    ("rules", "last", "distance"),
    [({}, [7], 1 / 3), ({}, [5, 2], 1 / 2), ({}, [1, 2, 4], 1), ({"apart": [[0, 1]]}, [5, 2], 0)],
)
def test_instability_measures_the_last_structure(tmp_path, monkeypatch, rules, last, distance):
    """Any two of three voters win 1. With 0 and 1 apart, paying it all to player 2 is stable."""
    (tmp_path / "voters.csv").write_text("player,weight\nAna,1\nBo,1\nCy,1\n")
    (tmp_path / "constant.py").write_text(CONSTANT_AGENTS)
    monkeypatch.chdir(tmp_path)
    options = {"game": "voters.csv", "quota": 2, "horizon": 2, "rules": rules}
    agents = {"constant:Last": {"index": rs.Structures(3, rules).index(last)}}
    results = load_results(run_experiment({"runs": 1, "options": options, "agents": agents}, "out"))
    assert results["instability"].item() == pytest.approx(distance)


def test_baselines_depend_on_the_observation_space(lab_directory):
    assert "gp-ucb" in find_env_task("RSCGRouting-v0").get_baselines({})
    assert find_env_task("lab:Lab-v0").get_baselines({}) == ("random", "cucb", "thompson", "bayes")
    assert find_env_task("lab:LabTimeOnly-v0").get_baselines({}) == ()
