"""A local search for the teams of highest Σ (posterior mean + bonus · posterior std).

A team's std is not a sum over its pairs: a frequently played team has a known total even while its pairs are
uncertain. So `TeamSearch` cannot optimize this objective.
"""

import numpy as np

from rscg_agents.models.teams.belief import Posterior
from rscg_agents.models.teams.regression import Columns
from rscg_env.arrays import Ints
from rscg_env.compiled import summing_kernel
from rscg_env.solvers.teams.constraints import TeamConstraints, is_feasible

_COOLING = 0.3


@summing_kernel
def find_optimistic_teams(
    constraints: TeamConstraints,
    effect_indices: Ints,
    posterior: Posterior,
    start: Ints,
    max_teams: int,
    bonus: float,
    temperature: float,
    steps: int,
    rng: np.random.Generator,
) -> Ints:
    """Anneal from `start` by feasible swaps and moves, and return the best labels [n] visited.

    `effect_indices` [n, n] comes from `get_effect_indices`. Players under a `together` rule are not moved.
    """
    n_players, fit_count = len(start), posterior.effect_deviations.shape[1]
    labels, best_labels = start.copy(), start.copy()
    members, sizes = np.zeros((max_teams, n_players + 1), np.int64), np.zeros(max_teams, np.int64)
    sums, trial = np.zeros((max_teams, fit_count), np.float32), np.zeros((2, fit_count), np.float32)
    team_stds = np.zeros(max_teams)
    for player in range(n_players):
        team = labels[player]
        team_stds[team] = _compute_trial_std(
            posterior, effect_indices, members, sizes, sums, team, -1, player, trial, 0
        )
        _apply_trial(members, sizes, sums, team, -1, player, trial, 0)

    max_std, gain_over_best, cooling = 0.0, 0.0, _COOLING ** (1 / steps)
    choice_count = n_players + (n_players // 2 if constraints.min_size < constraints.max_size else 0)
    for step in range(steps):
        temperature *= cooling
        uniform = rng.random() * n_players
        player = int(uniform)
        uniform = (uniform - player) * choice_count
        partner, acceptance_uniform = int(uniform), uniform - int(uniform)
        if partner < n_players:
            source, target = labels[player], labels[partner]
        else:
            source, target, partner = labels[player], int(rng.random() * max_teams), -1
            if (
                1 < sizes[source] <= constraints.min_size
                or not constraints.min_size - 1 <= sizes[target] < constraints.max_size
            ):
                continue
        if source == target or constraints.unit_sizes[constraints.player_units[player]] > 1:
            continue
        if partner >= 0 and constraints.unit_sizes[constraints.player_units[partner]] > 1:
            continue

        change = _compute_mean_change(posterior, effect_indices, members, sizes, source, player, partner)
        change += _compute_mean_change(posterior, effect_indices, members, sizes, target, partner, player)
        change -= bonus * (team_stds[source] + team_stds[target])
        min_change = temperature * np.log(acceptance_uniform + 1e-300)
        # Most moves fail even if both new teams are at the largest std so far, which skips the costly part.
        if step > n_players and change + 2 * bonus * max_std < min_change:
            continue
        source_std = _compute_trial_std(
            posterior, effect_indices, members, sizes, sums, source, player, partner, trial, 0
        )
        target_std = _compute_trial_std(
            posterior, effect_indices, members, sizes, sums, target, partner, player, trial, 1
        )
        max_std = max(max_std, (source_std + target_std) / 2)
        change += bonus * (source_std + target_std)
        if change < min_change:
            continue
        labels[player] = target
        if partner >= 0:
            labels[partner] = source
        if (constraints.has_apart or constraints.has_graph) and not is_feasible(constraints, labels):
            labels[player] = source
            if partner >= 0:
                labels[partner] = target
            continue

        _apply_trial(members, sizes, sums, source, player, partner, trial, 0)
        _apply_trial(members, sizes, sums, target, partner, player, trial, 1)
        team_stds[source], team_stds[target] = source_std, target_std
        gain_over_best += change
        if gain_over_best > 0:
            gain_over_best = 0.0
            for other in range(n_players):
                best_labels[other] = labels[other]
    return best_labels


# In the helpers below, `team` loses the player `removed` and gains `added`. Either may be -1, for none.


@summing_kernel
def _compute_mean_change(
    posterior: Posterior,
    effect_indices: Ints,
    members: Ints,
    sizes: Ints,
    team: int,
    removed: int,
    added: int,
) -> float:
    """Return the change in the team's mean, without the skills, whose total is constant."""
    change = (
        posterior.size_effects[sizes[team] + (added >= 0) - (removed >= 0)]
        - posterior.size_effects[sizes[team]]
    )
    for index in range(sizes[team]):
        teammate = members[team, index]
        if teammate != removed and removed >= 0:
            change -= posterior.effects[effect_indices[removed, teammate]]
        if teammate != removed and added >= 0:
            change += posterior.effects[effect_indices[added, teammate]]
    return float(change)


@summing_kernel
def _compute_trial_std(
    posterior: Posterior,
    effect_indices: Ints,
    members: Ints,
    sizes: Ints,
    sums: Columns,
    team: int,
    removed: int,
    added: int,
    trial: Columns,
    trial_row: int,
) -> float:
    """Return the changed team's posterior std, and store its samples in `trial[trial_row]`."""
    size, fit_count = sizes[team], sums.shape[1]
    new_size = size + (added >= 0) - (removed >= 0)
    by_size = posterior.size_deviations
    by_effect = posterior.effect_deviations
    for fit in range(fit_count):
        trial[trial_row, fit] = sums[team, fit] + by_size[new_size, fit] - by_size[size, fit]
    for index in range(size + 1):
        # The diagonal of `effect_indices` holds the skills.
        teammate = members[team, index] if index < size else added
        if index < size and removed >= 0:
            effect = effect_indices[removed, teammate]
            for fit in range(fit_count):
                trial[trial_row, fit] -= by_effect[effect, fit]
        if teammate != removed and added >= 0:
            effect = effect_indices[added, teammate]
            for fit in range(fit_count):
                trial[trial_row, fit] += by_effect[effect, fit]
    variance = np.float32(0)
    for fit in range(fit_count):
        variance += trial[trial_row, fit] ** 2
    return float(np.sqrt(variance))


@summing_kernel
def _apply_trial(
    members: Ints,
    sizes: Ints,
    sums: Columns,
    team: int,
    removed: int,
    added: int,
    trial: Columns,
    trial_row: int,
) -> None:
    """Apply the change that `_compute_trial_std` evaluated."""
    size = 0
    for index in range(sizes[team]):
        members[team, size] = members[team, index]
        size += members[team, index] != removed
    members[team, size] = added
    sizes[team] = size + (added >= 0)
    for fit in range(sums.shape[1]):
        sums[team, fit] = trial[trial_row, fit]
