"""The network of `BudgetPolicy`. No weight depends on the number of states, the horizon or the budget."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rscg_agents.markov.budget_state import BudgetState, Sizes
from rscg_env.arrays import Floats
from rscg_env.envs.markov.observation import BudgetObservation, split_budget_observation

N_FEATURES, BASIS_SIZE = 14, 3
_TYPICAL_REGRET = 0.05  # of a competent policy on MarkovShapleyHard-v0; the unit of the critic's output


class BudgetNetwork(nn.Module):
    """Maps observations to action logits and values.

    The actor outputs the weights of an action basis, whose entries are numbers of queries, so the policy is
    independent of the budget's scale. The weighted sum is the mean of a Gaussian over the actions. The
    weights are initialized to 0.
    """

    def __init__(self, sizes: Sizes, confidence: float, interval: str, reward_kind: str) -> None:
        super().__init__()
        self.sizes, self.interval, self.reward_kind = sizes, interval, reward_kind
        self.latent_dim_pi = self.latent_dim_vf = 1
        self.best_width = math.sqrt(2 * math.log(2 / (1 - confidence)) / sizes.queries)
        self._make_layers()

    def _make_layers(self) -> None:
        self.actor, self.critic = build_mlp(N_FEATURES, BASIS_SIZE + 2), build_mlp(N_FEATURES, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        arrays = extract_features(
            BudgetState.from_observations(observations.cpu().numpy(), self.sizes), self.best_width
        )
        features, action_basis = (torch.as_tensor(array).to(next(self.parameters())) for array in arrays)
        weights, std_factors = self.actor(features).split([BASIS_SIZE, 2], dim=1)
        # The first basis entry is the state's deficit, so its weight is bounded by 1.
        weights = torch.cat([(3 * weights[:, :1]).tanh(), weights[:, 1:]], dim=1)
        mean = (weights * action_basis).sum(dim=1, keepdim=True)
        # Tuned on MarkovShapleyHard-v0. The std has an absolute term and a term relative to the basis.
        std_factors = std_factors.clamp(max=2).exp()
        std = (
            0.1
            + 0.3 * std_factors[:, :1]
            + 0.15 * std_factors[:, 1:] * action_basis[:, :2].abs().sum(1, keepdim=True)
        )
        actions = torch.arange(self.sizes.max_queries + 1, device=mean.device)
        fields = split_budget_observation(observations, self.sizes.n_states)
        return torch.square((actions - mean) / std) / -2, self._compute_values(fields, self.critic(features))

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self.forward(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.forward(observations)[1]

    def _compute_values(self, fields: BudgetObservation[Tensor], outputs: Tensor) -> Tensor:
        if self.reward_kind == "regret":
            return _TYPICAL_REGRET * outputs
        # The return is the current width minus the final width. Only the final width is learned.
        return self._compute_current_width(fields)[:, None] - min(self.best_width, 1.0) * (1 + outputs)

    def _compute_dci1_width(self, fields: BudgetObservation[Tensor]) -> Tensor:
        sampled = fields.counts > 0
        variance = (sampled * fields.shares.square() / fields.counts.clamp(min=1e-9)).sum(dim=1)
        width: Tensor = (~sampled * fields.shares).sum(dim=1) + self.best_width * variance.sqrt()
        return width.clamp(max=1)

    def _compute_current_width(self, fields: BudgetObservation[Tensor]) -> Tensor:
        if self.interval == "dci1":
            return self._compute_dci1_width(fields)
        if fields.lower is None or fields.upper is None:
            return fields.shares.sum(dim=1)
        return fields.upper - fields.lower


def extract_features(budget_state: BudgetState, best_width: float) -> tuple[Floats, Floats]:
    """Return the current state's unit-free features [batch, N_FEATURES] and action basis [batch, BASIS_SIZE].

    Both compare two target counts. The conservative one reserves queries for every expected visit to another
    state, and the aggressive one only in proportion to that state's probability of a visit.
    """
    share, count, current_visits = (
        budget_state.get_current(budget_state.shares),
        budget_state.get_current(budget_state.counts),
        budget_state.get_current(budget_state.visits),
    )
    queries, max_queries = budget_state.sizes.queries, budget_state.sizes.max_queries
    # Expected visits are the probability of a visit times the visits given one. Only the current
    # state's second factor is observed, so it is used for every state.
    probabilities = np.maximum(
        np.minimum(budget_state.visits / (1 + current_visits[:, None]), 1), budget_state.is_current
    )
    targets = budget_state.compute_target_counts(probabilities)
    aggressive, conservative = (
        budget_state.get_current(targets),
        budget_state.get_current(budget_state.compute_target_counts(np.ones_like(probabilities))),
    )
    other_deficits = (targets - budget_state.counts) * ~budget_state.is_current
    features = [
        np.log((aggressive + 0.5) / (conservative + 0.5)).clip(-2, 2) * 2,
        np.log((aggressive + 0.5) / (share * queries + 0.5)).clip(-2, 2),
        count / (aggressive + 0.5),
        np.log(aggressive + 0.01).clip(-3, 5) / 2,
        count == 0,
        (count == 0)
        * np.log(share * queries / best_width + 1e-3).clip(-3, 3)
        / 2,  # the gain of a first sample
        np.log1p(current_visits).clip(max=5) / 2,
        1 / (1 + current_visits),
        current_visits / budget_state.remaining_steps,
        ((aggressive - count) / max_queries).clip(max=2),
        ((aggressive - count) / (budget_state.budget_left + 1)).clip(max=2),
        np.sqrt(
            (probabilities * (1 - probabilities) * other_deficits).sum(axis=1)
            / (budget_state.budget_left + 1)
        ).clip(max=2),
        np.sqrt(budget_state.budget_left / queries),
        np.log1p(budget_state.budget_left).clip(max=5) / 2,
    ]
    conservative_deficit, aggressive_deficit = (
        (target - count).clip(0, 2 * max_queries) for target in (conservative, aggressive)
    )
    action_basis = [
        conservative_deficit,
        (aggressive_deficit - conservative_deficit) / (1 + current_visits),
        np.ones_like(count),
    ]
    return np.stack(features, axis=1), np.stack(action_basis, axis=1)


def build_mlp(inputs: int, outputs: int, hidden: int = 32) -> nn.Sequential:
    last = nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, hidden), nn.Tanh(), last)
