import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from scipy import ndimage
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import rscg_env as rs
from tests import reference

TEAMS = "rscg_env:Teams-v0"
COMBINED_RULES = {
    "sizes": [2, 4],
    "apart": [[0, 1, 2]],
    "together": [[3, 4]],
    "graph": [[p, q] for p in range(10) for q in range(p) if (p + q) % 4],
}
FOUR_PLAYER_GAME = rs.PairGame(
    [1, 2, 3, 4],
    [[0, 5, 1, 0], [0, 0, 0, 2], [0, 0, 0, 1], [0] * 4],
    noise=0,
    names=["Ana", "Bo", "Cy", "Di"],
)


def build_same_team_mask(labels):
    return np.equal.outer(labels, labels)


def make_reset_env(seed=0, **options):
    env = gym.make(TEAMS, **options)
    env.reset(seed=seed)
    env.action_space.seed(seed)
    return env


@pytest.mark.parametrize("options", [{}, {"n_players": 10, "rules": COMBINED_RULES, "game": "factions"}])
def test_env_passes_gymnasium_and_sb3_checkers(options):
    check_env(gym.make(TEAMS, horizon=5, render_mode="rgb_array", **options).unwrapped)
    check_sb3_env(gym.make(TEAMS, horizon=5, **options))
    check_sb3_env(rs.PairScores(rs.ScaledObservation(gym.make(TEAMS, horizon=5, **options))))


def test_step_matches_precomputed_rounds():
    env = gym.make(TEAMS, game=FOUR_PLAYER_GAME, rules={"sizes": 2}, horizon=2, render_mode="ansi")
    observation, first_info = env.reset(seed=0)
    assert rs.split_teams_observation(observation).teams.tolist() == [-1] * 4
    _, reward, terminated, _, info = env.step([1, 0, 1, 0])
    assert (reward, terminated, info["mended"]) == (-3, False, False)
    assert info["teams"].tolist() == [1, 0, 1, 0] and info["payoffs"].tolist() == [5, 8, 5, 8]
    assert info.keys() == first_info.keys()
    assert "{Ana, Cy} earned 5" in env.render() and "{Bo, Di} earned 8" in env.render()

    observation, reward, terminated, _, info = env.step([0, 0, 1, 1])
    assert (reward, terminated, info["cumulative_regret"]) == (0, True, 3)
    statistics = rs.split_teams_observation(observation)
    assert statistics.counts.tolist() == [2] * 4 and statistics.means.tolist() == [6.5, 8, 6.5, 8]
    assert statistics.pair_counts.tolist() == [[0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0]]
    assert statistics.pair_means.tolist() == [[0, 8, 5, 0], [8, 0, 0, 8], [5, 0, 0, 8], [0, 8, 8, 0]]
    assert (statistics.teams.tolist(), statistics.payoffs.tolist(), statistics.time_left) == (
        [0, 0, 1, 1],
        [8] * 4,
        0,
    )


@pytest.mark.parametrize(("options", "std"), [({}, 1), ({"noise": 3}, 3)])
def test_step_adds_independent_noise_of_given_std(options, std):
    env, labels = make_reset_env(horizon=400, **options), np.arange(24) // 4
    steps = [env.step(labels) for _ in range(400)]
    payoffs = np.array([step[4]["payoffs"][::4] for step in steps])
    means = env.unwrapped.game.evaluate(build_same_team_mask(labels)[::4])
    np.testing.assert_allclose(payoffs.mean(axis=0), means, atol=0.2 * std)
    np.testing.assert_allclose(np.cov(payoffs.T / std), np.eye(6), atol=0.25)
    statistics = rs.split_teams_observation(steps[-1][0])
    np.testing.assert_allclose(statistics.pair_means[0, 1:5], [payoffs[:, 0].mean()] * 3 + [0], rtol=1e-6)


def test_step_gives_best_teams_zero_regret():
    env, welfares = make_reset_env(horizon=1), set()
    for _ in range(3):
        best = rs.best_teams(env.unwrapped.game, {"sizes": 4})
        assert env.step(5 - best.labels)[1] == 0
        welfares.add(best.welfare)
        env.reset()
    assert len(welfares) == 3


@pytest.mark.parametrize(
    ("n_players", "rules"), [(24, {"sizes": 4}), (10, COMBINED_RULES), (13, {"sizes": [4, 5]})]
)
def test_step_repairs_labels_deterministically(n_players, rules):
    env, other = (make_reset_env(seed, n_players=n_players, rules=rules) for seed in (0, 1))
    for _ in range(30):
        action = env.action_space.sample()
        played = env.step(action)[4]["teams"]
        assert all(
            reference.is_allowed(int(team @ (1 << np.arange(n_players))), rules)
            for team in build_same_team_mask(played)
        )
        np.testing.assert_array_equal(other.step(action)[4]["teams"], played)
        repeat_info = env.step(played)[4]
        assert not repeat_info["mended"] and repeat_info["teams"].tolist() == played.tolist()


@pytest.mark.parametrize(("n_players", "size"), [(24, 4), (100, 5)])
def test_repair_preserves_unaffected_teams(n_players, size):
    game = rs.PairGame(np.ones(n_players), np.zeros((n_players, n_players)))
    env, rng = make_reset_env(game=game, rules={"sizes": size}), np.random.default_rng(0)
    for _ in range(10):
        feasible_labels = rng.permutation(n_players) // size
        action = np.r_[(feasible_labels[0] + 1) % (n_players // size), feasible_labels[1:]]
        info = env.step(action)[4]
        is_unaffected = (feasible_labels != feasible_labels[0]) & (feasible_labels != action[0])
        assert (
            info["mended"]
            and (build_same_team_mask(info["teams"]) == build_same_team_mask(feasible_labels))[
                is_unaffected
            ].all()
        )


def test_sampled_actions_give_uniform_pair_counts():
    # Repair is deterministic, so it averages out only over many distinct actions: here 3¹².
    env = make_reset_env(n_players=12, horizon=2000)
    for _ in range(2000):
        observation = env.step(env.action_space.sample())[0]
    frequencies = rs.split_teams_observation(observation).pair_counts[np.triu_indices(12, 1)] / 2000
    np.testing.assert_allclose(frequencies, 3 / 11, atol=0.035)


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode)[:2])
def test_vector_env_matches_single_envs_after_pickling(mode):
    options = {"n_players": 8, "horizon": 3}
    native = gym.make_vec(TEAMS, 3, autoreset_mode=mode, **options)
    singles = gym.make_vec(TEAMS, 3, "sync", {"autoreset_mode": mode}, **options)
    assert data_equivalence(native.reset(seed=5), singles.reset(seed=5), exact=True)
    for actions in np.random.default_rng(0).integers(2, size=(9, 3, 8)):
        native = pickle.loads(pickle.dumps(native))
        assert data_equivalence(native.step(actions), singles.step(actions), exact=True)


def test_env_resolves_names_from_file_and_callable(tmp_path):
    rs.save_game(FOUR_PLAYER_GAME, tmp_path / "four.toml")
    for options in (
        {"game": tmp_path / "four.toml"},
        {"game": lambda rng, n: FOUR_PLAYER_GAME, "n_players": 4},
    ):
        env = make_reset_env(rules={"sizes": 2, "apart": [("Ana", "Bo")]}, **options)
        _, reward, _, _, info = env.step([0, 1, 1, 0])
        assert reward == -3 and info["payoffs"].tolist() == [5] * 4


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"n_players": 104}, "n_players must be an integer from 1 to 100"),
        ({"n_players": 10}, "10 players cannot be split into groups of 4"),
        ({"game": "faction"}, "Did you mean 'factions'"),
        ({"game": FOUR_PLAYER_GAME, "n_players": 8}, "the game has 4 players"),
        ({"game": rs.TableGame([0, 1])}, "RSCG-v0 plays the other kinds"),
        ({"noise": -1}, "noise"),
    ],
)
def test_env_rejects_invalid_options(options, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        gym.make(TEAMS, **options)


@pytest.mark.parametrize("rules", [{"sizes": 5}, None])
def test_render_keeps_frame_size_and_draws_every_player(rules):
    game = rs.PairGame(np.ones(100), np.zeros((100, 100)))
    env = make_reset_env(game=game, rules=rules, render_mode="rgb_array")
    empty, masks = env.render(), []
    for labels in (np.arange(100) // 5, env.action_space.sample(), np.zeros(100, int)):
        env.step(labels)
        frame = env.render()
        assert frame.shape == empty.shape
        masks.append(frame[60:, :, 2].astype(int) - frame[60:, :, 0] > 60)
    for boxes in masks:
        assert ndimage.label(ndimage.binary_fill_holes(boxes))[1] == 100


def test_pair_scores_selects_highest_scoring_teams():
    env = rs.PairScores(make_reset_env(n_players=12))
    assert env.step(env.unwrapped.game.synergies[np.triu_indices(12, 1)])[1] == 0
    with pytest.raises(ValueError, match="66 scores"):
        env.step(np.zeros(65))
    with pytest.raises(ValueError, match="finite"):
        env.step(np.full(66, np.nan))


def test_scaled_observation_is_scale_invariant_and_ranks_pairs():
    scaled = []
    for factor, shift in ((1, 0), (1000, -3000)):
        game = rs.PairGame(
            FOUR_PLAYER_GAME.skills * factor + shift, FOUR_PLAYER_GAME.synergies * factor, noise=0
        )
        env = rs.ScaledObservation(make_reset_env(game=game, rules={"sizes": 2}))
        scaled.append([env.step(labels)[0] for labels in ([0, 0, 1, 1], [0, 1, 0, 1])][-1])
    np.testing.assert_allclose(*scaled, atol=1e-4)
    gains, novelty = scaled[0][:6], scaled[0][6:12]
    assert np.sign(gains).tolist() == [1, -1, 0, 0, 0, 1]
    assert np.flatnonzero(novelty == novelty.max()).tolist() == [2, 3]


def test_env_rejects_unknown_option():
    with pytest.raises(TypeError, match="Did you mean 'rules'"):
        gym.make(TEAMS, rule=None)


@pytest.mark.parametrize(("synergy", "rule"), [(-1e9, "apart"), (1e12, "together"), (1e25, "together")])
def test_regret_is_accurate_beside_large_synergy(synergy, rule):
    synergies = np.triu(np.random.default_rng(0).normal(0, 0.5, (24, 24)), 1)
    game = rs.PairGame(np.ones(24), synergies)
    optimum = rs.best_teams(game, {"sizes": 4, rule: [(0, 1)]}).welfare
    synergies[0, 1] = synergy
    labels = np.arange(24) // 4 if rule == "together" else np.arange(24) % 6
    info = make_reset_env(game=rs.PairGame(np.ones(24), synergies)).step(labels)[4]
    assert info["regret"] == pytest.approx(optimum - game.welfare(labels), rel=1e-12)
