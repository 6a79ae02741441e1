"""Simulated annealing over teams. A run may pass through infeasible teams, at a penalty."""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.solvers.teams.constraints import TeamConstraints, count_extra_components

# Tuned on games of Gaussian synergies, from 24 players in teams of 4 to 100 in teams of 5.
_TEMPERATURE_FACTOR = 0.45  # the initial temperature over the std of what a unit adds to a team
_MAX_LOSS = 9.0  # in temperatures; a larger loss is rejected without computing a logarithm
_PENALTY_FACTOR = 1.15


class Objective(NamedTuple):
    """A game between units."""

    skills: Floats  # [units]; they matter only if units may be unassigned
    synergies: Floats  # [units, units]
    size_terms: Floats  # [n + 1]: the additional value of a team of each size

    @classmethod
    def from_synergies(cls, synergies: Floats, n_players: int) -> Objective:
        return cls(np.zeros(len(synergies)), synergies, np.zeros(n_players + 1))


@kernel
def anneal_teams(
    constraints: TeamConstraints,
    objective: Objective,
    labels: Ints,
    max_teams: int,
    allow_unassigned: bool,
    temperatures: Floats,
    stage_steps: int,
    rng: np.random.Generator,
) -> tuple[Ints, bool, Floats]:
    """Anneal `labels` [units] in place, for `stage_steps` at each of `temperatures`.

    A step swaps two units or moves one. Each violation costs `penalty`, which rises while the teams are
    infeasible and falls otherwise, so the run stays near the boundary of the feasible region. With
    `allow_unassigned`, all `max_teams` teams must be filled, and the label `max_teams` is unassigned.

    Returns:
        The best feasible labels [units]; whether any were visited; and each stage's *activity*, the fraction
        of its steps that accepted a loss above half the temperature.
    """
    skills, synergies, size_terms = objective
    n_units, unit_sizes, apart = len(skills), constraints.unit_sizes, constraints.apart
    has_apart, has_graph = constraints.has_apart, constraints.has_graph
    # gains[t, u] is what unit u adds to team t, and conflicts[t, u] counts the members that it must avoid.
    gains, conflicts = np.zeros((max_teams + 1, n_units)), np.zeros((max_teams + 1, n_units), np.int8)
    sizes, extra_components = np.zeros(max_teams + 1, np.int64), np.zeros(max_teams + 1, np.int64)
    queue, size_violations = np.empty(len(size_terms), np.int64), np.empty(len(size_terms), np.int64)
    for size in range(len(size_terms)):
        deficit = constraints.min_size - size
        size_violations[size] = max(
            deficit if allow_unassigned else min(deficit, size), size - constraints.max_size, 0
        )
    violation_count = 0
    for unit in range(n_units):
        team = labels[unit]
        sizes[team] += unit_sizes[unit]
        gains[max_teams, unit] = -skills[unit]
        violation_count += conflicts[team, unit]
        for other in range(n_units if team < max_teams else 0):
            gains[team, other] += synergies[unit, other]
            conflicts[team, other] += apart[unit, other]
    for team in range(max_teams):
        extra_components[team] = count_extra_components(constraints, labels, team, queue) if has_graph else 0
        violation_count += size_violations[sizes[team]] + extra_components[team]

    is_balanced = constraints.min_size == constraints.max_size and n_units == len(constraints.player_units)
    penalty = min_penalty = 3 * temperatures[0]
    max_penalty = penalty + 4 * constraints.max_size * _get_max_magnitude(objective)
    best_labels, has_solution, gain_over_best = labels.copy(), violation_count == 0, 0.0
    activities, steps_to_update, choice_count = np.zeros(len(temperatures)), 0, 0
    for stage in range(len(temperatures)):
        temperature = temperatures[stage]
        min_penalty = 2 * temperature if temperature > 0 else min_penalty
        for _ in range(stage_steps):
            steps_to_update -= 1
            if steps_to_update < 0:
                steps_to_update = 2 * n_units
                penalty *= _PENALTY_FACTOR if violation_count else 1 / _PENALTY_FACTOR
                penalty = max(min(penalty, max_penalty), min_penalty)
                swaps_only = is_balanced and violation_count == 0
                choice_count = n_units if swaps_only else 2 * n_units + n_units // 4

            # One uniform number has enough digits both to select the move and to accept it.
            uniform = rng.random() * n_units
            unit = int(uniform)
            uniform = (uniform - unit) * choice_count
            partner = int(uniform)
            uniform -= partner
            is_swap, source = partner < n_units, labels[unit]
            if partner < 2 * n_units:
                target = labels[partner if is_swap else partner - n_units]
            else:  # any team, so that an empty one can be refilled
                target = int(rng.random() * (max_teams + allow_unassigned))
            if source == target:
                continue

            gain, size_change = gains[target, unit] - gains[source, unit], unit_sizes[unit]
            assigned_count = (source < max_teams) + (target < max_teams)
            if is_swap:
                gain += gains[source, partner] - gains[target, partner]
                gain -= assigned_count * synergies[unit, partner]
                size_change -= unit_sizes[partner]
            # Until the move passes, assume that both new teams are connected.
            violation_change = -extra_components[source] - extra_components[target] if has_graph else 0
            if has_apart:
                violation_change += conflicts[target, unit] - conflicts[source, unit]
                if is_swap:
                    violation_change += conflicts[source, partner] - conflicts[target, partner]
                    violation_change -= assigned_count * apart[unit, partner]
            if size_change:
                for team, change in ((source, -size_change), (target, size_change)):
                    if team < max_teams:
                        size = sizes[team]
                        violation_change += size_violations[size + change] - size_violations[size]
                        gain += size_terms[size + change] - size_terms[size]
            margin = gain - penalty * violation_change
            if margin < -_MAX_LOSS * temperature:
                continue
            if margin < 0 or has_graph:
                margin -= temperature * np.log(uniform + 1e-300)
                if margin < 0:
                    continue

            labels[unit] = target
            if is_swap:
                labels[partner] = source
            if has_graph:
                in_source = (source < max_teams) * count_extra_components(constraints, labels, source, queue)
                in_target = (target < max_teams) * count_extra_components(constraints, labels, target, queue)
                if margin < penalty * (in_source + in_target):
                    labels[unit] = source
                    if is_swap:
                        labels[partner] = target
                    continue
                extra_components[source], extra_components[target] = in_source, in_target
                violation_change += in_source + in_target

            for team, added, removed in ((source, partner, unit), (target, unit, partner)):
                for moved, sign in ((added, 1), (removed, -1)):
                    if team < max_teams and moved < n_units:
                        for other in range(n_units):
                            gains[team, other] += sign * synergies[moved, other]
                        for other in range(n_units if has_apart else 0):
                            conflicts[team, other] += sign * apart[moved, other]
            sizes[source] -= size_change
            sizes[target] += size_change
            violation_count += violation_change
            activities[stage] += (gain < -temperature / 2) / stage_steps
            gain_over_best += gain
            if violation_count == 0 and (gain_over_best > 0 or not has_solution):
                has_solution, gain_over_best = True, 0.0
                for other in range(n_units):
                    best_labels[other] = labels[other]
    return best_labels, has_solution, activities


@kernel
def estimate_temperature(objective: Objective, max_size: int, max_teams: int) -> float:
    """Estimate an initial temperature for a short run, assuming synergies of similar magnitudes."""
    skills, synergies, _ = objective
    n_units, max_magnitude = len(skills), _get_max_magnitude(objective)
    if max_magnitude == 0:
        return 1.0
    row_means, mean, skill_mean = np.zeros(n_units), 0.0, 0.0
    for unit in range(n_units):
        for other in range(n_units):
            row_means[unit] += synergies[unit, other] / max(n_units - 1, 1)
        mean, skill_mean = mean + row_means[unit] / n_units, skill_mean + skills[unit] / n_units
    # A unit's mean synergy goes with it to any team, so only the residuals matter.
    pair_variance = skill_variance = 0.0
    for unit in range(n_units):
        skill_variance += ((skills[unit] - skill_mean) / max_magnitude) ** 2 / n_units
        for other in range(unit):
            residual = synergies[unit, other] - row_means[unit] - row_means[other] + mean
            pair_variance += (residual / max_magnitude) ** 2 / (n_units * (n_units - 1) / 2)
    teammate_count = max(min(max_size - 1, max(n_units / max_teams - 1, n_units / 5)), 1)
    relative_std = np.sqrt(teammate_count * pair_variance + skill_variance / 2)
    return float(max_magnitude * (_TEMPERATURE_FACTOR * relative_std + 1e-3))


@kernel
def _get_max_magnitude(objective: Objective) -> float:
    skills, synergies, size_terms = objective
    magnitude = 0.0
    for unit in range(len(skills)):
        magnitude = max(magnitude, abs(skills[unit]), abs(size_terms[unit + 1]))
        for other in range(unit):
            magnitude = max(magnitude, abs(synergies[unit, other]))
    return magnitude


@kernel
def sample_initial_labels(
    constraints: TeamConstraints,
    team_count: int,
    max_teams: int,
    allow_unassigned: bool,
    rng: np.random.Generator,
) -> Ints:
    """Add the units, in random order, each to the smallest of `team_count` teams.

    With `allow_unassigned`, the units that remain when all teams have `min_size` get the label `max_teams`.
    """
    n_units = len(constraints.unit_sizes)
    order, labels, sizes = np.arange(n_units), np.empty(n_units, np.int64), np.zeros(team_count, np.int64)
    for index in range(n_units):
        selected = index + int(rng.random() * (n_units - index))
        unit, order[selected] = order[selected], order[index]
        smallest = 0
        for team in range(team_count):
            if sizes[team] < sizes[smallest]:
                smallest = team
        labels[unit] = max_teams if allow_unassigned and sizes[smallest] >= constraints.min_size else smallest
        sizes[smallest] += constraints.unit_sizes[unit]
    return labels
