"""The first stage of `rscg train`: fitting a belief network to the games of an env."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import gymnasium
import numpy as np
import torch
from torch import Tensor

from rscg_agents.models.belief.graph import CoalitionGraph
from rscg_agents.models.belief.network import BeliefNetwork
from rscg_agents.models.belief.simulation import GameBatch, list_structures
from rscg_agents.models.belief.soap import Soap
from rscg_agents.models.belief.supervision import (
    Samples,
    collect_samples,
    compute_loss,
    compute_sampling_probabilities,
)
from rscg_agents.repeated.networks import validate_setting
from rscg_agents.repeated.scoring import get_graph
from rscg_agents.repeated.version_2 import Version2Belief
from rscg_env.arrays import Ints
from rscg_env.envs.repeated.env import RepeatedGameEnv
from rscg_env.games.scenario import ScenarioGame
from rscg_env.games.table import StochasticGame
from rscg_env.seeding import seed_global_generators

STEPS_PER_UPDATE = 120
# Tuned on the five families with latent structure at 7 players, on other games than those reported.
_LEARNING_RATE, _FINE_TUNING_FACTOR, _WARMUP_STEPS = 7e-3, 0.1, 30
_REFERENCE_STEPS, _BATCH_COALITIONS = 2_400, 3_072
_COLLECTIONS_PER_UPDATE = 2
_MAX_LISTED_STRUCTURES = 5_000  # with more, simulated episodes select their blocks greedily


class Supervision:
    """Fits `network` to the games of `env_id` under each of `settings`, which are the env's options.

    A network that `is_pretrained` takes smaller steps.
    """

    def __init__(
        self,
        network: BeliefNetwork | Version2Belief,
        env_id: str,
        settings: Sequence[Mapping[str, Any]],
        is_pretrained: bool = False,
    ) -> None:
        self.network, self._learning_rate = (
            network,
            _LEARNING_RATE * (_FINE_TUNING_FACTOR if is_pretrained else 1),
        )
        self.optimizer = Soap(network.parameters())
        self._envs = [
            cast(
                RepeatedGameEnv,
                gymnasium.make(env_id, **dict(options, split=options.get("split", "train"))).unwrapped,
            )
            for options in settings
        ]
        for env in self._envs:
            validate_setting(network, env.structures, env.feature_count)

    def update(self, completed_steps: int, total_steps: int, rng: np.random.Generator) -> tuple[int, float]:
        """Learn from new episodes. Returns the number of gradient steps taken, and their mean loss."""
        step_count = min(STEPS_PER_UPDATE, total_steps - completed_steps)
        with seed_global_generators(int(rng.integers(2**32))):
            batches = [
                *self._collect_batches(math.ceil(step_count / _COLLECTIONS_PER_UPDATE), rng)
                for _ in range(_COLLECTIONS_PER_UPDATE)
            ]
        peak_rate = self._learning_rate * min(_REFERENCE_STEPS / total_steps, 1) ** 0.25
        losses = []
        for step, index in enumerate(rng.permutation(len(batches))[:step_count], completed_steps):
            loss = compute_loss(self.network, *batches[index])
            rate = peak_rate * min((step + 1) / _WARMUP_STEPS, 1) * (1 - step / total_steps)
            self.optimizer.minimize_loss(loss, rate)
            losses.append(loss.item())
        return step_count, float(np.mean(losses))

    def _collect_batches(
        self, batch_count: int, rng: np.random.Generator
    ) -> list[tuple[Samples, CoalitionGraph]]:
        env, device = self._envs[rng.integers(len(self._envs))], self.network.head.weight.device
        coalitions, graph = get_graph(env.structures, device)
        batch_size = min(max(_BATCH_COALITIONS // len(coalitions), 2), 64)
        game_count = math.ceil(
            batch_count * batch_size / int(compute_sampling_probabilities(env.horizon).sum())
        )
        games = _sample_games(env, coalitions, game_count, rng, device)
        encoder = self.network.feature_encoder if isinstance(self.network, BeliefNetwork) else None
        if encoder is not None and games.features is not None:
            encoder.fit_standardization(games.features)
        is_listed = env.structures.count <= _MAX_LISTED_STRUCTURES
        incidence = list_structures(env.structures, coalitions, device) if is_listed else None
        samples = collect_samples(self.network, games, graph, incidence, env.horizon)
        order = torch.tensor(rng.permutation(samples.statistics.counts.shape[1]), device=device)
        samples = samples.select_samples(order)
        if encoder is not None and samples.features is not None:
            samples = samples._replace(features=encoder.add_noise(samples.features))
        batches = torch.arange(len(order), device=device).split(batch_size)[:batch_count]
        return [(samples.select_samples(indices), graph) for indices in batches]


def _sample_games(
    env: RepeatedGameEnv, coalitions: Ints, game_count: int, rng: np.random.Generator, device: torch.device
) -> GameBatch:
    """Only the entries of `coalitions` are kept: the complete tables of 20 players take 16 MB a game."""
    tables, features, samplers, scenarios = [], [], {}, {}
    for column in range(game_count):
        env.reset(seed=int(rng.integers(2**62)))
        game: StochasticGame = env.game
        tables.append((game.means[coalitions], game.stds[coalitions]))
        if game.features is not None:
            features.append(game.features)
        if isinstance(game, ScenarioGame):
            scenarios[column] = game.scenarios[:, coalitions]
        elif game.sampler is not None:
            samplers[column] = game.sampler
    means, stds = torch.tensor(np.array(tables), device=device).permute(1, 2, 0).contiguous()

    def sample_payoffs(blocks: Tensor) -> Tensor:
        table = (means + stds * torch.randn_like(means)).cpu().numpy()
        for (column, values), uniform in zip(scenarios.items(), rng.random(len(scenarios)), strict=True):
            table[:, column] = values[int(uniform * len(values))]
        for row, column in blocks.nonzero().tolist() if samplers else ():
            if column in samplers:
                table[row, column] = samplers[column](rng, int(coalitions[row]))
        return torch.from_numpy(table).to(device)

    stacked = (
        torch.tensor(np.stack(features, 1), dtype=torch.float32, device=device) if env.feature_count else None
    )
    return GameBatch(means, sample_payoffs, stacked)
