from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from rscg_agents.models.mlp.numba_backend import Batch, initialize_networks, train_networks
from rscg_agents.models.mlp.torch_backend import train_networks_on_device
from tests import reference


@pytest.mark.parametrize(
    "trainer",
    [train_networks, partial(train_networks_on_device, torch.device("cpu"))],
    ids=["compiled", "torch"],
)
def test_train_networks_matches_torch_layers_and_adam(trainer):
    rng, inputs = (
        np.random.default_rng(0),
        np.c_[reference.build_membership(8), np.ones(256)].astype(np.float32),
    )
    networks, steps = initialize_networks(3, 8, 12, rng), np.array([5, 0, 2])
    networks.state[2, 0] *= 8  # far into ELU's flat end
    targets, weights = rng.random((2, 3, 256), np.float32)
    weights *= rng.random((3, 256)) < [[0.9], [0.5], [0.05]]
    expected, membership = [], torch.tensor(inputs[:, :-1])
    for run in range(3):
        model = nn.Sequential(nn.Linear(8, 12), nn.ELU(), nn.Linear(12, 12), nn.ELU(), nn.Linear(12, 1))
        parts = torch.tensor(networks.state[run, 0]).split([96, 12, 144, 12, 12, 1])
        for layer, weight, bias in zip(model[::2], parts[::2], parts[1::2], strict=True):
            layer.load_state_dict({"weight": weight.view(-1, len(bias)).T, "bias": bias})
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(2 * steps[run]):
            optimizer.zero_grad()
            errors = model(membership)[:, 0] - torch.tensor(targets[run])
            (torch.tensor(weights[run]) * errors**2).sum().backward()
            optimizer.step()
        expected.append(model(membership)[:, 0].detach().numpy())
    for _ in range(2):
        networks, outputs = trainer(networks, inputs, Batch(targets, weights, steps, 0.01))
    np.testing.assert_allclose(outputs, expected, atol=2e-4, rtol=2e-5)


def test_train_networks_ignores_torch_default_dtype(play_episodes):
    expected = play_episodes("greedy", 2, horizon=5)[0]
    torch.set_default_dtype(torch.float64)
    try:
        assert play_episodes("greedy", 2, horizon=5)[0] == expected
        batch = Batch(*np.ones((2, 1, 2), np.float32), np.array([1]), 0.01)
        arguments = initialize_networks(1, 1, 2, np.random.default_rng(0)), np.ones((2, 2), np.float32), batch
        assert train_networks_on_device(torch.device("cpu"), *arguments)[1] == pytest.approx(
            train_networks(*arguments)[1], abs=1e-5
        )
    finally:
        torch.set_default_dtype(torch.float32)
