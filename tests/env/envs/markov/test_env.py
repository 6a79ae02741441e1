import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from numpy.testing import assert_allclose, assert_array_equal

import rscg_env as rs
from benchmarks.intervals import compute_undercoverage_p_value
from rscg_env.envs.markov.known_path import find_optimal_plan

ID, HARD = "rscg_env:MarkovShapley-v0", "rscg_env:MarkovShapleyHard-v0"
INTERVALS = ["dci1", "dci2", "kl", "anytime"]
CHAIN = [[0.6, 0.4], [0.3, 0.7]]
TWO_PLAYER_GAME = rs.MarkovGame([rs.VotingGame([1, 1], 2), rs.VotingGame([1, 1], 1)], CHAIN)


def play_episode(env, policy, seed=None):
    """Return every step's (observation, reward, info), including the reset."""
    observation, info = env.reset(seed=seed)
    trace, terminated = [(observation, 0.0, info)], False
    while not terminated:
        observation, reward, terminated, _, info = env.step(policy(observation))
        trace.append((observation, reward, info))
    return trace


@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize("game", ["voting", "multiple-access"])
def test_narrowing_return_equals_relative_width_decrease(game, interval):
    env = gym.make(ID, game=game, n_players=6, discount=0.9, player=2, interval=interval)
    for action in (0, 1, 10, 32):
        trace = play_episode(env, lambda _, action=action: action, seed=action)
        truth, info = env.unwrapped.game, trace[-1][2]
        ranges = np.array([stage.compute_marginal_ranges()[:2] for stage in truth.stages])[:, :, 2]
        first = truth.state_weights @ (ranges[:, 1] - ranges[:, 0])
        assert len(trace) == 1 + (100 if action < 32 else 32)
        assert sum(step[1] for step in trace) == pytest.approx(1 - (info["upper"] - info["lower"]) / first)
        assert info["lower"] <= rs.shapley(truth)[2] <= info["upper"]
        assert all(env.observation_space.contains(step[0]) for step in trace)


def test_observation_and_dci1_width_match_definitions():
    game = rs.MarkovGame(TWO_PLAYER_GAME.stages, CHAIN, discount=0.5, start=1)
    trace = play_episode(gym.make(ID, game=game, queries=500, horizon=20), lambda _: 30, seed=0)
    counts, shares = np.zeros(2), game.state_weights / 2
    for step, (observation, _, _) in enumerate(trace):
        fields = rs.split_budget_observation(observation, 2)
        state = fields.state.argmax()
        visits = sum(np.linalg.matrix_power(CHAIN, k)[state] for k in range(1, 20 - step))
        assert step or state == 1
        assert_allclose(
            observation[2:],
            [*shares, *visits / 20, *counts / 500, 1 - counts.sum() / 500, 1 - step / 20],
            atol=1e-6,
        )
        counts[state] += min(30, 500 - counts.sum())
    assert 1 - sum(step[1] for step in trace) == pytest.approx(
        np.sqrt(2 * np.log(40) * (shares**2 / counts).sum())
    )


def test_path_follows_transitions_independently_of_actions():
    env = gym.make(ID, game=TWO_PLAYER_GAME, horizon=4000, queries=10_000)
    idle, busy = (
        [step[0][:2].argmax() for step in play_episode(env, lambda _, n=n: n, seed=0)] for n in (0, 2)
    )
    assert idle == busy
    assert env.unwrapped.path.tolist() == idle[:-1]
    moves = np.histogram2d(idle[:-1], idle[1:], bins=2)[0]
    assert_allclose(moves / moves.sum(axis=1, keepdims=True), CHAIN, atol=0.04)


def test_next_episode_is_independent_of_actions():
    second = []
    for action in (0, 32):
        env = gym.make(ID)
        play_episode(env, lambda _, action=action: action, seed=3)
        second.append([step[0][:12] for step in play_episode(env, lambda _: 1)])
    assert_array_equal(*second)


@pytest.mark.parametrize("reward", ["narrowing", "regret"])
@pytest.mark.parametrize("interval", INTERVALS[:3])
def test_step_hides_sampled_values_until_termination(interval, reward):
    traces = []
    for weights in ([1, 0], [0, 1]):  # player 0 is a dictator, then a dummy
        game = rs.MarkovGame([rs.VotingGame(weights, 1)] * 2, CHAIN)
        env = gym.make(ID, game=game, interval=interval, horizon=6, reward=reward, render_mode="ansi")
        env.reset(seed=0)
        traces.append([(env.step(9), env.render()) for _ in range(6)])
    assert data_equivalence(traces[0][:-1], traces[1][:-1], exact=True)
    assert traces[0][-1][0][4]["lower"] > traces[1][-1][0][4]["lower"]


@pytest.mark.parametrize("interval", INTERVALS)
def test_interval_covers_under_adversarial_policy(interval):
    """The policy samples slowly, may skip a state, and stops once the reported interval misses the value."""
    game, runs = rs.MarkovGame([rs.VotingGame([1, 1, 1], 2), rs.VotingGame([2, 1, 1], 3)], CHAIN), 300
    truth = rs.shapley(game)[0]
    env = gym.make_vec(ID, runs, game=game, interval=interval, confidence=0.8, queries=200, horizon=40)
    observations, info = env.reset(seed=0)
    for _ in range(40):
        is_missed = (info.get("lower", 0) > truth) | (info.get("upper", 1) < truth)
        is_skipped = (np.arange(runs) % 4 == 0) & (observations[:, 1] == 1)
        observations, _, terminated, _, info = env.step(np.where(is_missed | is_skipped, 0, 4))
    assert terminated.all()
    assert (
        compute_undercoverage_p_value(((info["lower"] <= truth) & (truth <= info["upper"])).sum(), runs, 0.8)
        > 1e-3
    )


@pytest.mark.parametrize("reward", ["narrowing", "regret"])
@pytest.mark.parametrize("interval", INTERVALS)
def test_reward_is_zero_for_constant_marginals(interval, reward):
    trace = play_episode(
        gym.make(ID, game=[0, 2, 1, 3], interval=interval, horizon=3, reward=reward), lambda _: 5
    )
    assert [step[1] for step in trace] == [0] * 4 and not trace[0][0][1]
    assert trace[-1][2] == {"estimate": 2, "lower": 2, "upper": 2}


def test_game_option_accepts_file_and_callable(tmp_path):
    rs.save_game(TWO_PLAYER_GAME, tmp_path / "game.toml")
    for game in (str(tmp_path / "game.toml"), lambda rng, n_players, n_states, discount: TWO_PLAYER_GAME):
        env = gym.make(ID, game=game, n_players=2, n_states=2)
        env.reset(seed=0)
        assert_allclose(env.unwrapped.game.transitions, CHAIN)
    with pytest.raises(ValueError, match="20 players in 4 states"):
        gym.make(ID, game=lambda *_: TWO_PLAYER_GAME).reset()


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"game": "votin"}, "Did you mean 'voting'"),
        ({"game": TWO_PLAYER_GAME, "n_states": 3}, "its own, 2"),
        ({"game": TWO_PLAYER_GAME, "discount": 0.9}, "its own, None"),
        ({"discount": 1}, "discount"),
        ({"player": 20}, "player"),
        ({"queries": 0}, "queries"),
        ({"interval": "pooled"}, "Allowed: dci1"),
        ({"quota": 3}, "quota"),
        ({"chain": "rings"}, "Did you mean 'ring'"),
        ({"chain": []}, "unknown chain"),
        ({"chain": "ring", "game": TWO_PLAYER_GAME}, "its own transitions"),
        ({"reward": "log"}, "Allowed: narrowing, regret"),
    ],
)
def test_env_rejects_invalid_options(options, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        gym.make(ID, **options)


@pytest.mark.parametrize("interval", INTERVALS)
def test_regret_return_equals_log_width_ratio(interval):
    env = gym.make(HARD, interval=interval)
    for seed, action in itertools.product(range(3), (2, 40)):
        trace = play_episode(env, lambda _, action=action: action, seed)
        shares = env.unwrapped.game.state_weights / env.unwrapped.game.state_weights.sum()
        caps = 128 * np.bincount(env.unwrapped.path, minlength=16)
        best = find_optimal_plan(shares, 0 * caps, caps, 256, 0.05, 0 * caps)
        first, last = (info["upper"] - info["lower"] for info in (trace[0][2], trace[-1][2]))
        assert sum(step[1] for step in trace) == pytest.approx(np.log(best / (last / first)))
        assert max(step[1] for step in trace[:-1]) < 1e-3


def test_regret_is_zero_when_following_plan():
    env = gym.make_vec(HARD, 20)
    env.reset(seed=0)
    deficits, paths, running = env.plans, env.paths, np.ones(20, bool)
    for states in paths.T:
        actions = np.minimum(deficits[range(20), states], 128)
        deficits[range(20), states] -= actions
        _, rewards, ended, *_ = env.step(actions)
        assert_allclose(rewards[running], 0, atol=1e-12)
        running &= ~ended
    assert not deficits.any() and not running.any()
