"""Homes that net their solar surplus against each other's demand. `data/README.md` credits the data."""

from functools import cache
from importlib import resources

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import summing_kernel
from rscg_env.games.applications.base import SPLITS, ApplicationGame
from rscg_env.games.base import make_read_only
from rscg_env.games.scenario import ScenarioGame

EXPORT_PRICE = 0.05  # dollars per kWh that the grid pays for a surplus
_HISTORY_DAY_COUNT = 21
_SCENARIO_COUNT = 42
_PERIOD_COUNT = 6  # the features average the load over periods of four hours


class MicrogridGame(ApplicationGame):
    """A coalition earns one day's saving in dollars. A scenario is a day.

    Attributes:
        homes: Each player's home in the dataset, [n].
        days: Each scenario's day of the dataset, in increasing order.
        history_days: The days that the features average over. They precede all of `days`.
    """

    max_group_size = 3

    def __init__(self, rng: np.random.Generator, n_players: int, split: str) -> None:
        net_loads, prices = load_homes()
        split_days, window = _list_split_days(split), _HISTORY_DAY_COUNT + _SCENARIO_COUNT
        start = rng.integers(len(split_days) - window + 1)
        self.history_days, self.days = np.split(split_days[start : start + window], [_HISTORY_DAY_COUNT])
        self.homes = rng.permutation(len(net_loads))[:n_players]
        history = net_loads[self.homes[:, None], self.history_days]
        features = history.mean(axis=1).reshape(n_players, _PERIOD_COUNT, -1).mean(axis=2)
        savings = _compute_savings(net_loads[self.homes[:, None], self.days], prices[self.days])
        ScenarioGame.__init__(self, savings, features)

    def get_net_loads(self, scenario: int) -> Floats:
        """Each player's demand minus generation in kWh, [n, 24]."""
        return np.asarray(load_homes()[0][self.homes, self.days[scenario]])


@cache
def load_homes() -> tuple[Floats, Floats]:
    """The net loads in kWh [homes, days, 24], and the retail prices in dollars per kWh [days, 24]."""
    with (resources.files(__package__) / "data/homes.npz").open("rb") as file, np.load(file) as archive:
        net_loads, prices = archive["net_load_wh"] / 1000, archive["price"].astype(np.float64)
    return make_read_only(net_loads), make_read_only(prices)


@cache
def _list_split_days(split: str) -> Ints:
    """The splits take alternate weeks, so both cover every season."""
    weeks = np.arange(len(load_homes()[1])) // 7
    return make_read_only(np.flatnonzero(weeks % len(SPLITS) == SPLITS.index(split)))


@summing_kernel
def _compute_savings(net_loads: Floats, prices: Floats) -> Floats:
    """The savings [days, 2**n], given `net_loads` [n, days, hours] and `prices` [days, hours].

    Each hour, a coalition trades the smaller of its total demand and its total surplus. A traded kWh saves
    the retail price and forgoes the export price.
    """
    n_players, day_count, hour_count = net_loads.shape
    savings = np.zeros((day_count, 1 << n_players))
    demands, surpluses = np.zeros((1 << n_players, hour_count)), np.zeros((1 << n_players, hour_count))
    for day in range(day_count):
        for player in range(n_players):
            for others in range(1 << player):
                coalition, saving = others | 1 << player, 0.0
                for hour in range(hour_count):
                    load = net_loads[player, day, hour]
                    demand = demands[others, hour] + max(load, 0.0)
                    surplus = surpluses[others, hour] + max(-load, 0.0)
                    demands[coalition, hour], surpluses[coalition, hour] = demand, surplus
                    saving += min(demand, surplus) * (prices[day, hour] - EXPORT_PRICE)
                savings[day, coalition] = saving
    return savings
