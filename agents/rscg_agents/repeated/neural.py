"""The paper's estimator: a network from membership to value, trained online."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rscg_agents.models.mlp.numba_backend import (
    Batch,
    Floats32,
    Networks,
    initialize_networks,
    train_networks,
)
from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.games.coalitions import decode_membership, get_coalition_sizes
from rscg_env.seeding import Stream, make_generator
lazy from rscg_agents.devices import resolve_device
lazy from rscg_agents.models.mlp.torch_backend import train_networks_on_device

_MAX_ROUNDS_PER_UPDATE = 100  # limits Adam's steps when many rounds arrive at once, as from a log


@dataclass
class _State:
    """The networks after training on `counts` and `means`, and their `values`; each [runs, 2**n]."""

    rng: np.random.Generator
    networks: Networks
    counts: Floats
    means: Floats
    values: Floats


class NeuralEstimator:
    """One network per row of the batch, with `steps` of Adam a round. Each episode has a new network.

    With `replay` it trains on every observation so far, otherwise on the latest round. It learns payoffs
    in units of the mean payoff per player, and with a `prior` [2**n] only their difference from it.
    """

    def __init__(
        self,
        n_players: int,
        seed: int | None = None,
        prior: Floats | None = None,
        hidden: int = 32,
        learning_rate: float = 0.01,
        steps: int = 5,
        replay: bool = True,
        device: str = "cpu",
    ) -> None:
        self._hidden = checks.validate_integer("hidden", hidden, 1, 4096)
        self._learning_rate = checks.validate_real("learning_rate", learning_rate, 0, ends="()")
        self._steps = checks.validate_integer("steps", steps, 1, 10_000)
        if not isinstance(replay, bool):
            raise ValueError(f"replay must be true or false, got {replay!r}")
        self._n_players, self._prior, self._replay = n_players, prior, replay
        self._train, self._rng = _get_trainer(device), make_generator(seed, Stream.NETWORK)
        self._inputs = np.ones((1 << n_players, n_players + 1), np.float32)
        self._inputs[:, :-1] = decode_membership(n_players)
        self._state: _State | None = None
        self._previewed: _State | None = None

    def __call__(self, counts: Floats, means: Floats, stds: Floats) -> Floats:
        values = self.preview(counts, means, stds)
        assert self._previewed is not None
        self._state, self._rng, self._previewed = self._previewed, self._previewed.rng, None
        return values

    def preview(self, counts: Floats, means: Floats, stds: Floats) -> Floats:
        """The estimates of `__call__`, without updating the networks."""
        state = self._previewed
        if state is None or not (np.array_equal(state.counts, counts) and np.array_equal(state.means, means)):
            state = self._previewed = self._compute_next_state(counts.copy(), means.copy())
        return state.values.copy()

    def _get_start_state(self, counts: Floats, means: Floats) -> _State:
        """The state to continue from, reinitialized for the rows that are in another episode."""
        previous = self._state
        if previous is None or len(previous.counts) != len(counts):
            previous, needs_reset = None, np.ones(len(counts), np.bool_)
        else:
            is_inconsistent = (counts < previous.counts) | (
                (counts == previous.counts) & (means != previous.means)
            )
            needs_reset = is_inconsistent.any(axis=1) | ~counts.any(axis=1)
            if not needs_reset.any():
                return previous
        rng = copy.deepcopy(self._rng)
        new = initialize_networks(int(needs_reset.sum()), self._n_players, self._hidden, rng)
        if self._prior is not None:
            new.state[:, 0, -self._hidden - 1 :] = 0  # the last layer, so that it starts at the prior
        if previous is None:
            return _State(rng, new, *np.zeros((3, *counts.shape)))
        networks, keep_mask = copy.deepcopy(previous.networks), ~needs_reset[:, None]
        networks.state[needs_reset], networks.steps[needs_reset] = new.state, new.steps
        return _State(rng, networks, previous.counts * keep_mask, previous.means * keep_mask, previous.values)

    def _compute_next_state(self, counts: Floats, means: Floats) -> _State:
        previous, sizes = self._get_start_state(counts, means), get_coalition_sizes(self._n_players)
        added = counts - previous.counts
        weights, targets = counts, means
        if not self._replay:
            weights, targets = (
                added,
                (counts * means - previous.counts * previous.means) / np.maximum(added, 1),
            )
        prior = 0.0 if self._prior is None else self._prior
        is_observed = counts > 0
        unit = (np.abs(means) * is_observed).sum(axis=1) / np.maximum(is_observed @ sizes, 1)
        unit[unit == 0] = 1.0 if self._prior is None else np.abs(prior).sum() / sizes.sum() or 1.0
        rounds = np.minimum(np.ceil(added @ sizes / self._n_players), _MAX_ROUNDS_PER_UPDATE).astype(np.int64)
        batch = Batch(
            ((targets - prior) / unit[:, None] * is_observed).astype(np.float32, order="C"),
            (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)).astype(np.float32, order="C"),
            self._steps * rounds,
            self._learning_rate,
        )
        networks, outputs = self._train(previous.networks, self._inputs, batch)
        values = outputs * unit[:, None] + prior
        values[:, 0] = 0.0
        return _State(previous.rng, networks, counts, means, values)


def _get_trainer(device: str) -> Callable[[Networks, Floats32, Batch], tuple[Networks, Floats32]]:
    """The function that trains on `device`. The default does not import torch."""
    if device == "cpu":
        return train_networks
    torch_device = resolve_device(device)
    return train_networks if torch_device.type == "cpu" else partial(train_networks_on_device, torch_device)
