"""Games that are easy to learn but unlike the shipped ones. Each is a `game` option for 3 or more players."""

import numpy as np

import rscg_env as rs
from rscg_env.games.coalitions import get_coalition_sizes


def make_gaussian_sampler(compute_means, noise):
    """`compute_means(sizes, standard_normals)` gives the means. A coalition with mean 0 has no noise."""

    def sample_game(rng, n_players):
        sizes = get_coalition_sizes(n_players)
        means = compute_means(sizes, rng.standard_normal(len(sizes))) * (sizes > 0)
        return rs.StochasticGame(means, noise * (means != 0))

    return sample_game


def make_sampled_game(means, sample_payoff):
    """`sample_payoff(rng, mean)` draws a coalition's payoff."""
    means[0] = 0
    return rs.StochasticGame(
        means, np.zeros(len(means)), lambda rng, block: float(sample_payoff(rng, means[block]))
    )


def sample_pair(rng, n_players):
    return rng.choice(np.flatnonzero(get_coalition_sizes(n_players) == 2))


def sample_bernoulli_game(rng, n_players):
    """One pair wins 80% of the time, and every other coalition 10% to 30%."""
    probabilities = rng.uniform(0.1, 0.3, 1 << n_players)
    probabilities[sample_pair(rng, n_players)] = 0.8
    return make_sampled_game(probabilities, lambda rng, probability: rng.random() < probability)


def sample_poisson_game(rng, n_players):
    rates = get_coalition_sizes(n_players) * rng.uniform(0.1, 1.5, 1 << n_players)
    return make_sampled_game(rates, lambda rng, rate: rng.poisson(rate))


def sample_heavy_tails_game(rng, n_players):
    means = get_coalition_sizes(n_players) * rng.uniform(0.5, 1.5, 1 << n_players)
    return make_sampled_game(means, lambda rng, mean: mean + 0.5 * rng.standard_t(2.5))


def sample_one_good_pair_game(rng, n_players):
    """Singletons are optimal except for one pair, which is independent of the other pairs."""
    sizes = get_coalition_sizes(n_players)
    means = np.sqrt(sizes)
    means[sample_pair(rng, n_players)] = 4
    return rs.StochasticGame(means, 0.1 * (sizes > 0))


EASY_GAMES = {
    "nothing alone": make_gaussian_sampler(lambda sizes, z: 10.0 * (sizes > 1), 1.0),
    "mostly zeros": make_gaussian_sampler(lambda sizes, z: sizes * (z > 0.8), 0.2),
    "threshold": make_gaussian_sampler(lambda sizes, z: (sizes >= 3) * (10 + z), 1.0),
    "only everyone": make_gaussian_sampler(
        lambda sizes, z: sizes * (1 + 2 * (sizes == sizes[-1])) + z / 5, 0.3
    ),
    "triples": make_gaussian_sampler(lambda sizes, z: sizes + 2 * (sizes == 3) + z / 5, 0.3),
    "one good pair": sample_one_good_pair_game,
    "bernoulli": sample_bernoulli_game,
    "poisson": sample_poisson_game,
    "heavy tails": sample_heavy_tails_game,
    "costs": make_gaussian_sampler(lambda sizes, z: -sizes * np.exp(z / 2), 0.3),
    "zero mean": make_gaussian_sampler(lambda sizes, z: z, 0.5),
    "noiseless": make_gaussian_sampler(lambda sizes, z: sizes * (1 + z / 4), 0.0),
    "superadditive": make_gaussian_sampler(lambda sizes, z: sizes**3 + z, 1.0),
    "subadditive": make_gaussian_sampler(lambda sizes, z: sizes**0.2 + z / 10, 0.1),
    "offset": make_gaussian_sampler(lambda sizes, z: 1e5 * sizes + z, 0.3),
}
