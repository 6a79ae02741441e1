"""Functions with known Shapley values, on which `estimate_shapley` is measured. It was tuned on others.

Each factory returns a game and its exact values, from a table or a closed form. The games in `GAMES` are
declared deterministic, so that their whole budget goes to distinct coalitions, as in other libraries.
"""

import json
import math
from functools import partial
from pathlib import Path

import numpy as np
lazy from sklearn.datasets import load_breast_cancer
lazy from sklearn.ensemble import RandomForestRegressor

import rscg_env as rs

STORED = json.loads(Path(__file__).with_suffix(".json").read_text())
make_game = partial(rs.FunctionGame, deterministic=True)


def _enumerate_game(fn, n):
    game = make_game(fn, n)
    return game, rs.shapley(game)


def make_college_game():
    """The US electoral college of 1996."""
    game = rs.VotingGame(**STORED["college"])
    return make_game(game.evaluate, game.n_players), rs.shapley(game)


def make_snr_game():
    """ln(1 + Σ snr) for 20 senders."""
    ratios = np.array(STORED["snr"]["snr"])
    return _enumerate_game(lambda members: np.log1p(members @ ratios), len(ratios))


def make_unanimity_game():
    """A sum of 50 unanimity games: each pays its coefficient once all of its 1 to 6 players are present."""
    n, sets, coefficients = STORED["soum"].values()
    requirements = np.array([np.isin(np.arange(n), players) for players in sets], float).T
    sizes = requirements.sum(axis=0)
    game = make_game(lambda members: (members @ requirements == sizes) @ coefficients, n)
    return game, requirements / sizes @ coefficients


def make_maxima_game(offers):
    """Σ over columns of the members' largest offer. Each increment is split among those who reach it."""
    n = len(offers)
    steps = np.diff(np.sort(offers, axis=0), axis=0, prepend=0) / np.arange(n, 0, -1)[:, None]
    exact = np.take_along_axis(steps.cumsum(axis=0), offers.argsort(axis=0).argsort(axis=0), 0).sum(axis=1)
    return make_game(lambda members: (members[:, :, None] * offers).max(axis=1).sum(axis=1), n), exact


def make_airport_game():
    """The largest of 50 costs."""
    return make_maxima_game(np.random.default_rng(1).uniform(0, 10, (50, 1)))


def make_facilities_game():
    """Each of 20 customers uses the best of the 30 sites that is open."""
    rng = np.random.default_rng(2)
    sites, customers = rng.random((30, 1, 2)), rng.random((20, 2))
    return make_maxima_game(np.exp(-4 * np.linalg.norm(sites - customers, axis=2)))


def make_coverage_game():
    """The total weight of the items, out of 100, that any of 40 members covers."""
    rng = np.random.default_rng(3)
    return make_maxima_game((rng.random((40, 100)) < 0.1) * rng.random(100))


def _compute_tree_shapley(tree, row, baseline, node=0, required=frozenset(), excluded=frozenset()):
    """A leaf is reached when the players in `required` are present and those in `excluded` absent."""
    feature, children = tree.feature[node], (tree.children_left[node], tree.children_right[node])
    if children[0] < 0:
        values, path_length = np.zeros(len(row)), len(required) + len(excluded)
        for players, sign in ((required, 1), (excluded, -1)):
            for player in players:
                values[player] = sign / (len(players) * math.comb(path_length, len(players)))
        return values * tree.value[node].item()
    present, absent = (children[int(point[feature] > tree.threshold[node])] for point in (row, baseline))
    if present == absent or feature in required | excluded:
        return _compute_tree_shapley(
            tree, row, baseline, absent if feature in excluded else present, required, excluded
        )
    if_present = _compute_tree_shapley(tree, row, baseline, present, required | {feature}, excluded)
    return if_present + _compute_tree_shapley(tree, row, baseline, absent, required, excluded | {feature})


def make_forest_game():
    """A random forest on the 30 features of the breast cancer data. Absent ones are another patient's."""
    features, labels = load_breast_cancer(return_X_y=True)
    model = RandomForestRegressor(50, max_features="sqrt", random_state=0).fit(features, labels)
    row, baseline = features[[0, 20]].astype(np.float32)
    game = make_game(lambda members: model.predict(np.where(members, row, baseline)), len(row))
    return game, np.mean(
        [_compute_tree_shapley(estimator.tree_, row, baseline) for estimator in model.estimators_], axis=0
    )


def make_network_game():
    """A random network of 18 inputs and two hidden layers."""
    rng = np.random.default_rng(4)
    first, second, last = rng.normal(size=(18, 24)) / 2, rng.normal(size=(24, 12)) / 5, rng.normal(size=12)
    return _enumerate_game(lambda members: np.tanh((members @ first).clip(0) @ second) @ last, 18)


def make_perturbed_game():
    """An accuracy that levels off as 18 sources of data are added, with a fixed error on each coalition."""
    rng = np.random.default_rng(5)
    amounts, errors, bits = rng.exponential(0.2, 18), rng.normal(0, 0.02, 2**18), 1 << np.arange(18)
    return _enumerate_game(lambda members: 1 - np.exp(-(members @ amounts)) + errors[members @ bits], 18)


GAMES = {
    "college": make_college_game,
    "snr": make_snr_game,
    "soum": make_unanimity_game,
    "airport": make_airport_game,
    "facilities": make_facilities_game,
    "coverage": make_coverage_game,
    "forest": make_forest_game,
    "network": make_network_game,
    "noisy": make_perturbed_game,
}

# Each maps (rng, expected values in [0, 1], membership) to unbiased noisy values.
NOISES = {
    "constant": lambda rng, means, members: rng.normal(means, 0.1),
    "proportional": lambda rng, means, members: rng.normal(means, 0.2 * means),
    "decreasing": lambda rng, means, members: rng.normal(means, 0.2 / (1 + members.sum(axis=1))),
    "one-player": lambda rng, means, members: rng.normal(means, 0.1 * members[:, 0]),
    "heavy-tailed": lambda rng, means, members: means + 0.05 * rng.standard_t(3, len(means)),
    "binary": lambda rng, means, members: rng.random(len(means)) < means,
}


def make_noisy_game(noise, n, seed=0):
    """A concave game with fresh noise `NOISES[noise]` on every call, and its noise-free Shapley values."""
    rng, amounts = np.random.default_rng(seed), np.linspace(0.5, 3.5, n) / n

    def compute_means(members):
        return 1 - np.exp(-(members @ amounts))

    game = rs.FunctionGame(lambda members: NOISES[noise](rng, compute_means(members), members), n)
    return game, rs.shapley(make_game(compute_means, n))
