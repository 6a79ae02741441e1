import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from rscg_agents import make_agent
from rscg_bench.evaluation import evaluate_agent
from rscg_bench.tasks import find_env_task
from rscg_env.games.pairs import PAIR_FAMILIES
from tests.commands import run_command

TEAMS = "rscg_env:Teams-v0"
AGENTS = ["random", "greedy", "pair-ucb", "thompson", "bayes"]


def play_episode(agent, env, seed=0):
    observation, terminated, infos = env.reset(seed=seed)[0], False, []
    while not terminated:
        observation, _, terminated, _, info = env.step(agent.predict(observation)[0])
        infos.append(info)
    return infos


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize(
    ("n_players", "rules"),
    [
        (1, None),
        (2, None),
        (4, {"sizes": 4}),
        (9, None),
        (
            10,
            {
                "sizes": (2, 4),
                "apart": [(0, 1)],
                "together": [(2, 3)],
                "graph": [(p, q) for p in range(10) for q in range(p) if p - q < 4],
            },
        ),
    ],
)
def test_agents_play_feasible_teams(name, n_players, rules):
    env = gym.make(TEAMS, n_players=n_players, rules=rules, horizon=6)
    assert not any(info["mended"] for info in play_episode(make_agent(name, env, 0), env))


def test_agents_rank_as_documented():
    task, options = find_env_task("teams"), {"n_players": 12, "game": "factions", "horizon": 40}
    scores = {name: task.compute_score(evaluate_agent(task, options, name, 16, 0)).mean for name in AGENTS}
    assert abs(scores["random"]) < 0.08
    assert scores["bayes"] > 0.7 and scores["thompson"] > 0.6
    assert scores["bayes"] > max(scores["pair-ucb"], scores["greedy"])
    assert min(scores["pair-ucb"], scores["greedy"]) > 0.15


def test_random_agent_scores_zero_under_asymmetric_rules():
    game = rs.PairGame(np.zeros(8), np.triu(np.outer(np.arange(8), np.arange(8) % 3), 1))
    options = {"game": game, "rules": {"sizes": (2, 4), "together": [(6, 7)], "apart": [(4, 5)]}}
    task = find_env_task("teams")
    assert abs(task.compute_score(evaluate_agent(task, options, "random", 6, 0)).mean) < 0.05


@pytest.mark.parametrize(("pair", "noise"), [(1.0, 1.0), (-1.0, 0.0)])
def test_bayes_learns_best_team_size(pair, noise):
    game = rs.PairGame(np.full(12, 100), pair * np.tri(12, k=-1), noise)
    env = gym.make(TEAMS, game=game, rules={"sizes": (2, 6)}, horizon=25)
    assert play_episode(make_agent("bayes", env, 0), env)[-1]["regret"] == 0


def test_bayes_resets_history_and_ignores_repeated_observations():
    env = gym.make(TEAMS, n_players=8, rules={"sizes": 2}, noise=0.1, horizon=25)
    agent = make_agent("bayes", env, 0)
    assert [play_episode(agent, env, seed)[-1]["regret"] < 0.2 for seed in range(3)] == [True] * 3
    observation = env.reset()[0]
    observation = env.step(agent.predict(observation)[0])[0]
    for _ in range(3):
        agent.predict(observation)
    assert agent._episodes[0].belief._counts.sum() == 4


def test_compare_and_train_support_teams_env(tmp_path):
    small = "--env", "teams", "--players", 6, "--sizes", 2, "--horizon", 8
    run_command("train", *small, "--steps", 1, "--eval-runs", 2, "--out", tmp_path)
    larger = *small[:3], 8, *small[4:]  # the policy has no weight that depends on the number of players
    table = run_command(
        "compare", *larger, "--runs", 2, "--agents", f"bayes,{tmp_path / 'policy.safetensors'}"
    )
    assert "bayes" in table and "policy" in table


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("noise", [0, 1])
def test_agents_are_scale_invariant(name, noise):
    game, played_teams = PAIR_FAMILIES["synergy"](np.random.default_rng(0), 9), []
    # Powers of 2, about 1e-6 and 1e6, round identically, so every action must be equal.
    for scale in (1, 2.0**-20, 2.0**20):
        scaled_game = rs.PairGame(scale * game.skills, scale * game.synergies, scale * noise)
        env = gym.make(TEAMS, game=scaled_game, rules={"sizes": (2, 4)}, horizon=15)
        played_teams.append([info["teams"].tolist() for info in play_episode(make_agent(name, env, 0), env)])
    assert played_teams[0] == played_teams[1] == played_teams[2]
