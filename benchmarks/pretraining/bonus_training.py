"""PPO for the bonus network, on a fixed belief. The critic sees the true means, in training only."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rscg_agents.models.belief.bonus import DECISION_INPUT_COUNT, GAP_INPUT, Decision, describe_decision
from rscg_agents.models.belief.inputs import stack_inputs
from rscg_agents.models.belief.layers import Embeddings, MessageLayer, build_mlp
from rscg_agents.models.belief.simulation import Simulator
from rscg_agents.models.belief.soap import Soap

PRIVILEGED_INPUT_COUNT = 8
ASSUMED_ROUNDS_LEFT = 99  # the first observation does not give the horizon
CLIP_RANGE, MINIBATCH_COUNT, CRITIC_RATE = 0.2, 12, 1.5e-3


class Critic(nn.Module):
    """Predicts the regret to come, per fraction of the horizon that remains."""

    def __init__(self, width):
        super().__init__()
        self.coalition_norm, self.node_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.embed = build_mlp(width + DECISION_INPUT_COUNT + PRIVILEGED_INPUT_COUNT, 2 * width, width)
        self.layer = MessageLayer(width)
        self.attention, self.head = nn.Linear(width, 2), build_mlp(3 * width, 2 * width, 1)

    def forward(self, embeddings, inputs, graph):
        coalitions = self.embed(torch.cat([self.coalition_norm(embeddings.coalitions) / 2, inputs], 2))
        start = Embeddings(coalitions.float(), self.node_norm(embeddings.nodes).float())
        coalitions, nodes = self.layer(start, -1.5 * inputs[..., GAP_INPUT, None], graph)
        weights = self.attention(coalitions).float().softmax(0)
        pooled = (weights[..., None] * coalitions[:, :, None]).sum(0).flatten(1)
        with torch.autocast(nodes.device.type, enabled=False):
            return (self.head(torch.cat([pooled, nodes[0]], 1))[:, 0] - 1).clamp(max=4).exp()


class Transitions(NamedTuple):
    """The second axis is the transition."""

    coalition_embeddings: Tensor
    node_embeddings: Tensor
    critic_inputs: Tensor
    means: Tensor
    stds: Tensor
    default_bonus: Tensor
    unit: Tensor
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor
    remaining: Tensor


def enable_autocast(device):
    return torch.autocast(device.type, torch.bfloat16)


def assess_round(belief, simulator, episodes, round_index):
    statistics = simulator.get_statistics()
    with enable_autocast(statistics.counts.device):
        mixture, normalization, embeddings = belief(statistics, None, episodes.graph)
    rounds_left = episodes.horizon - round_index - 1 if round_index else ASSUMED_ROUNDS_LEFT
    rounds_left = torch.full_like(statistics.counts[0], rounds_left)
    return (
        embeddings,
        describe_decision(mixture, statistics.counts, rounds_left, episodes.graph),
        normalization,
    )


def compute_logits(bonus, embeddings, decision, episodes):
    """The total score of each structure, [batch, structures]."""
    scores = decision.means + bonus(embeddings.coalitions, decision)
    # A constant per member changes no ranking, and removing it keeps the product precise.
    scores = scores - episodes.graph.sizes * (scores / episodes.graph.sizes).detach().amax(0)
    return scores.T @ episodes.incidence.T


def compute_regrets(episodes):
    """The instant regret of each structure [batch, structures], and each coalition's least regret."""
    means, sizes = episodes.games.means, episodes.graph.sizes
    welfare = (means - sizes * (means / sizes).mean(0)).float().T @ episodes.incidence.T
    regrets = welfare.amax(1, keepdim=True) - welfare
    structures, coalitions = episodes.incidence.nonzero().T
    least = torch.zeros_like(means.T, dtype=torch.float32).scatter_reduce(
        1, coalitions.expand(len(regrets), -1), regrets[:, structures], "amin", include_self=False
    )
    return regrets, least.T


def compute_regret_scales(totals, random_totals, source_indices):
    """The unit of each game's reward: the regret that is usual for its source, as in a geometric mean."""
    same_source = (source_indices[:, None] == source_indices).float()
    weights = same_source / same_source.sum(1, keepdim=True)
    difficulty = random_totals + 0.5 * (weights @ random_totals) + 1e-3
    return difficulty * (0.02 + same_source @ (totals / difficulty) + 0.3) / (same_source.sum(1) + 2)


@torch.no_grad()
def collect_transitions(models, episodes, temperature, gae_lambda):
    simulator, steps, regrets = Simulator(episodes.games), [], []
    structure_regrets, true_gaps = compute_regrets(episodes)
    horizon, sizes = episodes.horizon, episodes.graph.sizes
    for round_index in range(horizon):
        embeddings, decision, normalization = assess_round(models["belief"], simulator, episodes, round_index)
        log_policy = (
            compute_logits(models["bonus"], embeddings, decision, episodes) / temperature
        ).log_softmax(1)
        actions = (log_policy - torch.empty_like(log_policy).exponential_().log()).argmax(1, keepdim=True)
        simulator.play_round(episodes.incidence[actions[:, 0]].T > 0)
        regrets.append(structure_regrets.gather(1, actions)[:, 0])
        expected_regret = (log_policy.exp() * structure_regrets).sum(1)
        errors = (
            normalization.normalize_values(episodes.games.means, sizes) * sizes / decision.unit
            - decision.means
        )
        embeddings = Embeddings(*(table.bfloat16() for table in embeddings))
        unit = decision.unit * normalization.scale.float()
        steps.append(
            (embeddings, decision, actions.T, log_policy.gather(1, actions).T, errors, unit, expected_regret)
        )

    regrets = torch.stack(regrets)
    scales = compute_regret_scales(
        regrets.sum(0), horizon * structure_regrets.mean(1), episodes.source_indices
    )
    relative_gaps = (true_gaps * horizon / scales).clamp(max=1e3)
    transitions, advantages, next_values = [], 0.0, 0.0
    for round_index in reversed(range(horizon)):
        embeddings, decision, actions, log_probabilities, errors, unit, expected_regret = steps.pop()
        privileged = stack_inputs(
            errors.asinh(),
            (errors / (decision.stds + 0.02)).clamp(-6, 6) / 2,
            relative_gaps.asinh() - 1,
            relative_gaps < 1e-2,
            (expected_regret * horizon / scales + 0.03).log() / 2,
            (expected_regret * horizon / scales).clamp(max=8) / 3,
            (unit * horizon / scales).log().clamp(-6, 6) / 2,
            (episodes.stds / unit).asinh(),
        )
        inputs, remaining = torch.cat([decision.inputs, privileged], 2), 1 - round_index / horizon
        with enable_autocast(inputs.device):
            values = -remaining * models["critic"](
                Embeddings(*(table.float() for table in embeddings)), inputs, episodes.graph
            )
        advantages = next_values - regrets[round_index] / scales - values + gae_lambda * advantages
        next_values = values
        if torch.rand(()) < 1 / (1 + round_index / 25):  # early rounds decide most of the regret
            rows = advantages[None], (values + advantages)[None], torch.full_like(values, remaining)[None]
            transitions.append(
                Transitions(*embeddings, inputs, *decision[1:], actions, log_probabilities, *rows)
            )
    return Transitions(*(torch.cat(tables, 1) for tables in zip(*transitions, strict=True)))


def compute_losses(models, batch, episodes, temperature):
    """The clipped policy loss, the value loss and diagnostics."""
    embeddings = Embeddings(batch.coalition_embeddings.float(), batch.node_embeddings.float())
    decision = Decision(batch.critic_inputs[..., :DECISION_INPUT_COUNT], *batch[3:7])
    with enable_autocast(batch.means.device):
        values = -batch.remaining * models["critic"](embeddings, batch.critic_inputs, episodes.graph)
    log_policy = (compute_logits(models["bonus"], embeddings, decision, episodes) / temperature).log_softmax(
        1
    )
    log_ratios = (log_policy.gather(1, batch.actions.T).T - batch.log_probabilities).clamp(-5, 5)
    ratios, advantage_std = log_ratios.exp(), batch.advantages.std() + 1e-6
    advantages = (batch.advantages - batch.advantages.mean()) / advantage_std
    objective = torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantages)
    diagnostics = advantage_std, (ratios - 1 - log_ratios).mean(), -batch.log_probabilities.mean()
    return -objective.mean(), 10 * (values - batch.returns).square().mean(), torch.stack(diagnostics).detach()


def train_bonus(
    models, episode_stream, schedule, learning_rate=4e-4, gae_lambda=0.85, temperatures=(0.14, 0.06)
):
    """Train until `schedule` ends. The temperature of the Gibbs policy falls linearly."""
    bonus_optimizer, critic_optimizer = (Soap(models[name].parameters(), 50) for name in ("bonus", "critic"))
    while (progress := schedule.progress) < 1:
        temperature, decay = np.interp(progress, (0, 1), temperatures), min((1 - progress) / 0.6, 1)
        minibatches = []
        for _ in range(2):
            episodes = next(episode_stream)
            if episodes.incidence is not None:
                transitions = collect_transitions(models, episodes, temperature, gae_lambda)
                order = torch.randperm(transitions.means.shape[1], device=transitions.means.device)
                minibatches += [(episodes, transitions, indices) for indices in order.chunk(MINIBATCH_COUNT)]
        for index in torch.randperm(len(minibatches)).tolist():
            episodes, transitions, indices = minibatches[index]
            batch = Transitions(*(table[:, indices] for table in transitions))
            policy_loss, value_loss, diagnostics = compute_losses(models, batch, episodes, temperature)
            step = schedule.step + 1
            critic_optimizer.minimize_loss(value_loss, CRITIC_RATE * min(step / 20, 1) * (0.1 + 0.9 * decay))
            # The policy waits for the critic to fit.
            bonus_optimizer.minimize_loss(policy_loss, learning_rate * decay * np.clip(step / 25 - 1.5, 0, 1))
            schedule.record_step(diagnostics)
