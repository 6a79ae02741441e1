"""The microgrid's values against electricity bills computed from the data file."""

from pathlib import Path

import numpy as np
import pytest

import rscg_env as rs
from rscg_env.games.coalitions import list_members

DATA_DIRECTORY = Path(rs.__file__).parent / "games/applications/data"
with np.load(DATA_DIRECTORY / "homes.npz") as archive:
    LOADS_WH, PRICES = archive["net_load_wh"].tolist(), archive["price"].tolist()


def compute_bill(homes, day):
    """The dollars that `homes` pay behind one meter."""
    bill = 0
    for hour in range(24):
        energy = sum(LOADS_WH[home][day][hour] for home in homes) / 1000
        bill += energy * (PRICES[day][hour] if energy > 0 else 0.05)
    return bill


@pytest.mark.parametrize("n_players", [1, 5])
def test_value_is_reduction_of_bills(n_players):
    game = rs.random_game("microgrid", n_players, np.random.default_rng(n_players))
    assert len(set(game.homes)) == n_players
    for coalition in range(1 << n_players):
        homes = game.homes[list_members(coalition)]
        expected = [
            sum(compute_bill([home], day) for home in homes) - compute_bill(homes, day) for day in game.days
        ]
        assert game.scenarios[:, coalition] == pytest.approx(expected, abs=1e-12)


def test_features_average_earlier_days():
    game = rs.random_game("microgrid", 3, np.random.default_rng(0))
    for player, home in enumerate(game.homes):
        for period in range(6):
            loads = [LOADS_WH[home][day][4 * period : 4 * period + 4] for day in game.history_days]
            assert game.features[player, period] == pytest.approx(np.mean(loads) / 1000)


def test_splits_partition_days_and_history_precedes_episode():
    rng, days = np.random.default_rng(0), {"test": set(), "train": set()}
    for split, split_days in days.items():
        for _ in range(600):
            game = rs.random_game("microgrid", 1, rng, split=split)
            assert game.history_days.max() < game.days.min()
            split_days.update(game.days, game.history_days)
    assert days["test"].isdisjoint(days["train"])
    assert len(days["test"]) == len(days["train"]) == 182


def test_data_ships_with_licence_and_credit():
    assert "MIT License" in (DATA_DIRECTORY / "homes-LICENSE.txt").read_text()
    assert "CityLearn" in (DATA_DIRECTORY / "README.md").read_text()
