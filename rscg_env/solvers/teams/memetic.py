"""A long heuristic search: a memetic algorithm whose local search is simulated annealing.

A formula for the temperature fails when synergies differ by orders of magnitude. So a probe run cools through
all magnitudes, and later runs visit only the temperatures at which the probe was close to freezing.
"""

import math

import numpy as np
lazy from scipy import optimize

from rscg_env.arrays import Floats, Ints
from rscg_env.solvers.teams.annealing import (
    Objective,
    anneal_teams,
    estimate_temperature,
    sample_initial_labels,
)
from rscg_env.solvers.teams.constraints import TeamConstraints, is_feasible

# Tuned on generated games of 50 to 100 players: uniform, Gaussian, Cauchy, ±1, correlation and distance
# synergies, with and without large negative ones, a team size and `apart` rules.
_PROBE_COOLING = 0.85
_MIN_ACTIVITY, _MAX_ACTIVITY = 0.0005, 0.015
_PROBE_FRACTION, _POPULATION_FRACTION = 0.06, 0.3  # of the step budget; the offspring get the remainder
_RUN_STEPS, _SIZE_LIMITED_RUN_STEPS = 25, 120  # for each squared unit, in a run from random teams
_OFFSPRING_STEP_FRACTION = 0.3  # of those steps
_CROSSOVER_RATE, _SIZE_LIMITED_CROSSOVER_RATE = 0.5, 0.3


def run_memetic_search(
    constraints: TeamConstraints,
    synergies: Floats,
    incumbent: Ints,
    step_budget: float,
    rng: np.random.Generator,
) -> Ints:
    """Return feasible labels [units] that are no worse than the canonical labels `incumbent` [units].

    `synergies` [units, units] has a largest magnitude of about 1.
    """
    n_players = len(constraints.player_units)
    objective = Objective.from_synergies(synergies, n_players)
    min_teams, max_teams = math.ceil(n_players / constraints.max_size), n_players // constraints.min_size

    def sample_labels() -> Ints:
        team_count = np.clip(incumbent.max() + rng.integers(3), min_teams, max_teams)
        return sample_initial_labels(constraints, int(team_count), max_teams, False, rng)

    def run_annealing(labels: Ints, temperatures: Floats, step_count: float) -> tuple[Ints, float, Floats]:
        stage_steps = math.ceil(step_count / len(temperatures))
        labels, has_solution, activities = anneal_teams(
            constraints, objective, labels.copy(), max_teams, False, temperatures, stage_steps, rng
        )
        labels = labels if has_solution else incumbent
        return labels, _compute_value(synergies, labels), activities

    temperatures = _build_probe_schedule(objective, constraints.max_size, max_teams)
    activities = run_annealing(sample_labels(), temperatures, _PROBE_FRACTION * step_budget)[2]
    is_freezing = (activities > _MIN_ACTIVITY) & (activities < _MAX_ACTIVITY)
    schedule = np.append(temperatures[is_freezing] if is_freezing.any() else temperatures, 0.0)

    is_size_limited = constraints.min_size > 1 or constraints.max_size < n_players
    crossover_rate = _SIZE_LIMITED_CROSSOVER_RATE if is_size_limited else _CROSSOVER_RATE
    max_run_steps = (_SIZE_LIMITED_RUN_STEPS if is_size_limited else _RUN_STEPS) * len(synergies) ** 2
    run_count = math.ceil(_POPULATION_FRACTION * step_budget / max_run_steps)
    run_steps = _POPULATION_FRACTION * step_budget / run_count
    population = {_compute_value(synergies, incumbent): incumbent}  # by value, which excludes duplicates
    for _ in range(run_count):
        labels, value, _ = run_annealing(sample_labels(), schedule, run_steps)
        population[value] = labels

    offspring_steps = _OFFSPRING_STEP_FRACTION * run_steps
    for _ in range(round((1 - _PROBE_FRACTION - _POPULATION_FRACTION) * step_budget / offspring_steps)):
        parents = sorted(rng.choice(list(population), 2).tolist())
        worse, better = population[parents[0]], population[parents[1]]
        child = _cross_partitions(better, worse, max_teams, crossover_rate, rng)
        start = child if is_feasible(constraints, child[constraints.player_units]) else better
        labels, value, _ = run_annealing(start, schedule[len(schedule) // 2 :], offspring_steps)
        # Replacing the nearer parent preserves diversity, which pays only in the larger population.
        is_nearer_to_worse = _count_changed_pairs(labels, worse) < _count_changed_pairs(labels, better)
        rival = min(population) if is_size_limited else parents[0 if is_nearer_to_worse else 1]
        if value > rival and value not in population:
            population[value] = labels
            del population[rival]
    return population[max(population)]


def _compute_value(synergies: Floats, labels: Ints) -> float:
    return float(synergies[labels[:, None] == labels].sum() / 2)


def _count_changed_pairs(labels: Ints, other_labels: Ints) -> int:
    return int(((labels[:, None] == labels) != (other_labels[:, None] == other_labels)).sum() // 2)


def _build_probe_schedule(objective: Objective, max_size: int, max_teams: int) -> Floats:
    """Return geometric temperatures, from above the largest synergies to below their typical spacing."""
    highest = 3 * estimate_temperature(objective, max_size, max_teams)
    spacing = np.quantile(np.diff(np.unique(objective.synergies), append=np.inf), 0.25, method="lower")
    lowest = np.clip(spacing / 10, math.ulp(highest), highest / 30)
    return np.geomspace(highest, lowest, math.ceil(math.log(lowest / highest, _PROBE_COOLING)))


def _cross_partitions(base: Ints, donor: Ints, max_teams: int, rate: float, rng: np.random.Generator) -> Ints:
    """Copy random teams of `donor` into `base`, each under the label of `base` that it overlaps most."""
    overlaps = np.zeros((max_teams, max_teams))
    np.add.at(overlaps, (donor, base), 1)
    donor = optimize.linear_sum_assignment(overlaps, maximize=True)[1][donor]
    is_copied = rng.random(max_teams) < rate
    child = np.where(is_copied[donor], donor, base)
    is_displaced, is_incoming = is_copied[base] & ~is_copied[donor], is_copied[donor] & ~is_copied[base]
    if is_displaced.sum() == is_incoming.sum():  # as in teams of one size, which this exchange preserves
        child[is_displaced] = base[is_incoming]
    return child
