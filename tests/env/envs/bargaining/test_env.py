"""Options, invalid input, opponents, self-play and rendering."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import rscg_env as rs
from rscg_agents import make_agent, make_sb3_env
from tests.env.envs.cases import BARGAINING, collect_rollout


def reject_everything(observations):
    return np.full((len(observations), 6), -1.0)


class StepCounter:
    """A recurrent opponent that records its state."""

    def __init__(self, env=None, seed=None):
        self.history = []

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        state = np.where(episode_start, 0, state)
        self.history.append(state.tolist())
        return reject_everything(observation), state + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_players": 1}, "n_players must be an integer from 2 to 12"),
        ({"n_players": 13}, "n_players must be an integer from 2 to 12"),
        ({"game": [0, 1]}, "the game's n_players"),
        ({"proposals": 0}, "proposals must be"),
        ({"complete_information": "no"}, "complete_information must be True or False"),
        ({"opponents": "myopc"}, "Did you mean 'myopic'"),
        ({"opponents": "self"}, "ParallelBargainingEnv"),
    ],
)
def test_make_rejects_invalid_option(options, message):
    with pytest.raises(ValueError, match=message):
        gym.make(BARGAINING, **options)


@pytest.mark.parametrize("action", [[1] * 5, [[1] * 6], 1, [1] * 5 + [np.nan], [np.inf] * 6, None, "accept"])
def test_invalid_action_changes_no_state(action):
    env = gym.make(BARGAINING, opponents="random")
    vector = gym.make_vec(BARGAINING, 2)
    for target, invalid_action in (env, action), (vector, [action, action]):
        target.reset(seed=0), collect_rollout(target, 3)
        expected = collect_rollout(copy.deepcopy(target), 30)
        with pytest.raises(ValueError, match="the action"):
            target.step(invalid_action)
        assert data_equivalence(collect_rollout(target, 30), expected, exact=True)


@pytest.mark.parametrize("n_players", [2, 12])
def test_extreme_finite_actions_are_legal(n_players):
    env = gym.make_vec(BARGAINING, 1, n_players=n_players, horizon=20, opponents="self")
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(200):
        actions = rng.choice([-1.7e308, 0, 5e-324, 1, 1.7e308], (n_players, n_players + 1))
        observations, rewards, *_, info = env.step(actions)
        assert observations in env.observation_space
        assert rewards.sum() == pytest.approx(info["coalition_values"][0].sum())


def test_observation_is_rotated_for_each_player():
    env = gym.make_vec(BARGAINING, 1, rules={"apart": [[0, 1]]}, opponents="self")
    agent, (observations, _) = make_agent("optimistic", env, seed=0), env.reset(seed=0)
    for _ in range(60):
        observations = env.step(agent.predict(observations)[0])[0]
        first = rs.split_bargaining_observation(observations[0])
        for observer in range(5):
            view, order = (
                rs.split_bargaining_observation(observations[observer]),
                np.roll(range(5), -observer),
            )
            coalitions = (np.arange(32)[:, None] >> np.arange(5) & 1) @ 2**order
            selections = {(): (), (5,): order, (5, 5): np.ix_(order, order), (32,): coalitions}
            for actual, field in zip(view[1:], first[1:], strict=True):
                np.testing.assert_array_equal(actual, field[selections[field.shape]])


def test_myopic_agent_plays_as_built_in_opponents_do():
    """`uniform` has no ties, which the two break with different generators."""
    options = {"game": "uniform", "complete_information": True}
    built_in = gym.make(BARGAINING, **options)
    external = gym.make(BARGAINING, opponents=make_agent("myopic", built_in), **options)
    built_in.reset(seed=0), external.reset(seed=0)
    for actual, expected in zip(collect_rollout(external), collect_rollout(built_in), strict=True):
        np.testing.assert_allclose(actual[0], expected[0], atol=1e-5)


@pytest.mark.parametrize("opponents", [reject_everything, StepCounter(), f"{__name__}:StepCounter"])
def test_opponents_option_accepts_function_model_and_factory(opponents):
    env = gym.make(BARGAINING, opponents=opponents)
    env.reset(seed=0)
    counts = rs.split_bargaining_observation(collect_rollout(env, 100)[-1][0]).counts
    assert counts[[1, 2, 4, 8, 16]].tolist() == [10] * 5


def test_opponents_keep_recurrent_state_within_episode():
    opponent = StepCounter()
    env = gym.make(BARGAINING, opponents=opponent, horizon=2, proposals=1)
    env.reset(seed=0), collect_rollout(env, 6)
    assert opponent.history == [[step] * 4 for step in (0, 1, 2, 3, 0, 1)]


def test_seed_reproduces_random_opponents():
    env = gym.make(BARGAINING, opponents="random")
    first, second = ([env.reset(seed=0), *collect_rollout(env)] for _ in range(2))
    assert data_equivalence(first, second, exact=True)


def test_invalid_opponent_actions_are_rejected():
    env = gym.make(BARGAINING, n_players=3, opponents=reject_everything)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"the opponents' actions must have shape \(2, 4\)"):
        env.step(np.zeros(4))


def test_self_play_has_row_per_player():
    env = make_sb3_env("rscg_env:BargainingVoting-v0", 3, seed=0, opponents="self")
    agent, observations = make_agent("myopic", env, seed=0), env.reset()
    games = env.get_attr("game")
    assert (
        env.num_envs == 15 and games == [games[row - row % 5] for row in range(15)] and len(set(games)) == 3
    )
    for _ in range(20):
        observations, rewards, dones, infos = env.step(agent.predict(observations)[0])
    assert dones.all() and rewards.reshape(3, 5).sum(axis=1) == pytest.approx([1] * 3)
    assert rewards == pytest.approx([info["rewards"][row % 5] for row, info in enumerate(infos)])


def test_self_play_resets_whole_games_only():
    env = gym.make_vec(BARGAINING, 2, n_players=2, opponents="self")
    env.reset(seed=0)
    games = env.games
    with pytest.raises(ValueError, match="all 2 rows of a game"):
        env.reset(options={"reset_mask": np.array([False, True, True, False])})
    env.reset(options={"reset_mask": np.array([False, False, True, True])})
    assert [new is old for new, old in zip(env.games, games, strict=True)] == [True, True, False, False]


def test_render_shows_shares_and_open_proposal():
    game = rs.TableGame([0, 1, 1, 4], names=["Ana", "Bo"])
    env = rs.ParallelBargainingEnv(game=game, complete_information=True, render_mode="ansi")
    observations, _ = env.reset(seed=0)
    proposer = "Ana" if rs.split_bargaining_observation(observations["player_0"]).is_acting else "Bo"
    actions = {"player_0": [1, 3, 1], "player_1": [1, 1, 3]}
    env.step(actions)
    assert env.render().splitlines()[1:] == [
        "  {Ana: 100%} of 1",
        "  {Bo: 100%} of 1",
        f"Player {proposer} proposes {{Ana: 75%, Bo: 25%}}",
    ]
    env.step(actions)
    assert env.render().splitlines()[1] == "  {Ana: 75%, Bo: 25%} of 4"
