import tomllib
from fractions import Fraction

import numpy as np
import pytest

import rscg_env as rs
from rscg_env.games.scenario import ScenarioGame

NAMES = ["C++", ' "Zoë" & co', "c++"]
TABLE = np.append(0.0, np.random.default_rng(0).normal(size=7))
FEATURES = np.random.default_rng(1).normal(size=(3, 2))
GAMES = {
    "table": rs.TableGame(TABLE * 1e-9, NAMES),
    "large table": rs.TableGame(np.arange(1 << 13) / 7),
    "stochastic": rs.StochasticGame(TABLE, TABLE**2, names=NAMES),
    "features": rs.StochasticGame(TABLE, TABLE**2, names=NAMES, features=FEATURES),
    "scenarios": ScenarioGame([TABLE, TABLE**3], FEATURES, NAMES),
    "decimal votes": rs.VotingGame([0.7, 0.1, 0.2], 0.8, NAMES),
    "fractional votes": rs.VotingGame([Fraction(1, 3), Fraction(1, 3), 1], Fraction(2, 3), NAMES),
    "a quota below one vote": rs.VotingGame([3, 1, 1], "10%", NAMES),
    "vetoes": rs.VotingGame([3, 1, 1], 2, NAMES, vetoes=[2]),
    "several rules": rs.VotingGame([[60, 25, 15], [1, 1, 1]], ["51%", 2], NAMES, blockers=2),
    "pairs": rs.PairGame([1, 2, 0.3], [[0, 0.5, 0], [0.5, 0, -1], [0, -1, 0]], 0.25, NAMES),
    "costs": rs.load_game({(): 0.5, "A": 8, "B": 11, "A+B": 12}, costs=True),
    "channel": rs.MultipleAccessGame([0.1, 2, 1 / 3], NAMES),
    "discounted": rs.MarkovGame(
        [TABLE, rs.VotingGame([1, 2, 3], "majority")], [[0, 1], [0.3, 0.7]], 0.9, 1, NAMES, ["a.b", "next"]
    ),
    "average": rs.MarkovGame([TABLE, -TABLE], [[0.5, 0.5], [1, 0]]),
}


@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_save_game_preserves_every_game_type(tmp_path, game):
    rs.save_game(game, tmp_path / "game.toml")
    loaded = rs.load_game(tmp_path / "game.toml")
    assert type(loaded) is type(game)
    np.testing.assert_array_equal(loaded.table(), game.table())
    for field in vars(game).keys() - {"stages", "amounts", "sampler"}:
        np.testing.assert_equal(getattr(loaded, field), getattr(game, field))


def test_save_game_tabulates_functions_and_arrays(tmp_path):
    for game in (rs.FunctionGame(lambda present: present.sum(axis=1) ** 2, 2), [0, 1, 1, 4]):
        rs.save_game(game, tmp_path / "game.toml")
        assert rs.load_game(tmp_path / "game.toml").values.tolist() == [0, 1, 1, 4]


def test_save_game_keeps_old_file_on_error(tmp_path):
    path = tmp_path / "game.toml"
    path.write_text("old")
    with pytest.raises(ValueError, match="sampler"):
        rs.save_game(rs.StochasticGame(TABLE, TABLE**2, lambda rng, coalition: 0.0), path)
    with pytest.raises(ValueError, match="too large"):
        rs.save_game(rs.FunctionGame(lambda present: present.sum(axis=1), 40), path)
    with pytest.raises(ValueError, match=r"end in \.toml"):
        rs.save_game(TABLE, tmp_path / "game.csv")
    assert [(item, item.read_text()) for item in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.parametrize("name", GAMES)
def test_save_game_writes_version_3_only_for_new_keys(tmp_path, name):
    rs.save_game(GAMES[name], tmp_path / "game.toml")
    version = tomllib.loads((tmp_path / "game.toml").read_text(encoding="utf-8"))["version"]
    assert version == (3 if name in ("features", "scenarios") else 2)


def test_save_game_preserves_large_pair_game(tmp_path):
    synergies = np.zeros((100, 100))
    synergies[3, 97] = 5
    rs.save_game(rs.PairGame(np.arange(100), synergies), tmp_path / "game.toml")
    expected = np.arange(100) + 2.5 * np.isin(np.arange(100), (3, 97))
    assert rs.shapley(rs.load_game(tmp_path / "game.toml")).tolist() == expected.tolist()
