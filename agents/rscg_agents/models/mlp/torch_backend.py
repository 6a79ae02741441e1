"""`train_networks` with torch's autograd and Adam, for devices other than the CPU."""

import numpy as np
import torch
from torch import Tensor

from rscg_agents.models.mlp.numba_backend import BETAS, EPSILON, Batch, Floats32, Networks, get_layer_shapes

_MAX_ACTIVATIONS = 1 << 25


def train_networks_on_device(
    device: torch.device, networks: Networks, inputs: Floats32, batch: Batch
) -> tuple[Networks, Floats32]:
    """As `train_networks`. Adam has one step count, so only runs with equal counts share a batch."""
    state, outputs = networks.state.copy(), np.empty_like(batch.targets)
    membership = torch.as_tensor(inputs[:, :-1], device=device)
    schedules = np.c_[networks.steps, batch.steps]
    max_runs = max(1, _MAX_ACTIVATIONS // networks.hidden // len(inputs))
    for completed_steps, steps in np.unique(schedules, axis=0).tolist():
        group = np.flatnonzero((schedules == (completed_steps, steps)).all(axis=1))
        for runs in np.split(group, range(max_runs, len(group), max_runs)):
            parameters, mean, square = (
                torch.as_tensor(state[runs, part], device=device) for part in range(3)
            )
            adam = torch.optim.Adam(
                [parameters.requires_grad_()], batch.learning_rate, BETAS, EPSILON, fused=True
            )
            moments = {
                "step": torch.tensor(completed_steps, dtype=torch.float32),
                "exp_avg": mean,
                "exp_avg_sq": square,
            }
            adam.load_state_dict(adam.state_dict() | {"state": {0: moments}})
            is_unused = batch.weights[runs] == 0
            coalitions = np.argsort(is_unused, axis=1, kind="stable")[:, : (~is_unused).sum(axis=1).max()]
            examples = membership[torch.as_tensor(coalitions, device=device)]
            targets, weights = (
                torch.as_tensor(table[runs[:, None], coalitions], device=device) for table in batch[:2]
            )
            for _ in range(steps):
                with torch.enable_grad():
                    loss = (
                        weights * (_run_forward(parameters, networks.hidden, examples) - targets) ** 2
                    ).sum()
                adam.zero_grad()
                loss.backward()
                adam.step()
            moments, trained = adam.state[parameters], parameters.detach()
            state[runs] = torch.stack([trained, moments["exp_avg"], moments["exp_avg_sq"]], 1).cpu().numpy()
            outputs[runs] = (
                _run_forward(trained, networks.hidden, membership.expand(len(runs), -1, -1)).cpu().numpy()
            )
    return Networks(networks.hidden, state, networks.steps + batch.steps), outputs


def _run_forward(parameters: Tensor, hidden: int, inputs: Tensor) -> Tensor:
    """[runs, examples], for `parameters` [runs, parameters] and `inputs` [runs, examples, n]."""
    shapes = get_layer_shapes(inputs.shape[2], hidden)
    parts = parameters.split([size for i, o in shapes for size in (i * o, o)], dim=1)
    for layer, (shape, weights, biases) in enumerate(zip(shapes, parts[::2], parts[1::2], strict=True)):
        activations = torch.nn.functional.elu(inputs) if layer else inputs
        inputs = torch.baddbmm(biases.unsqueeze(1), activations, weights.unflatten(1, shape))
    return inputs.squeeze(2)
