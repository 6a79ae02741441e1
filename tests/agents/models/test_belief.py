"""The belief network, its simulator and its optimizer."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import integrate, stats

import rscg_env as rs
from rscg_agents.models.belief.graph import SparseMatrix, build_graph, propagate_messages
from rscg_agents.models.belief.inputs import Statistics
from rscg_agents.models.belief.mixture import Mixture
from rscg_agents.models.belief.network import BeliefNetwork
from rscg_agents.models.belief.simulation import GameBatch, Simulator, list_structures, select_blocks
from rscg_agents.models.belief.soap import Soap

CPU = torch.device("cpu")


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = BeliefNetwork(width=16, depth=2, feature_count=2)
    torch.nn.init.normal_(network.feature_encoder.group[-1].weight, std=0.2)
    return network


def sample_statistics(coalition_count, batch=3):
    counts = torch.randint(4, (coalition_count, batch)).float()
    return Statistics(
        counts, (counts > 0) * 3 * torch.rand_like(counts), (counts > 1) * torch.rand_like(counts)
    )


@torch.no_grad()
def predict_means(network, statistics, features):
    graph = build_graph(np.arange(1, 2 ** len(features)), len(features), CPU)
    mixture, normalization, _ = network(statistics, features, graph)
    return normalization.restore_values(mixture.compute_moments()[0], graph.sizes)


@pytest.mark.parametrize(("n_players", "matrix_type"), [(4, torch.Tensor), (9, SparseMatrix)])
def test_graph_averages_allowed_subsets(n_players, matrix_type):
    coalitions = [mask for mask in range(1, 2**n_players) if mask & 3 != 3]
    graph = build_graph(np.array(coalitions), n_players, CPU)
    assert isinstance(graph.from_subsets, matrix_type)
    covers = torch.tensor([[a & b == b and (a ^ b).bit_count() == 1 for b in coalitions] for a in coalitions])
    messages = torch.randn(len(coalitions), 3, requires_grad=True)
    for matrix, edges in ((graph.from_subsets, covers), (graph.from_supersets, covers.T)):
        actual = propagate_messages(matrix, messages)
        expected = edges / edges.sum(1, keepdim=True).clamp(min=1) @ messages
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(y.square().sum(), messages) for y in (actual, expected))
        )


def test_conjugate_update_matches_numerical_integration():
    prior = Mixture(
        *(torch.tensor([[value]]) for value in (0.0, 1.0, 4.0)), noise_variance=torch.tensor([9.0])
    )
    mean, std = prior.condition_on_payoffs(torch.tensor([3.0]), torch.tensor([5.0])).compute_moments()

    def integrate_power(power):
        return integrate.quad(
            lambda x: x**power * stats.norm.pdf(x, 1, 2) * stats.norm.pdf(5, x, 3**0.5), -20, 20
        )[0]

    total, first, second = map(integrate_power, range(3))
    assert mean.item() == pytest.approx(first / total)
    assert std.item() ** 2 == pytest.approx(second / total - (first / total) ** 2, rel=1e-5)


@pytest.mark.parametrize("odds", [0, 2, 40, 4_000])
@pytest.mark.parametrize(
    ("weights", "means", "stds"),
    [((0.5, 0.5), (3, 3), (2, 2)), ((0.9, 0.1), (0, 5), (0.3, 1)), ((0.1, 0.9), (-5, 0), (1, 0.5))],
)
def test_expectile_matches_scipy(weights, means, stds, odds):
    fields = np.log(weights), np.array(means, float), np.square(stds, dtype=float)
    mixture = Mixture(*(torch.tensor(field)[:, None] for field in fields), torch.ones(1))
    mean, std = mixture.compute_moments()
    actual = mean + std * mixture.compute_expectile(mean, std, torch.tensor([float(odds)]))
    grid = np.linspace(-15, 15, 6001)
    density = stats.norm.pdf(grid[:, None], means, stds) @ weights
    expected = stats.expectile(grid, (1 + odds) / (2 + odds), weights=density)
    assert actual.item() == pytest.approx(expected, abs=0.02 * std.item())


def test_network_is_permutation_equivariant(network):
    statistics, features, permutation = sample_statistics(15), torch.randn(4, 3, 2), [2, 0, 3, 1]
    order = [
        sum((mask >> new & 1) << old for new, old in enumerate(permutation)) - 1 for mask in range(1, 16)
    ]
    permuted = predict_means(
        network, Statistics(*(table[order] for table in statistics)), features[permutation]
    )
    torch.testing.assert_close(
        permuted, predict_means(network, statistics, features)[order], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_network_is_scale_equivariant(unit, network):
    (counts, means, stds), features = sample_statistics(15), torch.randn(4, 3, 2)
    scaled = predict_means(network, Statistics(counts, unit * means, unit * stds), features)
    expected = predict_means(network, Statistics(counts, means, stds), features)
    torch.testing.assert_close(scaled / unit, expected, atol=1e-4, rtol=0)


def test_untrained_network_converges_to_sample_means(network):
    means = torch.tensor([[1.0], [5.0], [2.0]])
    actual = predict_means(
        network, Statistics(torch.full((3, 1), 1e5), means, means / 4), torch.randn(2, 1, 2)
    )
    np.testing.assert_allclose(actual, means, rtol=0.01)


def test_simulator_matches_env_statistics():
    env = gym.make("rscg_env:RSCG-v0", n_players=4, horizon=30, rules={"sizes": (1, 3)})
    env.reset(seed=0)
    structures, payoffs = env.unwrapped.structures, np.zeros(16)
    coalitions = 1 + np.flatnonzero(structures.allowed[1:])
    incidence = list_structures(structures, coalitions, CPU)
    means = torch.zeros(len(coalitions), 1, dtype=torch.float64)
    simulator = Simulator(GameBatch(means, lambda _: torch.tensor(payoffs[coalitions, None]), None))
    for action in np.random.default_rng(0).integers(structures.count, size=30):
        observation, *_, info = env.step(action)
        for block in structures.structure(action):
            payoffs[block] = info["coalition_values"][(block & -block).bit_length() - 1]
        simulator.play_round(incidence[action, :, None] > 0)
    for actual, expected in zip(
        simulator.get_statistics(), rs.split_observation(observation)[:3], strict=True
    ):
        np.testing.assert_allclose(actual[:, 0], expected[coalitions], rtol=1e-5, atol=1e-6)


def test_select_blocks_is_optimal_when_listed_and_disjoint_otherwise():
    structures, coalitions = rs.Structures(5), np.arange(1, 32)
    graph, scores = build_graph(coalitions, 5, CPU), np.random.default_rng(0).normal(size=(20, 32))
    table = torch.tensor(scores[:, 1:].T, dtype=torch.float32)
    blocks = select_blocks(table, graph, list_structures(structures, coalitions, CPU))
    for mask, action in zip(blocks.T.numpy(), structures.best(scores), strict=True):
        assert set(coalitions[mask]) == set(structures.structure(action))
    assert (graph.members.T @ select_blocks(table, graph, None).float() == 1).all()


def test_soap_beats_adam_on_ill_conditioned_regression():
    def compute_final_loss(use_soap):
        torch.manual_seed(0)
        inputs = torch.randn(256, 8) * torch.logspace(-2, 0, 8) @ torch.randn(8, 8)
        targets, layer = inputs @ torch.randn(8, 8), torch.nn.Linear(8, 8)
        soap, adam = Soap(layer.parameters()), torch.optim.Adam(layer.parameters(), lr=0.03)
        for _ in range(300):
            loss = (layer(inputs) - targets).square().mean()
            if use_soap:
                soap.minimize_loss(loss, 0.03)
            else:
                adam.zero_grad()
                loss.backward()
                adam.step()
        return loss.item()

    assert compute_final_loss(use_soap=True) < compute_final_loss(use_soap=False) / 3
