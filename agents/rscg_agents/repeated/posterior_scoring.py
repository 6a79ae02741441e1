"""One pass through a policy that scores coalitions from the analytic posterior."""

import torch
from torch import Tensor, nn
from torch.optim.optimizer import StateDict

from rscg_agents.repeated.bonus import count_remaining_rounds, infer_bonus_factor, infer_posterior
from rscg_agents.repeated.posterior_inputs import (
    COALITION_INPUT_COUNT,
    EPISODE_INPUT_COUNT,
    IS_OBSERVED,
    SIZE,
    STRUCTURE,
    TIME_LEFT,
    PosteriorInputs,
    encode_posterior,
)
from rscg_agents.repeated.scoring import Scores
from rscg_agents.repeated.version_2 import Version2Belief
from rscg_env.arrays import Observations
from rscg_env.games.structures import Structures

# Adam moves every weight alike and the gradient is mostly noise, so the path with many weights is damped.
_DEEP_GAIN, _DIRECT_GAIN = 0.1, 2.0
# Correlations between neighboring coalitions, with which the weights of version 2 were trained.
_FALLBACK_START, _FALLBACK_END, _STRUCTURED_CORRELATION = 0.6, 0.25, 0.75


class PosteriorScorer(nn.Module):
    """Scores a coalition as its posterior mean plus a bonus. Untrained, the bonus is that of `bayes`.

    Attribute names are the keys of the stored weights. `factor` and `deference` are nonzero only in
    checkpoints of version 2: they scale the bonus, and blend the scores with those of `bayes`.
    """

    deference: Tensor

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.coalition = nn.Linear(COALITION_INPUT_COUNT, hidden)
        self.summary = _build_tanh_mlp(hidden + EPISODE_INPUT_COUNT, hidden)
        self.middle = nn.Linear(hidden, hidden, bias=False)
        self.bonus = nn.Linear(hidden, 2)
        self.direct = nn.Linear(COALITION_INPUT_COUNT, 2, bias=False)
        self.critic = _build_tanh_mlp(hidden + EPISODE_INPUT_COUNT, 1)
        self.factor = nn.Parameter(torch.zeros(2, 5))
        self.register_buffer("deference", torch.zeros(()))
        for layer in (self.bonus, self.direct, self.summary[-1]):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def forward(
        self,
        belief: Version2Belief | None,
        observations: Observations,
        features: Observations | None,
        structures: Structures,
    ) -> Scores:
        """`features` are ignored."""
        posterior = infer_posterior(observations)
        bonus = infer_bonus_factor(observations, posterior)[:, None]
        analytic_scores = posterior.means + posterior.stds * bonus
        if belief is not None:
            posterior, bonus = belief.correct_posterior(
                observations, posterior, count_remaining_rounds(observations)
            )
        inputs = encode_posterior(observations, posterior, bonus, analytic_scores, structures)
        scores, values = self.score_inputs(inputs)
        return Scores(scores, inputs.stds.astype(float), posterior.means, values)

    def score_inputs(self, inputs: PosteriorInputs) -> tuple[Tensor, Tensor]:
        """The scores [batch, 2**n] and the critic's values [batch, 1]."""
        coalitions, episode, means, stds, default_bonus, analytic_scores, min_scores = (
            torch.from_numpy(table).to(self.factor.device) for table in inputs
        )
        hidden, is_observed = self.coalition(coalitions).relu_(), coalitions[:, None, :, IS_OBSERVED]
        pooled = torch.bmm(is_observed / is_observed.sum(2, keepdim=True).clamp(min=1), hidden).squeeze(1)
        summary = torch.cat([4 * pooled, episode], dim=1)
        deep = self.bonus(self.middle(hidden).add_(self.summary(summary)[:, None]).relu_())
        shift, gain = (_DEEP_GAIN * deep + _DIRECT_GAIN * self.direct(coalitions)).unbind(2)
        bonus = shift + default_bonus * (1 + gain) * self._compute_bonus_factors(coalitions, episode)
        # The regret to come grows with the time left. The critic's gradient must not reach the actor.
        values = self.critic(summary.detach()) * 10 * (episode[:, :1] + 1)
        independence = (_FALLBACK_START - episode[:, STRUCTURE, None] / 2) / (_FALLBACK_START - _FALLBACK_END)
        scores = (means + stds * bonus).lerp(analytic_scores, self.deference * independence.clamp(0, 1))
        return torch.maximum(scores, min_scores), values

    def _compute_bonus_factors(self, coalitions: Tensor, episode: Tensor) -> Tensor:
        """Log-linear in five terms. The rows of `factor` are for independent and for structured games."""
        time_left, correlation = (episode[:, TIME_LEFT, None] + 1) / 2, episode[:, STRUCTURE, None] / 2
        weights = self.factor[0].lerp(self.factor[1], (correlation / _STRUCTURED_CORRELATION).clamp(max=1))
        intercept, start, time, size, novelty = weights[..., None].unbind(1)
        common = intercept + start * (time_left**8 - 0.3) + time * 2 * (time_left - 0.75)
        return torch.exp(
            common + size * coalitions[..., SIZE] + novelty * (0.5 - coalitions[..., IS_OBSERVED])
        )


def register_version_1_migration(scorer: PosteriorScorer, optimizer: torch.optim.Optimizer) -> None:
    """Let both load the state in a `.zip` file of release 0.1.0, which lacks `factor` and `deference`."""
    scorer.register_load_state_dict_pre_hook(_add_missing_weights)  # type: ignore[no-untyped-call]
    optimizer.register_load_state_dict_pre_hook(_add_missing_parameter)


def _add_missing_weights(scorer: PosteriorScorer, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    state.setdefault(f"{prefix}factor", torch.zeros_like(scorer.factor))
    state.setdefault(f"{prefix}deference", torch.zeros_like(scorer.deference))


def _add_missing_parameter(optimizer: torch.optim.Optimizer, state: StateDict) -> None:
    """`factor` is the first parameter. It gets an index that has no stored state."""
    (group,) = state["param_groups"]
    if len(group["params"]) == len(optimizer.param_groups[0]["params"]) - 1:
        state["param_groups"] = [group | {"params": [len(group["params"]), *group["params"]]}]


def _build_tanh_mlp(input_width: int, output_width: int, width: int = 64) -> nn.Sequential:
    layers = nn.Linear(input_width, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()
    return nn.Sequential(*layers, nn.Linear(width, output_width))
