"""The state of Bargaining-v0, and the kernels that every form of the env steps it with.

A step is `apply_actions`, then `finish_step`. Between them, the env draws any payoffs that need Python.
"""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Bools, Floats, Ints, Observations
from rscg_env.compiled import kernel
from rscg_env.envs.bargaining.game_source import compute_superadditive_cover
from rscg_env.envs.bargaining.myopic import is_offer_acceptable, write_myopic_proposal
from rscg_env.envs.bargaining.observation import write_negotiation, write_tables
from rscg_env.envs.records import Records, make_record_dtype
from rscg_env.envs.repeated.env import record_payoff
from rscg_env.games.coalitions import fill_sums

_ROUNDING = 1e-14  # a regret or an excess below this fraction of the terms of its sum is 0

EPISODE = make_record_dtype(
    horizon=int,
    proposals=int,
    complete_information=bool,
    is_gaussian=bool,  # otherwise the env writes each `coalition_value`
    prefetched_rounds=int,  # the remaining rounds in `State.normals` and `State.uniforms`
    round_count=int,
    proposal_index=int,  # within the round
    is_response_phase=bool,
    proposer=int,
    proposal=int,  # the open proposal's coalition, or 0
    optimal_welfare=float,
    regret=float,  # of the round that this step ended, or 0
    last_regret=float,
    cumulative_regret=float,
    core_distance=float,  # of the last round
)
PLAYER = make_record_dtype(
    block=int,
    share=float,
    proposed_share=float,
    estimated_payoff=float,  # `share` of the block's entry in `State.values`
    estimated_offer=float,
    reward=float,
    coalition_value=float,  # what the block drew in this step, if this is its lowest member
    cumulative_payoff=float,  # `share` of the block's true mean, summed over the rounds
)


class State(NamedTuple):
    """The arrays that a step reads or writes. All but the last two have one row per game."""

    episodes: Records  # EPISODE [games]
    players: Records  # PLAYER [games, n]
    coalitions: Records  # COALITION [games, 2**n]; a forbidden coalition has mean and std 0
    values: Floats  # [games, 2**n]: what the players know of the means
    normals: Floats  # [games, prefetched rounds, n]: the noise of each block, at its lowest member
    uniforms: Floats  # [games, prefetched rounds, proposals, 2]: for myopic ties, and the next proposer
    observations: Observations  # [games, observers, width]
    allowed: Bools  # [2**n]
    sizes: Floats  # [2**n]


@kernel
def reset_games(state: State, games: Ints, means: Floats, stds: Floats) -> None:
    """Start an episode in each of `games`, on `means` and `stds` [len(games), 2**n]."""
    is_reset = np.zeros(len(state.episodes), np.bool_)
    for row, game in enumerate(games):
        is_reset[game] = True
        for block in range(means.shape[1]):
            coalition = state.coalitions[game, block]
            coalition.true_mean = means[row, block] if state.allowed[block] else 0.0
            coalition.true_std = stds[row, block] if state.allowed[block] else 0.0
            coalition.count, coalition.sample_mean, coalition.sum_of_squares = 0, 0.0, 0.0
        episode = state.episodes[game]
        episode.prefetched_rounds = episode.round_count = episode.proposal_index = episode.proposal = 0
        episode.is_response_phase = False
        episode.optimal_welfare = compute_superadditive_cover(means[row], state.allowed)[-1]
        episode.regret = episode.last_regret = episode.cumulative_regret = episode.core_distance = 0.0
        for index in range(state.players.shape[1]):
            player = state.players[game, index]
            player.block, player.share, player.proposed_share, player.estimated_offer = (
                1 << index,
                1.0,
                0.0,
                0.0,
            )
            player.reward = player.coalition_value = player.cumulative_payoff = 0.0
        _update_values(state, game)
    write_negotiation(state.observations, state.episodes, state.players, is_reset)


@kernel
def apply_actions(state: State, actions: Floats, active: Bools) -> Bools:
    """Open or resolve the proposal of each `active` game. Returns whether each game's round has ended.

    `actions` [games, k, n + 1] are those of the first k players, each in its own rotation. The other
    players are myopic.
    """
    episodes, players, values, allowed = state.episodes, state.players, state.values, state.allowed
    n, has_round_ended = players.shape[1], np.zeros(len(active), np.bool_)
    weights, payoffs = np.empty(n), np.empty(n)
    for game in range(len(active)):
        if not active[game]:
            continue
        episode = episodes[game]
        episode.regret = 0.0
        for index in range(n):
            players[game, index].reward = players[game, index].coalition_value = 0.0
            payoffs[index] = players[game, index].estimated_payoff
        if episode.is_response_phase:
            _close_proposal(episode, players, game, _is_accepted(episode, players, game, actions), values)
            has_round_ended[game] = episode.proposal_index + 1 == episode.proposals
            continue
        if episode.proposer < actions.shape[1]:
            for position in range(n):
                weights[(episode.proposer + position) % n] = actions[game, episode.proposer, 1 + position]
        else:
            uniform = state.uniforms[game, -episode.prefetched_rounds, episode.proposal_index, 0]
            write_myopic_proposal(values[game], allowed, payoffs, episode.proposer, uniform, weights)
        _open_proposal(episode, players, game, weights, values, allowed)
    return has_round_ended


@kernel
def finish_step(state: State, active: Bools, has_round_ended: Bools) -> Bools:
    """Pay the ended rounds, start the next phase and write the observations. Returns the terminations."""
    terminated = np.zeros(len(active), np.bool_)
    for game in range(len(active)):
        if not active[game]:
            continue
        episode = state.episodes[game]
        if episode.is_response_phase:
            uniform = state.uniforms[game, -episode.prefetched_rounds, episode.proposal_index, 1]
            episode.proposer = int(uniform * state.players.shape[1])
            episode.proposal_index += 1
        episode.is_response_phase = not episode.is_response_phase
        if has_round_ended[game]:
            _pay_round(state, game)
            _update_values(state, game)
            episode.proposal_index = 0
            episode.round_count += 1
            episode.prefetched_rounds -= 1
            terminated[game] = episode.round_count == episode.horizon
    write_negotiation(state.observations, state.episodes, state.players, active)
    return terminated


@kernel
def _open_proposal(
    episode: np.record, players: Records, game: int, weights: Floats, values: Floats, allowed: Bools
) -> None:
    """Invite the players of positive `weights` [n]. Without any, or against the rules, nothing opens."""
    coalition, max_weight, total = 1 << episode.proposer, 0.0, 0.0
    for index in range(len(weights)):
        coalition |= (weights[index] > 0) << index
        max_weight = max(max_weight, weights[index])
    if max_weight == 0 or not allowed[coalition]:
        return
    episode.proposal = coalition
    for index in range(len(weights)):
        weights[index] = max(weights[index], 0.0) / max_weight  # so that the total cannot overflow
        total += weights[index]
    for index in range(len(weights)):
        player = players[game, index]
        player.proposed_share = weights[index] / total
        player.estimated_offer = player.proposed_share * values[game, coalition]


@kernel
def _is_accepted(episode: np.record, players: Records, game: int, actions: Floats) -> bool:
    is_accepted = True
    for index in range(players.shape[1]):
        if episode.proposal >> index & 1 and index != episode.proposer:
            player = players[game, index]
            if index < actions.shape[1]:
                is_accepted &= actions[game, index, 0] > 0
            else:
                is_accepted &= is_offer_acceptable(player.estimated_offer, player.estimated_payoff)
    return is_accepted


@kernel
def _close_proposal(
    episode: np.record, players: Records, game: int, is_accepted: bool, values: Floats
) -> None:
    """An accepted coalition forms, and each block that loses a member dissolves into singletons."""
    for index in range(players.shape[1]):
        player = players[game, index]
        if is_accepted and episode.proposal >> index & 1:
            player.block, player.share = episode.proposal, player.proposed_share
        elif is_accepted and episode.proposal & player.block:
            player.block, player.share = 1 << index, 1.0
        player.estimated_payoff = player.share * values[game, player.block]
        player.proposed_share = player.estimated_offer = 0.0
    episode.proposal = 0


@kernel
def _pay_round(state: State, game: int) -> None:
    """Split each block's payoff by its shares, and measure the regret and the distance from the core."""
    episode, players, coalitions = state.episodes[game], state.players[game], state.coalitions[game]
    n = len(players)
    scratch = np.empty(n + len(coalitions))
    mean_payoffs, sums, magnitude = scratch[:n], scratch[n:], 0.0
    for index in range(n):
        player = players[index]
        coalition = coalitions[player.block]
        if player.block & -player.block == 1 << index and state.allowed[player.block]:
            if episode.is_gaussian:
                normal = state.normals[game, -episode.prefetched_rounds, index]
                player.coalition_value = coalition.true_mean + coalition.true_std * normal
            record_payoff(coalition, player.coalition_value)
            for member in range(index, n):
                if player.block >> member & 1:
                    players[member].reward = players[member].share * player.coalition_value
        mean_payoffs[index] = player.share * coalition.true_mean
        player.cumulative_payoff += mean_payoffs[index]
        magnitude += abs(mean_payoffs[index])
    fill_sums(mean_payoffs, sums)
    regret, max_excess = episode.optimal_welfare - sums[-1], 0.0
    for block in range(1, len(sums)):
        if state.allowed[block]:
            max_excess = max(max_excess, coalitions[block].true_mean - sums[block])
    episode.regret = episode.last_regret = regret if regret > _ROUNDING * magnitude else 0.0
    episode.core_distance = max_excess if max_excess > _ROUNDING * magnitude else 0.0
    episode.cumulative_regret += episode.regret


@kernel
def _update_values(state: State, game: int) -> None:
    """Set `values` to the true means under complete information, and otherwise to the sample means.

    An unobserved coalition gets its size times the observed ones' mean value per member, or its size alone
    before the first payoff.
    """
    coalitions, values, sizes = state.coalitions[game], state.values[game], state.sizes
    total, observed_count = 0.0, 0
    for block in range(1, len(values)):
        if coalitions[block].count:
            total += coalitions[block].sample_mean / sizes[block]
            observed_count += 1
    value_per_member = total / observed_count if observed_count else 1.0
    for block in range(1, len(values)):
        coalition = coalitions[block]
        if state.episodes[game].complete_information:
            values[block] = coalition.true_mean
        elif coalition.count or not state.allowed[block]:
            values[block] = coalition.sample_mean
        else:
            values[block] = sizes[block] * value_per_member
    for index in range(state.players.shape[1]):
        player = state.players[game, index]
        player.estimated_payoff = player.share * values[player.block]
    write_tables(state.observations[game], coalitions, values, state.allowed, state.players.shape[1])
