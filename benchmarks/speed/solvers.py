"""The exact solvers and the paper's networks, beside HiGHS, a plain subset DP, coopgame-py and torch."""

import subprocess
import sys
from functools import partial

import coopgame
import numba
import numpy as np
import torch
from scipy.optimize import Bounds, LinearConstraint, milp

import rscg_env as rs
from benchmarks.speed.timing import Row, measure_seconds
from rscg_agents.devices import limit_torch_threads
from rscg_agents.models.mlp.numba_backend import Batch, initialize_networks, train_networks
from rscg_agents.models.mlp.torch_backend import train_networks_on_device
from rscg_env.games.coalitions import get_coalition_sizes
from rscg_env.solvers.programs import CONCEPTS, make_criterion
from rscg_env.solvers.ties import sample_stable_structures
from tests import reference

DISTRIBUTIONS = ("normal", "uniform", "ndcs")
SEED = 20_000  # no game from here on was used to tune the solvers
_MEMORY_PROBE = """
import numpy as np, rscg_env as rs
for concept in ("least", "ucb", "delta"):
    counts = np.append(0, np.random.default_rng(0).poisson(1, 4095))
    rs.stable_structures(rs.random_game("uniform", 12, np.random.default_rng(1)), concept, counts).sample(0)
    rs.stable_structures(np.zeros(4096), concept).sample(0)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def sample_games(n_players, count):
    """Value tables from the paper's three distributions in turn, each with Poisson(1) counts."""
    rng = np.random.default_rng(SEED + n_players)
    return [
        (
            rs.random_game(DISTRIBUTIONS[index % 3], n_players, rng).means,
            np.append(0.0, rng.poisson(1, (1 << n_players) - 1)),
        )
        for index in range(count)
    ]


def measure_mean_seconds(solver, cases, repeats=3, warm_up=True):
    """The mean time a case, and the answers."""
    answers = []

    def solve_all():
        answers[:] = [solver(*case) for case in cases]

    return measure_seconds(solve_all, repeats, warm_up) / len(cases), answers


def measure_stability():
    for concept in CONCEPTS:
        cases = [(values, concept, counts, 1.0, "zero") for values, counts in sample_games(7, 150)]
        yield Row(
            f"stable_structures, {concept}, 7 players", measure_mean_seconds(rs.stable_structures, cases)[0]
        )
    for n_players, count in ((10, 60), (12, 30), (14, 12)):
        cases = [(values,) for values, _ in sample_games(n_players, count)]
        yield Row(
            f"stable_structures, {n_players} players", measure_mean_seconds(rs.stable_structures, cases)[0]
        )
    for name, rules in (("pairs only", {"sizes": 2}), ("two kept apart", {"apart": [(0, 1)]})):
        yield Row(
            f"the same, {name}", measure_mean_seconds(partial(rs.stable_structures, rules=rules), cases)[0]
        )
    values, counts = map(np.array, zip(*sample_games(12, 9), strict=True))
    structures, uniforms = rs.Structures(12), np.random.default_rng(SEED).random(len(values))
    criterion = make_criterion("delta", 1.0, "zero", structures)
    sampling_seconds = measure_seconds(
        lambda: sample_stable_structures(values, counts, criterion, structures, uniforms), 3
    )
    yield Row("a δ-core strategy's draw, 12 players", sampling_seconds / len(values))


def measure_symmetric_games():
    membership = reference.build_membership(14)
    sizes = membership.sum(axis=1)
    for name, values in (
        ("⌊size / 2⌋, 13 players", sizes[: 1 << 13] // 2),
        ("⌊size / 3⌋, 14 players", sizes // 3),
        ("14 equal voters", 1.0 * (sizes > 7)),
        (
            "9 left gloves and 5 right",
            np.minimum(membership[:, :9].sum(axis=1), membership[:, 9:].sum(axis=1)),
        ),
    ):
        yield Row(f"stable_structures, {name}", measure_seconds(partial(rs.stable_structures, values)))


def measure_peak_megabytes():
    """Of a whole process that solves 12 players under every concept, all-tied games included."""
    return int(subprocess.check_output([sys.executable, "-c", _MEMORY_PROBE])) * 1024 / 1e6


def compute_milp_welfare(values):
    partition_constraint = LinearConstraint(reference.build_membership(len(values).bit_length() - 1).T, 1, 1)
    return -milp(
        -values,
        constraints=partition_constraint,
        integrality=1,
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    ).fun


@numba.njit("float64(float64[::1])")
def compute_dp_welfare(values):
    """The textbook O(3ⁿ) recursion over the block of each set's lowest member."""
    best = np.zeros(len(values))
    for players in range(1, len(values)):
        lowest = players & -players
        others = partners = players - lowest
        welfare = values[players]
        while partners:
            partners = (partners - 1) & others
            welfare = max(welfare, values[lowest + partners] + best[others - partners])
        best[players] = welfare
    return best[-1]


def compute_peer_epsilon(game):
    return coopgame.least_core(game, "preimputation")["epsilon"]


def measure_optimal_structure():
    cases = [(values,) for values, _ in sample_games(7, 150)]
    yield Row("optimal_structure, 7 players", measure_mean_seconds(rs.optimal_structure, cases)[0])
    for n_players, count, name, solver in (
        (12, 6, "scipy.optimize.milp", compute_milp_welfare),
        (20, 3, "a plain numba DP", compute_dp_welfare),
    ):
        cases = [(values.copy(),) for values, _ in sample_games(n_players, count)]
        package_seconds, actual = measure_mean_seconds(
            lambda values: rs.optimal_structure(values).welfare, cases, 2
        )
        peer, expected = measure_mean_seconds(solver, cases, 1, False)
        np.testing.assert_allclose(actual, expected, rtol=1e-7)
        yield Row(f"optimal_structure, {n_players} players", package_seconds, name, peer)


def measure_least_core():
    for n_players, count in ((7, 60), (12, 12), (16, 6)):
        cases = [(values,) for values, _ in sample_games(n_players, count)]
        package_seconds, actual = measure_mean_seconds(lambda values: rs.least_core(values).epsilon, cases)
        peer, expected = measure_mean_seconds(
            compute_peer_epsilon, [(coopgame.Game(values[1:].tolist()),) for (values,) in cases]
        )
        np.testing.assert_allclose(actual, expected, atol=1e-6)
        yield Row(f"least_core, {n_players} players", package_seconds, "coopgame-py", peer)


def measure_nucleolus():
    rng, sizes = np.random.default_rng(SEED), get_coalition_sizes(20)
    for name, sample_values in (
        ("random", lambda: rng.random(len(sizes)) * sizes),
        ("small-integer", lambda: rng.integers(1, 21, len(sizes))),
    ):
        cases = [(np.append((sample_values() * (sizes > 1))[:-1], 20.0),) for _ in range(5)]
        yield Row(f"nucleolus, {name} games of 20 players", measure_mean_seconds(rs.nucleolus, cases)[0])


def measure_payoff_solvers():
    for n_players in 12, 20:
        ((values, _),) = sample_games(n_players, 1)
        yield Row(
            f"check_payoffs, {n_players} players",
            measure_seconds(partial(rs.check_payoffs, values, np.ones(n_players))),
        )
        blocs = np.arange(n_players).reshape(-1, 4).tolist()
        yield Row(
            f"owen, {n_players} players in blocs of 4", measure_seconds(partial(rs.owen, values, blocs))
        )


def measure_network_training():
    """A round of the paper's estimator, as in the middle of its experiments: 5 steps and a prediction."""
    rng = np.random.default_rng(SEED)
    for runs, n_players, observed_count in ((500, 5, 25), (500, 7, 60), (1, 7, 60)):
        inputs = np.c_[reference.build_membership(n_players), np.ones(1 << n_players)].astype(np.float32)
        targets, order = rng.random((2, runs, 1 << n_players), np.float32)
        weights = (order.argsort(axis=1) < observed_count).astype(np.float32) / observed_count
        arguments = (
            initialize_networks(runs, n_players, 32, rng),
            inputs,
            Batch(targets, weights, np.full(runs, 5), 0.01),
        )
        with limit_torch_threads(1):  # as in an experiment, which has a worker for each core
            package_seconds = measure_seconds(partial(train_networks, *arguments), 10)
            peer = measure_seconds(partial(train_networks_on_device, torch.device("cpu"), *arguments), 10)
        yield Row(
            f"train {runs} of the paper's networks, {n_players} players",
            package_seconds,
            "torch's autograd and fused Adam",
            peer,
        )


def measure():
    yield from measure_stability()
    yield from measure_symmetric_games()
    yield Row("peak memory of a process at 12 players", measure_peak_megabytes(), unit="MB")
    yield from measure_optimal_structure()
    yield from measure_least_core()
    yield from measure_nucleolus()
    yield from measure_payoff_solvers()
    yield from measure_network_training()
