"""The federated game's values against scikit-learn's nearest-centroid classifier."""

import itertools

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestCentroid

import rscg_env as rs
from rscg_env.games.coalitions import list_members

IMAGES, DIGITS = load_digits(return_X_y=True)


@pytest.mark.filterwarnings("ignore:.*zero standard deviation")  # the images' corner pixels are constant
@pytest.mark.parametrize(("n_players", "split"), [(1, "test"), (4, "test"), (5, "train")])
def test_value_is_total_accuracy_of_pooled_classifier(n_players, split):
    game = rs.random_game("federated", n_players, np.random.default_rng(n_players), split=split)
    for coalition in range(1, 1 << n_players):
        members = list_members(coalition)
        labels = np.concatenate(
            [game.label_maps[member, DIGITS[game.fit_images[member]]] for member in members]
        )
        classifier = NearestCentroid().fit(IMAGES[game.fit_images[members].ravel()], labels)
        expected = 0
        for member in members:
            batches = game.held_out_images[member]
            predictions = classifier.predict(IMAGES[batches.ravel()]).reshape(batches.shape)
            expected += (predictions == game.label_maps[member, DIGITS[batches]]).mean(axis=1)
        assert game.scenarios[:, coalition].tolist() == expected.tolist()


def test_splits_and_held_out_images_are_disjoint():
    rng, pools = np.random.default_rng(0), []
    for split in "test", "train":
        games = [rs.random_game("federated", 3, rng, split=split) for _ in range(50)]
        pools.append({*game.fit_images.flat for game in games})
        pools.append({*game.held_out_images.flat for game in games})
    assert min(map(len, pools)) > 400
    assert all(first.isdisjoint(second) for first, second in itertools.combinations(pools, 2))


def test_features_are_digit_frequencies():
    rng = np.random.default_rng(0)
    for _ in range(5):
        game = rs.random_game("federated", 4, rng)
        counts = [np.bincount(DIGITS[images.ravel()], minlength=10) for images in game.held_out_images]
        np.testing.assert_allclose(np.array(counts) / 128, game.features, atol=4 * 0.5 / 128**0.5)
        assert set((game.label_maps != np.arange(10)).sum(axis=1)) <= {0, 6}
