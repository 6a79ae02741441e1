"""Slow reference solvers, written directly from the definitions. They share no code with the package."""

import itertools
import math

import numpy as np
from scipy.optimize import linprog


def list_partitions(n):
    """Every partition as bitmasks, in the lexicographic order of restricted growth strings."""
    strings = [(0,)]
    for _ in range(n - 1):
        strings = [(*string, label) for string in strings for label in range(max(string) + 2)]
    return [
        tuple(
            sum(1 << i for i, player_label in enumerate(string) if player_label == label)
            for label in range(max(string) + 1)
        )
        for string in strings
    ]


def is_allowed(coalition, rules):
    """Whether `rules`, a plain dict with players by number, let a coalition form."""
    members = {i for i in range(coalition.bit_length()) if coalition >> i & 1}
    sizes = rules.get("sizes", (1, math.inf))
    min_size, max_size = (sizes, sizes) if isinstance(sizes, int) else sizes
    reached = set(sorted(members)[:1]) if "graph" in rules else members
    for _ in members:
        reached |= {i for edge in rules.get("graph", []) if reached & set(edge) for i in edge} & members
    return (
        min_size <= len(members) <= max_size
        and reached == members
        and all(sum(i in members for i in group) <= 1 for group in rules.get("apart", []))
        and all(len({i in members for i in group}) == 1 for group in rules.get("together", []))
    )


def list_allowed_partitions(n, rules):
    """Those of `list_partitions` that `rules` allow. `Structures` has them in another order."""
    allowed = [is_allowed(coalition, rules) for coalition in range(1 << n)]
    return [structure for structure in list_partitions(n) if all(allowed[block] for block in structure)]


def sample_rules(n, rng):
    """Rules of every kind as a plain dict. Some allow nothing."""
    rules = {}
    if rng.random() < 0.6:
        min_size = int(rng.integers(1, 3))
        rules["sizes"] = [min_size, min_size + int(rng.integers(4))]
    for kind in ("apart", "together"):
        if n > 1 and rng.random() < 0.4:
            rules[kind] = [
                rng.permutation(n)[: rng.choice([2, 2, 3])].tolist() for _ in range(rng.integers(1, 3))
            ]
    if rng.random() < 0.3:
        rules["graph"] = [list(edge) for edge in itertools.combinations(range(n), 2) if rng.random() < 0.6]
    return rules


def build_membership(n):
    return (np.arange(1 << n)[:, None] >> np.arange(n) & 1).astype(float)


def build_stability_constraints(values, structure, concept, counts, bonus_scale=1.0):
    """Definitions 3, 10 and 15 in the payoffs: `left @ x + ε ≥ right` and `x ≥ floors`."""
    n = len(values).bit_length() - 1
    membership = build_membership(n)[1:]
    player_blocks = np.array([next(block for block in structure if block >> i & 1) for i in range(n)])
    sizes = np.array([int(block).bit_count() for block in player_blocks])
    singleton_values = values[1 << np.arange(n)]
    gamma = np.sqrt(2 * np.log(counts.sum() + 1) / (counts + 1))
    floors = np.minimum(0, values[player_blocks] / sizes)
    if concept == "least":
        return membership, values[1:], floors
    if concept == "ucb":
        bonus = bonus_scale * gamma
        return membership, values[1:] + bonus[1:] - membership @ (bonus[player_blocks] / sizes), floors
    zeta = (gamma / gamma[1:].max())[player_blocks] if counts.any() else np.ones(n)
    return (
        membership * (1 + zeta),
        values[1:] + membership @ (zeta * singleton_values),
        np.maximum(floors, singleton_values),
    )


def compute_structure_epsilon(values, structure, concept, counts, bonus_scale=1.0):
    lhs, rhs, floors = build_stability_constraints(values, structure, concept, counts, bonus_scale)
    n = len(floors)
    result = linprog(
        [0] * n + [1],
        A_ub=-np.hstack([lhs, np.ones((len(lhs), 1))]),
        b_ub=-rhs,
        A_eq=[[block >> i & 1 for i in range(n)] + [0] for block in structure],
        b_eq=values[list(structure)],
        bounds=[(floor, None) for floor in floors] + [(0, None)],
        method="highs",
    )
    assert result.status in (0, 2), result.message
    return result.fun if result.status == 0 else math.inf


def find_stable_structures(values, concept="least", counts=None, bonus_scale=1.0):
    """The smallest ε and the indices stable at it, by one program per structure. Values should be near 1."""
    counts = np.zeros(len(values)) if counts is None else np.asarray(counts, float)
    structures = list_partitions(len(values).bit_length() - 1)
    epsilons = np.array(
        [compute_structure_epsilon(values, s, concept, counts, bonus_scale) for s in structures]
    )
    return epsilons.min(), np.flatnonzero(epsilons <= epsilons.min() + 1e-8)


def compute_least_core_epsilon(values):
    n = len(values).bit_length() - 1
    rows = np.hstack([build_membership(n)[1:-1], np.ones((len(values) - 2, 1))])
    return linprog([0] * n + [1], -rows, -values[1:-1], [[1] * n + [0]], [values[-1]], (None, None)).fun


def compute_nucleolus(values, blocks, floors):
    """Maschler's scheme: a coalition is settled once no optimal point can lower its excess."""
    n = len(floors)
    membership = build_membership(n)
    settled = {block: values[block] for block in blocks}
    bounds = [(floor, None) for floor in floors]
    while True:
        free = [c for c in range(1, len(values)) if c not in settled]
        fixed, paid = membership[list(settled)], list(settled.values())
        if np.linalg.matrix_rank(fixed) == n:
            return np.linalg.lstsq(fixed, paid)[0]
        rows = np.hstack([membership[free], np.ones((len(free), 1))])
        padded = np.hstack([fixed, np.zeros((len(fixed), 1))])
        max_excess = linprog([0] * n + [1], -rows, -values[free], padded, paid, [*bounds, (None, None)]).fun
        for c in free:
            max_payment = -linprog(
                -membership[c], -membership[free], max_excess - values[free], fixed, paid, bounds
            ).fun
            if values[c] - max_payment > max_excess - 1e-8:
                settled[c] = max_payment


def compute_shapley(values):
    n = len(values).bit_length() - 1
    totals = np.zeros(n)
    for order in itertools.permutations(range(n)):
        arrived = 0
        for player in order:
            totals[player] += values[arrived | 1 << player] - values[arrived]
            arrived |= 1 << player
    return totals / math.factorial(n)


def compute_banzhaf(values):
    n = len(values).bit_length() - 1
    return np.array(
        [np.mean([values[c | 1 << i] - values[c] for c in range(1 << n) if not c >> i & 1]) for i in range(n)]
    )


def compute_owen(values, blocs):
    marginals = []
    for order in itertools.permutations(blocs):
        for arrivals in itertools.product(*map(itertools.permutations, order)):
            players = np.concatenate(arrivals)
            marginals.append(np.diff(values[(1 << players).cumsum()], prepend=0)[players.argsort()])
    return np.mean(marginals, axis=0)
