"""One pass through a policy with a belief network: from an observation to a score for each coalition."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rscg_agents.models.belief.bonus import BonusNetwork, describe_decision
from rscg_agents.models.belief.graph import CoalitionGraph, build_graph
from rscg_agents.models.belief.inputs import Statistics
from rscg_agents.models.belief.layers import build_mlp
from rscg_agents.models.belief.network import BeliefNetwork
from rscg_agents.repeated.bonus import count_remaining_rounds
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.envs.repeated.observation import get_time_left, split_observation
from rscg_env.games.structures import Structures
from rscg_env.limits import TooLarge

MAX_COALITIONS = 25_000  # 14 players without rules, or 20 in groups of at most five


class Scores(NamedTuple):
    """Tables are [batch, 2**n]. The policy plays the structure whose blocks have the highest total score."""

    scores: Tensor  # the believed mean plus the bonus, without a unit
    stds: Floats  # of the belief, on the scale of `scores`
    means: Floats  # the believed means, in payoff units
    values: Tensor  # [batch, 1], the critic's


class BeliefScorer(nn.Module):
    """The part of a policy that reinforcement learning trains: the bonus and the critic."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bonus, self.critic = BonusNetwork(width), build_mlp(width + 1, width, 1)

    def forward(
        self,
        belief: BeliefNetwork,
        observations: Observations,
        features: Observations | None,
        structures: Structures,
    ) -> Scores:
        """Score the allowed coalitions. The entries of the others are 0."""
        device = belief.head.weight.device
        coalitions, graph = get_graph(structures, device)

        # Parse the observation.
        tables = np.stack([table[:, coalitions].T for table in split_observation(observations)[:3]])
        statistics = Statistics(*torch.tensor(tables, dtype=torch.float32, device=device).contiguous())
        player_features = None if features is None else torch.tensor(features, device=device).transpose(0, 1)
        clock = np.stack([count_remaining_rounds(observations), get_time_left(observations)])
        rounds_left, time_left = torch.tensor(clock, dtype=torch.float32, device=device)

        # Compute the belief. Only supervision trains it.
        with torch.no_grad():
            mixture, normalization, embeddings = belief(statistics, player_features, graph)
            decision = describe_decision(mixture, statistics.counts, rounds_left, graph)
            means = normalization.restore_values(decision.means * decision.unit / graph.sizes, graph.sizes)

        # Add the bonus.
        scores = decision.means + self.bonus(embeddings.coalitions, decision)
        summary = nn.functional.normalize(embeddings.nodes[0], dim=1)
        values = 10 * time_left[:, None] * self.critic(torch.cat([summary, time_left[:, None]], 1))

        # Index the results by bitmask, for `Structures.best` or `StructureDistribution` to select from.
        outputs = scores.new_zeros(len(observations), len(structures.allowed))
        outputs[:, coalitions] = scores.T
        std_table, mean_table = np.zeros((2, *outputs.shape))
        std_table[:, coalitions], mean_table[:, coalitions] = (
            decision.stds.T.cpu().numpy(),
            means.T.cpu().numpy(),
        )
        return Scores(outputs, std_table, mean_table, values)


def list_coalitions(structures: Structures) -> Ints:
    """The allowed coalitions in increasing order, if there are at most MAX_COALITIONS."""
    coalitions = 1 + np.flatnonzero(structures.allowed[1:])
    if len(coalitions) > MAX_COALITIONS:
        raise TooLarge(
            f"the belief network takes at most {MAX_COALITIONS:,} allowed coalitions, got "
            f"{len(coalitions):,} with {structures.n_players} players: limit the group size with a `sizes` "
            "rule, or use the agent bayes"
        )
    return coalitions


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # a graph that is cached in play may be used in training
def get_graph(structures: Structures, device: torch.device) -> tuple[Ints, CoalitionGraph]:
    coalitions = list_coalitions(structures)
    return coalitions, build_graph(coalitions, structures.n_players, device)
