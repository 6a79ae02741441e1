"""The network that `BudgetPolicy` had in checkpoints of format version 1."""

import torch
from torch import Tensor

from rscg_agents.markov.network import BudgetNetwork, build_mlp
from rscg_env.envs.markov.observation import BudgetObservation, split_budget_observation

N_FEATURES = 13


class Version1Network(BudgetNetwork):
    """Its Gaussian is over the fraction of `max_queries`, so it is valid only at its training sizes."""

    def _make_layers(self) -> None:
        self.actor, self.critic = build_mlp(N_FEATURES, 2), build_mlp(N_FEATURES, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        fields = split_budget_observation(observations, self.sizes.n_states)
        features = self._extract_features(fields)
        outputs = self.actor(features)
        mean, std = 0.3 + outputs[:, :1], 0.03 + 0.25 * outputs[:, 1:].clamp(max=2).exp()
        actions = torch.linspace(0, 1, self.sizes.max_queries + 1, device=outputs.device)
        return torch.square((actions - mean) / std) / -2, self._compute_values(fields, self.critic(features))

    def _extract_features(self, fields: BudgetObservation[Tensor]) -> Tensor:
        # The maximum queries per step, as a fraction of the budget.
        step = self.sizes.max_queries / self.sizes.queries
        deficits = fields.shares - fields.counts if fields.open_slots is None else fields.open_slots
        visits = fields.visits * self.sizes.horizon
        unreachable = (deficits - step * (visits + fields.state)).relu()
        overspent = (fields.counts - fields.shares).relu()
        deficit, share, count, current_visits = (
            (fields.state * field).sum(dim=1) for field in (deficits, fields.shares, fields.counts, visits)
        )
        features = [
            (deficit / step).clamp(-2, 2),
            (deficit / step / (1 + current_visits)).clamp(-2, 2),
            deficit / (share + count + 1e-6) * 2,
            current_visits.log1p() / 2,
            share,
            (count == 0).float(),
            (10 * unreachable.sum(dim=1)).asinh(),
            (unreachable / (fields.shares + 1e-6)).amax(dim=1),
            (10 * overspent.sum(dim=1)).asinh(),
            (fields.budget_left / (step * self.sizes.horizon * fields.time_left + 1e-6)).clamp(max=2),
            (self._compute_dci1_width(fields) / self.best_width + 1e-6).log().clamp(min=0) / 2,
            fields.budget_left,
            fields.time_left,
        ]
        return torch.stack(features, dim=1)
