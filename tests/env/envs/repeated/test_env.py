"""The rounds of RSCG-v0: rewards, observations and infos."""

import inspect
import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from scipy import stats

import rscg_env as rs
from rscg_env.envs.repeated.env import RepeatedGameEnv, RepeatedGameInfo, RepeatedGameOptions
from rscg_env.seeding import Stream, derive_seed, make_generator
from tests import reference
from tests.env.envs.cases import RSCG
from tests.env.trajectories import MEANS


def test_step_matches_reference_statistics():
    env, structures = gym.make(RSCG, n_players=4, horizon=300), reference.list_partitions(4)
    env.reset(seed=1)
    game, payoffs, total = env.unwrapped.game, [[] for _ in range(16)], 0.0
    welfare = np.array([game.means[list(structure)].sum() for structure in structures])
    for round_count, action in enumerate(np.random.default_rng(0).integers(15, size=300), 1):
        observation, reward, terminated, truncated, info = env.step(action)
        total += welfare.max() - welfare[action]
        assert reward == -info["regret"] == pytest.approx(welfare[action] - welfare.max(), abs=1e-12)
        assert (reward == 0) == (action == welfare.argmax())
        assert info["cumulative_regret"] == pytest.approx(total)
        assert (terminated, truncated) == (round_count == 300, False)
        assert np.count_nonzero(info["coalition_values"]) == len(structures[action])
        for block in structures[action]:
            payoffs[block].append(info["coalition_values"][(block & -block).bit_length() - 1])
        statistics = rs.split_observation(observation)
        assert statistics.time_left == pytest.approx(1 - round_count / 300)
        assert statistics.counts.tolist() == [len(samples) for samples in payoffs]
        np.testing.assert_allclose(
            statistics.means, [np.mean(samples or 0) for samples in payoffs], rtol=1e-6
        )
        np.testing.assert_allclose(
            statistics.stds, [np.std(samples, ddof=1) if samples[1:] else 0 for samples in payoffs], rtol=1e-6
        )
    np.testing.assert_array_equal(rs.join_observation(*statistics), observation)
    noise = np.concatenate([(np.array(payoffs[c]) - game.means[c]) / game.stds[c] for c in range(1, 16)])
    assert stats.kstest(noise, "norm").pvalue > 0.01
    assert len(set(noise.round(9))) == len(noise)


def test_streams_with_equal_seeds_are_uncorrelated():
    draws = [make_generator(0, stream).random(5000) for stream in Stream] + [
        np.random.default_rng(0).random(5000)
    ]
    assert max(abs(np.corrcoef(*pair)[0, 1]) for pair in itertools.combinations(draws, 2)) < 0.05
    assert len({derive_seed(*key) for key in itertools.product("ab", range(20), range(20))}) == 800


def test_sampler_draws_payoffs_and_nan_leaves_state_unchanged():
    game = rs.StochasticGame(
        MEANS, np.zeros(8), lambda rng, c: np.nan if c == 4 else MEANS[c] + rng.choice([-1, 1])
    )
    env, vector = gym.make(RSCG, game=game), gym.make_vec(RSCG, 1, game=game)
    env.reset(seed=0), vector.reset(seed=0)
    payoffs = [env.step(0)[4]["coalition_values"][0] for _ in range(20)]
    assert set(payoffs) == {5, 7}
    assert payoffs == [vector.step([0])[4]["coalition_values"][0, 0] for _ in range(20)]
    with pytest.raises(ValueError, match="sampler's payoff for coalition 4"):
        env.step(4)
    assert rs.split_observation(env.step(0)[0]).counts.tolist() == [0] * 7 + [21]


def test_env_supports_twenty_players():
    env = gym.make(RSCG, n_players=20, horizon=2)
    env.reset(seed=0)
    assert env.action_space.n == 51_724_158_235_372
    assert env.step(rs.optimal_structure(env.unwrapped.game).index)[1] == 0
    assert np.count_nonzero(env.step(env.action_space.n - 1)[4]["coalition_values"]) == 20


@pytest.mark.parametrize(
    "rules",
    [
        {"sizes": 2},
        {"sizes": (1, 3), "apart": [(0, 1)], "together": [(2, 5)]},
        {"graph": [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)]},
    ],
)
def test_rules_restrict_actions_and_optimum(rules):
    allowed = reference.list_allowed_partitions(6, rules)
    env = gym.make(RSCG, n_players=6, rules=rules)
    vector = gym.make_vec(RSCG, len(allowed), n_players=6, rules=rs.Rules(**rules))
    assert env.action_space.n == len(allowed)
    assert env.unwrapped.structures == vector.structures
    env.reset(seed=0), vector.reset(seed=[0] * len(allowed))
    observations, rewards, *_ = vector.step(np.arange(len(allowed)))
    formed = [np.flatnonzero(counts).tolist() for counts in rs.split_observation(observations).counts]
    assert sorted(formed) == sorted(map(sorted, allowed))
    assert formed == [sorted(vector.structures.structure(index)) for index in range(len(allowed))]
    welfare = np.array([env.unwrapped.game.means[blocks].sum() for blocks in formed])
    np.testing.assert_allclose(rewards, welfare - welfare.max(), atol=1e-12)
    assert rewards.max() == 0
    assert rewards.tolist() == [env.step(action)[1] for action in range(len(allowed))]


def sample_featured_game(rng, n_players):
    game = rs.random_game("ndcs", n_players, rng)
    return rs.StochasticGame(game.means, game.stds, features=rng.normal(size=(n_players, 4)))


@pytest.mark.parametrize("game", ["ndcs", "routing"])
def test_payoff_reward_sums_coalition_values(game):
    env, regret_env = (gym.make(RSCG, game=game, reward=reward) for reward in ("payoff", "regret"))
    env.reset(seed=0), regret_env.reset(seed=0)
    for action in range(52):
        observation, reward, *remainder = env.step(action)
        expected_observation, _, *expected_remainder = regret_env.step(action)
        assert reward == pytest.approx(remainder[-1]["coalition_values"].sum())
        assert data_equivalence(
            [observation, remainder], [expected_observation, expected_remainder], exact=True
        )


def test_observe_features_adds_features_of_each_episode():
    options = {"game": sample_featured_game, "noise": 2}
    env, plain_env = gym.make(RSCG, observe_features=True, **options), gym.make(RSCG, **options)
    env.reset(seed=0), plain_env.reset(seed=0)
    for _ in range(3):
        for observation, expected in (
            (env.reset()[0], plain_env.reset()[0]),
            (env.step(3)[0], plain_env.step(3)[0]),
        ):
            assert observation in env.observation_space
            np.testing.assert_array_equal(observation["statistics"], expected)
            np.testing.assert_array_equal(
                observation["features"], np.float32(plain_env.unwrapped.game.features)
            )
        observation["features"][:] = 0
        assert env.step(0)[0]["features"].all()
        plain_env.step(0)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.ones((3, 1)), "observation space has 2 per player, but this game has 1"),
        (None, "the game has no features"),
        (np.full((3, 2), np.nan), r"features must be finite, but entry \[0, 0\]"),
    ],
)
def test_reset_rejects_inconsistent_features(make, features, message):
    current = {"features": np.ones((3, 2))}
    env = make(
        RSCG,
        game=lambda rng, n: rs.StochasticGame(MEANS, MEANS, **current),
        n_players=3,
        observe_features=True,
    )
    env.reset(seed=0)
    current["features"] = features
    with pytest.raises(ValueError, match=message):
        env.reset()


def test_typed_dicts_match_options_and_info():
    assert list(RepeatedGameOptions.__annotations__) == list(inspect.signature(RepeatedGameEnv).parameters)
    assert list(RepeatedGameInfo.__annotations__) == list(gym.make(RSCG).reset()[1])
