"""Clients that pool handwritten digits to fit one nearest-centroid classifier.

The images are scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin, UCI, 1998).
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
lazy from sklearn import datasets

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.applications.base import SPLITS, ApplicationGame
from rscg_env.games.base import make_read_only
from rscg_env.games.scenario import ScenarioGame

CLASS_COUNT = 10
_CONVENTION_COUNT = 3
_RELABELED_COUNT = 6  # the digits whose labels each convention but the first permutes
_FIT_IMAGE_COUNT = 25  # per client
_BATCH_SIZE = 8  # the held-out images per client in one scenario
_SCENARIO_COUNT = 16

# Pixels are integers up to 16, so all sums and dot products are exact in float32, in any order.
type Pixels = NDArray[np.float32]


class FederatedGame(ApplicationGame):
    """A coalition earns the sum of its members' accuracies on held-out images. A scenario is a batch of them.

    Attributes:
        label_maps: The label that each client gives each digit, [n, 10].
        fit_images: The indices in scikit-learn's dataset of each client's fitting images, [n, 25].
        held_out_images: The indices of the images that measure each client's accuracy, [n, scenarios, 8].
    """

    def __init__(self, rng: np.random.Generator, n_players: int, split: str) -> None:
        images, digits = load_digits()
        fit_pool, held_out_pool = _partition_images()[SPLITS.index(split)]
        frequencies = rng.dirichlet(np.ones(CLASS_COUNT), n_players)
        self.label_maps = _sample_conventions(rng)[rng.integers(_CONVENTION_COUNT, size=n_players)]
        self.fit_images = _sample_images(rng, fit_pool, frequencies, _FIT_IMAGE_COUNT)
        held_out = _sample_images(rng, held_out_pool, frequencies, _SCENARIO_COUNT * _BATCH_SIZE)
        self.held_out_images = held_out.reshape(n_players, _SCENARIO_COUNT, _BATCH_SIZE)

        fit_labels = np.take_along_axis(self.label_maps, digits[self.fit_images], axis=1)
        one_hot = (fit_labels == np.arange(CLASS_COUNT)[:, None, None]).astype(np.float32)
        sums = np.vecmat(one_hot, images[self.fit_images])  # [labels, n, pixels]
        products = sums.reshape(CLASS_COUNT * n_players, -1) @ images[held_out].mT
        accuracies = _compute_accuracies(
            one_hot.sum(axis=2),
            sums @ sums.mT,
            products.reshape(n_players, CLASS_COUNT, n_players, -1),
            np.take_along_axis(self.label_maps, digits[held_out], axis=1),
        )
        ScenarioGame.__init__(self, accuracies, frequencies)


@cache
def load_digits() -> tuple[Pixels, Ints]:
    """The images [1797, 64] and their digits."""
    images, digits = datasets.load_digits(return_X_y=True)
    return make_read_only(images.astype(np.float32)), make_read_only(digits)


@cache
def _partition_images() -> Ints:
    """Disjoint pools of image indices, [splits, 2, digits, pool size]: for fitting, and held out."""
    digits, pool_count = load_digits()[1], 2 * len(SPLITS)
    pool_size = np.bincount(digits).min() // pool_count
    by_digit = np.array([np.flatnonzero(digits == d)[: pool_size * pool_count] for d in range(CLASS_COUNT)])
    pools = by_digit.reshape(CLASS_COUNT, pool_size, len(SPLITS), 2).transpose(2, 3, 0, 1)
    return make_read_only(pools)


def _sample_conventions(rng: np.random.Generator) -> Ints:
    """Label maps [conventions, 10]. The first is the identity; each other one cycles some digits."""
    conventions = np.tile(np.arange(CLASS_COUNT), (_CONVENTION_COUNT, 1))
    for convention in conventions[1:]:
        cycle = rng.permutation(CLASS_COUNT)[:_RELABELED_COUNT]
        convention[cycle] = [*cycle[1:], cycle[0]]
    return conventions


def _sample_images(rng: np.random.Generator, pool: Ints, frequencies: Floats, image_count: int) -> Ints:
    """Sample [n, image_count] from `pool` [digits, size], with replacement, by `frequencies` [n, 10]."""
    uniforms = rng.random((len(frequencies), image_count))
    digits = (uniforms[:, None] >= frequencies.cumsum(axis=1)[:, :-1, None]).sum(axis=1)
    return np.asarray(pool[digits, rng.integers(pool.shape[1], size=digits.shape)])


@kernel
def _compute_accuracies(counts: Pixels, grams: Pixels, products: Pixels, targets: Ints) -> Floats:
    """The members' total accuracy [scenarios, 2**n] under each coalition's nearest-centroid classifier.

    For a label with N pooled images of sum S, the nearest centroid to x maximizes (2N x·S − S·S) / N².

    Args:
        counts: Each client's number of fitting images, [labels, n].
        grams: The dot products between the clients' sums of those images, [labels, n, n].
        products: The dot products of each client's held-out images with the sums, [n, labels, n, images].
        targets: The labels of the held-out images, [n, images].
    """
    n_players, image_count = targets.shape
    accuracies = np.zeros((_SCENARIO_COUNT, 1 << n_players))
    members, totals = np.empty(n_players, np.int64), np.empty(image_count, np.float32)
    best_scores, predictions = np.empty((n_players, image_count)), np.empty_like(targets)
    for coalition in range(1, 1 << n_players):
        best_scores.fill(-np.inf)
        for label in range(CLASS_COUNT):
            member_count, count, squared_norm = 0, 0.0, 0.0  # over the members that have the label
            for player in range(n_players):
                if coalition >> player & 1 and counts[label, player]:
                    for other in members[:member_count]:
                        squared_norm += 2 * grams[label, player, other]
                    squared_norm += grams[label, player, player]
                    members[member_count] = player
                    member_count, count = member_count + 1, count + counts[label, player]
            for client in range(n_players):
                if coalition >> client & 1 and count:
                    totals.fill(0)
                    for member in members[:member_count]:
                        for image in range(image_count):
                            totals[image] += products[client, label, member, image]
                    for image in range(image_count):
                        score = (2 * count * totals[image] - squared_norm) * (1 / count**2)
                        is_best = score > best_scores[client, image]
                        predictions[client, image] = label if is_best else predictions[client, image]
                        best_scores[client, image] = score if is_best else best_scores[client, image]
        for client in range(n_players):
            if coalition >> client & 1:
                for image in range(image_count):
                    is_correct = predictions[client, image] == targets[client, image]
                    accuracies[image // _BATCH_SIZE, coalition] += is_correct / _BATCH_SIZE
    return accuracies
