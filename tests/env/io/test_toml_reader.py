import re
from pathlib import Path

import numpy as np
import pytest

import rscg_env as rs
from rscg_env.io.game_reader import read_game
from tests.env.io.samples import (
    SEASONS,
)

STORED = Path(__file__).parents[1] / "stored" / "version-1.toml"


def test_load_game_reads_stored_version_1():
    game = rs.load_game(STORED)
    assert (game.names, game.discount, game.state_names[game.start]) == (("C++", "Zoë"), 0.5, "vote")
    expected = [[0, 1, 2, 4.5], [0, 0, 0, 1], [0, 1, 1, 3], np.log([1, 2, 3, 4])]
    np.testing.assert_allclose([stage.table() for stage in game.stages], expected)
    assert game.transitions[1].tolist() == [0.25, 0, 0.75, 0]
    assert game.stages[2].stds.tolist() == [0, 0.5, 0.5, 1]


def test_load_game_reads_stored_version_2():
    read = read_game(STORED.with_name("version-2.toml"))
    bills, council, board, league = read.game.stages
    assert (bills.costs, bills.baseline, bills.values.tolist()) == (
        True,
        2,
        [0, -8, -11, -11, -18, -18, -18, -18],
    )
    assert council.table().tolist() == [0, 0, 0, 1, 0, 1, 1, 1]
    assert board.table().tolist() == [0, 0, 0, 0, 0, 1, 1, 1]
    assert (league.table().tolist(), league.noise) == ([0, 1, 2, 3.5, 3, 4, 5, 6.5], 0.5)
    assert read.game.transitions[0].tolist() == [0.25, 0.75, 0, 0]
    assert read.blocs == [["A", "B"]]


def test_load_game_applies_options_to_toml(tmp_path):
    path = tmp_path / "game.toml"
    path.write_text("\ufeff" + SEASONS.replace("Hill = 0.2\n", ""), encoding="utf-8", newline="\r\n")
    rain, drought = rs.load_game(path, quota="100%", default=7).stages
    assert (rain.values[1], drought.quota) == (7, 6)
    drought = rs.load_game(path, quota=[3, "members=2"], default=7, veto="Hill").stages[1]
    assert drought.table().tolist() == [0, 0, 0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 4\nnovelty = 1", "version is 4, but this rscg-env reads up to 3"),
        ("discount =", "discont =", "Did you mean 'discount'?"),
        ("weights", "wieghts", "state 'drought': unknown key 'wieghts'. Did you mean 'weights'?"),
        ('"Hill+Marsh"', '"Hil+Marsh"', "unknown player 'Hil'. Did you mean 'Hill'?"),
        ('"Hill+Marsh"', '"Valley + Hill"', "twice, with different values"),
        ("Hill = 0.2\n", "", "state 'rain': the coalition Hill is missing"),
        ("Hill = 0.2", "Hill = nan", "finite number"),
        ("Hill = 0.2", "Hill = true", "must be a number"),
        ("Hill = 0.2", "Hill = 0,2", "line 12"),
        ("Hill = 1, ", "", "the entry of weights for Hill must be a number, got nothing"),
        ("drought = 0.3", "drought = 0.2", "the probabilities after the state 'rain' sum to 0.9"),
        ("drought = 0.3", "draught = 0.3", "Did you mean 'drought'?"),
        ('"discounted"', '"average"', "the average criterion takes none"),
        ("discount = 0.9", "discount = 1", "discount must be"),
        ('quota = "majority"', "", "needs a quota"),
        ('["Hill", "Marsh", "Valley"]', '"Hill"', "players must be a list"),
        ('"Valley"]', '"Valley"' + "".join(f', "p{i}"' for i in range(40)) + "]", "too many players"),
        ("discount = 0.9", "discount = " + "[" * 5000, "nest too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_load_game_reports_key_and_reason(tmp_path, old, new, message):
    path = tmp_path / "game.toml"
    path.write_text(SEASONS.replace(old, new), encoding="utf-8")
    with pytest.raises(ValueError, match=f"game.toml: .*{re.escape(message)}"):
        rs.load_game(path)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_load_game_raises_only_value_error_for_wrong_types(tmp_path, version):
    stored = STORED.with_name(f"version-{version}.toml")
    lines, path, error_count = stored.read_text(encoding="utf-8").splitlines(), tmp_path / "game.toml", 0
    values = (
        "1",
        "-1.5",
        "inf",
        "1e400",
        "9" * 400,
        '"x"',
        '""',
        "true",
        "[]",
        "[[1], 2]",
        "{}",
        "2020-01-01",
    )
    for index, line in enumerate(lines):
        for value in values if " = " in line else ():
            changed = [*lines[:index], f"{line.split(' = ')[0]} = {value}", *lines[index + 1 :]]
            path.write_text("\n".join(changed), encoding="utf-8")
            try:
                assert np.isfinite(rs.load_game(path).table()).all()
            except ValueError as error:
                error_count += str(error).startswith(str(path))
    assert error_count > 150


def test_load_game_migrates_version_1_quota(tmp_path):
    body, path = 'players = ["A", "B", "C"]\nweights = [3, 1, 0]\nquota = 0.5\n', tmp_path / "body.toml"
    path.write_text(f"version = 1\n{body}")
    read = rs.read_game(path)
    assert read.game.table().tolist() == [0, 1, 1, 1, 0, 1, 1, 1]
    assert "50%" in " ".join(read.notes)
    path.write_text(body)
    with pytest.raises(ValueError, match="50%"):
        rs.load_game(path)


def test_load_game_reads_stored_version_3():
    harvest, survey = rs.load_game(STORED.with_name("version-3.toml")).stages
    assert harvest.scenarios.tolist() == [[0, 1, 2, 5], [0, 3, 2, 4]]
    assert (harvest.means.tolist(), harvest.features.tolist()) == ([0, 2, 2, 4.5], [[0.5, 1], [2, -1]])
    assert (survey.stds.tolist(), survey.features.tolist()) == ([0, 0, 0, 0.5], [[1], [0]])


def test_load_game_rejects_features_of_deterministic_game(tmp_path):
    (path := tmp_path / "game.toml").write_text('players = ["A"]\nvalues = [0, 1]\nfeatures = [[1]]')
    with pytest.raises(ValueError, match="features need stds or scenarios"):
        rs.load_game(path)
