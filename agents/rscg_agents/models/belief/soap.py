"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients. torch has none."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _SECOND_MOMENT_DECAY = 0.95, 0.99
_INITIAL_REFRESH_STEPS = 10


class Soap(torch.optim.Optimizer):
    """Stacks the parameters of each shape and updates them together. A vector is a matrix of one row.

    The eigenbases are recomputed every `refresh_interval` steps.
    """

    def __init__(self, parameters: Iterable[Tensor], refresh_interval: int = 20) -> None:
        by_shape = defaultdict(list)
        for parameter in parameters:
            by_shape[parameter.shape].append(parameter)
        super().__init__([{"params": group} for group in by_shape.values()], {})
        self._refresh_interval = refresh_interval

    def minimize_loss(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step on `loss`, with the gradient clipped to a norm of 1."""
        parameters = [parameter for group in self.param_groups for parameter in group["params"]]
        gradients = iter(torch.autograd.grad(loss, parameters, materialize_grads=True))
        stacks = [torch.stack([next(gradients) for _ in group["params"]]) for group in self.param_groups]
        clip_factor = 1 / torch.nn.utils.get_total_norm(stacks).clamp(min=1)
        with torch.no_grad():
            for group, stack in zip(self.param_groups, stacks, strict=True):
                matrices = (clip_factor * stack).nan_to_num().view(len(stack), -1, stack.shape[-1])
                directions = self._compute_directions(matrices, self.state[group["params"][0]])
                for parameter, direction in zip(group["params"], directions.view_as(stack), strict=True):
                    parameter.sub_(direction, alpha=learning_rate)

    def _compute_directions(self, gradients: Tensor, state: dict[str, Tensor]) -> Tensor:
        """Update `state` by `gradients` [matrices, rows, columns], and return the step for a rate of 1."""
        products = {"rows": gradients @ gradients.mT, "columns": gradients.mT @ gradients}
        if not state:
            templates = products | {"mean": gradients, "square": gradients, "step": torch.zeros(())}
            state.update({name: torch.zeros_like(tensor) for name, tensor in templates.items()})
        step = int(state["step"].add_(1))
        for side, product in products.items():
            state[side].lerp_(product, 1 - _SECOND_MOMENT_DECAY)
            if step < _INITIAL_REFRESH_STEPS or step % self._refresh_interval == 0:
                basis = torch.linalg.eigh(state[side].double().cpu()).eigenvectors
                state[f"{side}_basis"] = basis.to(gradients).contiguous()
        left, right = state["rows_basis"], state["columns_basis"]
        mean = state["mean"].lerp_(gradients, 1 - _MOMENTUM) / (1 - _MOMENTUM**step)
        square = state["square"].lerp_((left.mT @ gradients @ right) ** 2, 1 - _SECOND_MOMENT_DECAY)
        denominator = (square / (1 - _SECOND_MOMENT_DECAY**step)).sqrt() + 1e-8
        direction: Tensor = left @ (left.mT @ mean @ right / denominator) @ right.mT
        return direction
