"""Batches of games from the prior, on a torch device."""

import os
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import rscg_env as rs
from benchmarks.pretraining import prior
from rscg_agents.models.belief.graph import CoalitionGraph, build_graph
from rscg_agents.models.belief.simulation import GameBatch, list_structures


class Setting(NamedTuple):
    n_players: int
    max_size: int
    horizon: int


_SMALL_SETTINGS = [
    Setting(n_players, n_players, horizon)
    for n_players, horizon in [
        *[(7, 100)] * 12,
        *[(n_players, 100) for n_players in (3, 4, 4, 5, 5, 6, 6, 8, 8, 9)],
        *[(7, 30), (5, 20), (8, 50), (4, 50), (7, 250), (4, 400), (5, 600)],
    ]
]
_LARGE_SETTINGS = [
    Setting(*values)
    for values in [
        (10, 10, 100),
        (10, 10, 100),
        (10, 3, 100),
        (12, 4, 100),
        (15, 3, 100),
        (18, 3, 100),
        (14, 2, 60),
    ]
]
SETTINGS = 2 * _SMALL_SETTINGS + _LARGE_SETTINGS  # each pass draws every entry once


class Episodes(NamedTuple):
    games: GameBatch
    stds: Tensor
    source_indices: Tensor
    graph: CoalitionGraph
    incidence: Tensor | None
    horizon: int


class PriorDataset(torch.utils.data.Dataset):
    """Item i is a batch of about `token_count` coalitions in all, under one setting and one rule."""

    def __init__(self, seed, settings, token_count):
        self.seed, self.settings, self.token_count = seed, settings, token_count

    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        cycle, position = divmod(index, len(self.settings))
        order = np.random.default_rng([self.seed, cycle]).permutation(len(self.settings))
        n_players, max_size, horizon = self.settings[order[position]]
        rng = np.random.default_rng([self.seed, cycle, position, 1])
        rules = prior.sample_rules(rng, n_players, max_size)
        coalitions = prior.list_coalitions(n_players, max_size)[0]
        game_count = get_batch_size(
            self.token_count * min(100 / horizon, 1) ** 0.5, len(coalitions), n_players
        )
        means, stds, *rest = prior.sample_games(rng, n_players, max_size, game_count)
        is_allowed = rs.Structures(n_players, rules).allowed[coalitions]
        tables = np.nan_to_num(means[is_allowed]), np.nan_to_num(stds[is_allowed]), *rest
        return n_players, rules, horizon, coalitions[is_allowed], tables


def get_batch_size(token_count, coalition_count, n_players):
    """A multiple of 8. The work on the players' pairs counts as tokens too."""
    return 8 * max(int(token_count) // max(coalition_count, 2 * n_players**2, 100) // 8, 1)


def iterate_episodes(seed, settings, token_count, device):
    """On a GPU, worker processes draw the games."""
    prior.sample_games(np.random.default_rng(0), 4, 4, 200)  # compiles the kernels before the workers fork
    workers = (
        {"num_workers": os.cpu_count() - 2, "multiprocessing_context": "fork"}
        if device.type == "cuda"
        else {}
    )
    for n_players, rules, horizon, coalitions, tables in torch.utils.data.DataLoader(
        PriorDataset(seed, settings, token_count), batch_size=None, collate_fn=tuple, **workers
    ):
        yield build_episodes(rs.Structures(n_players, rules), coalitions, horizon, tables, device)


def build_episodes(structures, coalitions, horizon, tables, device):
    means, stds, noise_kinds, source_indices = (
        torch.as_tensor(table).to(device).contiguous() for table in tables
    )
    max_structures = 120_000 if device.type == "cuda" else 25_000
    incidence = (
        list_structures(structures, coalitions, device) if structures.count <= max_structures else None
    )
    games = GameBatch(means, lambda blocks: sample_payoffs(means, stds, noise_kinds, blocks), None)
    graph = build_graph(coalitions, structures.n_players, device)
    return Episodes(games, stds, source_indices, graph, incidence, horizon)


def sample_payoffs(means, stds, noise_kinds, blocks):
    normals = torch.randn_like(means, dtype=torch.float32)
    common = torch.randn_like(normals[0])
    noise = normals.where(noise_kinds != prior.CORRELATED, 0.6 * normals + 0.8 * common)
    noise = noise.where(noise_kinds != prior.HEAVY_TAILED, normals * (0.7 * common - 0.4).exp())
    noise = noise.where(noise_kinds != prior.LOGNORMAL, (0.8 * normals - 0.32).expm1())
    payoffs = (means + stds * noise).where(
        noise_kinds != prior.BERNOULLI, torch.special.ndtr(normals) < means
    )
    is_poisson = blocks & (noise_kinds == prior.POISSON)
    return payoffs.where(~is_poisson, torch.poisson(means * is_poisson))
