"""The options `game`, `rules`, `noise` and `split` of RSCG-v0."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import rscg_env as rs
from tests import reference
from tests.env.envs.cases import RSCG
from tests.env.trajectories import MEANS


def sample_additive_game(rng, n_players):
    return rs.StochasticGame(
        reference.build_membership(n_players) @ rng.random(n_players), np.zeros(1 << n_players)
    )


def make_named_game(rng, n_players):
    return rs.StochasticGame(MEANS, np.array(MEANS) / 4, names=["Ana", "Bo", "Cy"])


def test_games_depend_only_on_seed_and_episode():
    stepped_env, idle_env = (
        gym.make(RSCG, game=["ndcs", "beta"], horizon=200),
        gym.make(RSCG, game=["ndcs", "beta"]),
    )
    stepped_env.reset(seed=9), idle_env.reset(seed=9)
    negative = set()
    for episode in range(12):
        np.testing.assert_array_equal(stepped_env.unwrapped.game.means, idle_env.unwrapped.game.means)
        negative.add(stepped_env.unwrapped.game.means.min() < 0)
        for _ in range(15 * episode):
            stepped_env.step(episode)
        stepped_env.reset(), idle_env.reset()
    assert negative == {True, False}


def test_game_option_accepts_each_form(tmp_path):
    rs.save_game(rs.TableGame(MEANS), tmp_path / "game.toml")
    for game in (
        MEANS,
        np.array(MEANS),
        rs.TableGame(MEANS),
        tmp_path / "game.toml",
        str(tmp_path / "game.toml"),
    ):
        env = gym.make(RSCG, game=game)
        env.reset()
        _, reward, _, _, info = env.step(0)
        assert (reward, info["coalition_values"].tolist()) == (-2, [6, 0, 0])
    for game in sample_additive_game, f"{__name__}:sample_additive_game":
        env = gym.make(RSCG, game=game, n_players=4)
        env.reset()
        assert env.step(7)[1] == pytest.approx(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_players": 21}, "n_players must be an integer from 1 to 20"),
        ({"n_players": 2.5}, "n_players must be an integer"),
        ({"horizon": 0}, "horizon must be an integer from 1 to 1,000,000"),
        ({"game": "ndsc"}, "Did you mean 'ndcs'"),
        ({"game": ["ndcs", "nope"]}, "unknown distribution 'nope'"),
        ({"game": []}, "unknown distribution"),
        ({"game": [0, 1, np.nan, 2]}, "NaN"),
        ({"game": [0, 1e35]}, "float32"),
        ({"game": MEANS, "n_players": 5}, "n_players is 5 but the game has 3"),
        ({"game": "no_such_module:game"}, "cannot import"),
        ({"game": 3}, "game must be"),
        ({"game": "routing", "n_players": 17}, "n_players of 'routing' must be an integer from 1 to 16"),
        ({"split": "training"}, "Did you mean 'train'"),
        ({"reward": "payoffs"}, "Did you mean 'payoff'"),
        ({"observe_features": "no"}, "observe_features must be True or False"),
        ({"observe_features": True}, "the game has no features"),
        ({"quota": 3}, "quota applies only"),
        ({"noise": -1}, "noise must be"),
        ({"game": MEANS, "noise": 2}, "it has none"),
        ({"game": rs.StochasticGame(MEANS, MEANS, lambda rng, c: 1.0), "noise": 0}, "change the sampler"),
        ({"rules": {"sizes": 2}}, "5 players cannot be split into groups of 2"),
        ({"rules": {"size": 2}}, "Did you mean 'sizes'"),
    ],
)
def test_make_rejects_invalid_option(options, message):
    with pytest.raises(ValueError, match=message):
        gym.make(RSCG, **options)


@pytest.mark.parametrize("game", ["ndcs", "roles", make_named_game, make_named_game(None, 3)])
@pytest.mark.parametrize("noise", [0, 2.5])
def test_noise_scales_payoff_deviations(game, noise):
    errors = []
    for scale in 1, noise:
        env = gym.make(RSCG, game=game, n_players=3, noise=scale)
        env.reset(seed=0)
        errors.append(env.step(4)[4]["coalition_values"] - env.unwrapped.game.means[[1, 2, 4]])
    assert errors[0].all()
    np.testing.assert_allclose(errors[1], noise * errors[0])


@pytest.mark.parametrize(
    "game", [make_named_game, rs.StochasticGame(MEANS, MEANS, lambda rng, c: c, ["Ana", "Bo", "Cy"])]
)
def test_rules_resolve_player_names(game):
    env = gym.make(RSCG, game=game, n_players=3, rules={"together": [("Ana", "Cy")], "sizes": (1, 2)})
    env.reset(seed=0)
    assert env.action_space.n == 1
    statistics = rs.split_observation(env.step(0)[0])
    assert np.flatnonzero(statistics.counts).tolist() == [0b010, 0b101]
    assert game is make_named_game or statistics.means[[0b010, 0b101]].tolist() == [0b010, 0b101]


def test_named_rules_reject_reordered_names():
    def make_shuffled_game(rng, n_players):
        return rs.StochasticGame(MEANS, MEANS, names=rng.permutation(["Ana", "Bo", "Cy"]).tolist())

    env = gym.make(RSCG, game=make_shuffled_game, n_players=3, rules={"apart": [("Ana", "Cy")]})
    with pytest.raises(ValueError, match="every game must list"):
        for seed in range(9):
            env.reset(seed=seed)


@pytest.mark.parametrize("game", ["ndcs", "routing", MEANS, make_named_game])
def test_split_does_not_affect_games_without_data(game):
    envs = [gym.make(RSCG, game=game, n_players=3, split=split) for split in ("test", "train")]
    assert data_equivalence(*([env.reset(seed=0), env.step(1)] for env in envs), exact=True)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (None, {"sizes": [1, 3]}),
        ({"apart": [[0, 1]]}, {"sizes": [1, 3], "apart": [[0, 1]]}),
        ({"sizes": [1, 4]}, {"sizes": [1, 4]}),
    ],
)
def test_microgrid_limits_group_size_by_default(rules, expected):
    assert gym.make(RSCG, game="microgrid", rules=rules).unwrapped.structures.rules.to_dict() == expected
