"""Set partitioning: select enumerated teams that cover every unit once, at the minimum total loss."""

from typing import NamedTuple

import numpy as np
lazy from scipy import optimize, sparse

from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.solvers.teams.enumeration import Problem

_DEEPENING_STEPS = 12

# HiGHS's tolerances are absolute, and `milp` documents no option for them. Scaling the largest cost to
# _MILP_COST_SCALE makes them negligible, and they are still subtracted from the bound that it returns.
_MILP_COST_SCALE = 1e6
_MIP_ABS_GAP, _MIP_FEASIBILITY_TOLERANCE, _DUAL_FEASIBILITY_TOLERANCE = 1e-6, 1e-6, 1e-7
_MILP_INFEASIBLE = 2


class Cover(NamedTuple):
    labels: Ints | None  # [units], the best cover found
    min_loss: float  # a lower bound on the loss of any cover


def search_cover(
    problem: Problem, teams: Ints, losses: Floats, loss_limit: float, operation_budget: int
) -> Cover:
    """Find the cover of minimum loss below `loss_limit` by branch and bound. `losses` [teams] ascend from 0.

    Iterative deepening on the loss gives a lower bound even if `operation_budget` runs out.
    """
    min_loss = 0.0
    for max_loss in np.linspace(0, loss_limit, _DEEPENING_STEPS + 1)[1:]:
        selected, loss, operation_count = _run_branch_and_bound(
            teams, losses, problem.supply.copy(), max_loss, operation_budget
        )
        operation_budget -= operation_count
        if operation_budget >= 0:
            min_loss = loss
        if len(selected) or operation_budget < 0:
            break
    return Cover(_assign_labels(problem, teams[selected]) if len(selected) else None, min_loss)


def solve_cover_milp(
    problem: Problem, teams: Ints, losses: Floats, node_limit: int, n_teams: int | None = None
) -> Cover:
    """Find the cover of minimum loss with HiGHS, which starts slowly but proves more on few teams.

    With `n_teams`, select that many teams, and give the uncovered units the label -1.
    """
    if not len(teams):
        return Cover(None, np.inf)
    columns, indices = np.nonzero(teams >= 0)
    incidence = sparse.csc_array(
        (np.ones(len(columns)), (teams[columns, indices], columns)), (len(problem.supply), len(teams))
    )
    constraints = [
        optimize.LinearConstraint(incidence, problem.supply if n_teams is None else 0, problem.supply)
    ]
    if n_teams is not None:
        constraints.append(optimize.LinearConstraint(np.ones(len(teams)), n_teams, n_teams))
    cost_unit = (losses.max() or 1.0) / _MILP_COST_SCALE
    result = optimize.milp(
        losses / cost_unit,
        integrality=np.ones(len(teams), np.int64),
        constraints=constraints,
        options={"node_limit": node_limit, "mip_rel_gap": 0.0},
    )
    if result.x is None:
        return Cover(None, np.inf if result.status == _MILP_INFEASIBLE else 0.0)
    copies = np.rint(result.x).astype(np.int64)
    tolerance = _MIP_ABS_GAP + _MIP_FEASIBILITY_TOLERANCE + _DUAL_FEASIBILITY_TOLERANCE * problem.supply.sum()
    min_loss = max((result.mip_dual_bound or 0.0) - tolerance, 0.0) * cost_unit
    return Cover(_assign_labels(problem, np.repeat(teams, copies, axis=0)), float(min_loss))


def _assign_labels(problem: Problem, teams: Ints) -> Ints:
    """Assign the units of each kind to the `teams` that contain that kind."""
    labels = np.full(len(problem.kinds), -1)
    team_indices, positions = np.nonzero(teams >= 0)
    kinds = teams[team_indices, positions]
    # Either every unit is covered, or each kind has a single unit. So sorting by kind matches the two lists.
    units = np.flatnonzero(np.bincount(kinds, minlength=len(problem.supply))[problem.kinds])
    labels[units[np.argsort(problem.kinds[units], stable=True)]] = team_indices[
        np.argsort(kinds, stable=True)
    ]
    return labels


@kernel
def _run_branch_and_bound(
    teams: Ints, losses: Floats, remaining: Ints, loss_limit: float, operation_budget: int
) -> tuple[Ints, float, int]:
    """Return the best cover of `remaining` [kinds], its loss and the operation count.

    The cover is a list of rows of `teams`. If none loses less than `loss_limit`, it is empty, with that loss.
    Each depth stores its `options`, the teams that still fit, and branches on the kind with the fewest.
    """
    kind_count, width, depth_count = len(remaining), teams.shape[1], 1
    for kind in range(kind_count):
        depth_count += remaining[kind]
    options, counts = np.empty((depth_count, len(teams)), np.int32), np.zeros(depth_count, np.int64)
    indices, branch_kinds = np.zeros(depth_count, np.int64), np.zeros(depth_count, np.int64)
    path, path_losses = np.zeros(depth_count, np.int64), np.zeros(depth_count)
    option_counts, shares = np.zeros(kind_count, np.int64), np.zeros(kind_count)
    lengths = np.zeros(len(teams), np.int64)
    for team in range(len(teams)):
        options[0, team] = team
        for index in range(width):
            lengths[team] += teams[team, index] >= 0
    counts[0] = len(teams)
    best_path, depth, operation_count = path[:0].copy(), 0, 0

    while depth >= 0 and operation_count <= operation_budget:
        # Filter the parent's options. Each unit loses at least its share of the loss of its best option.
        parent, count = max(depth - 1, 0), 0
        option_counts[:] = 0
        for position in range(counts[parent]):
            team = options[parent, position]
            if team < 0:
                continue
            if path_losses[depth] + losses[team] >= loss_limit:
                break
            operation_count += 2
            fits, copies = True, 0
            for index in range(lengths[team]):
                copies = copies + 1 if index and teams[team, index - 1] == teams[team, index] else 1
                if copies > remaining[teams[team, index]]:
                    fits = False
                    break
            if fits:
                options[depth, count] = team
                count += 1
                for index in range(lengths[team]):
                    kind = teams[team, index]
                    share = losses[team] / lengths[team]
                    shares[kind] = min(shares[kind], share) if option_counts[kind] else share
                    option_counts[kind] += 1
        branch_kind, loss = -1, path_losses[depth]
        for kind in range(kind_count):
            if remaining[kind]:
                loss += remaining[kind] * shares[kind] if option_counts[kind] else np.inf
                if branch_kind < 0 or option_counts[kind] < option_counts[branch_kind]:
                    branch_kind = kind
        operation_count += kind_count + 4 * count
        if branch_kind < 0 and loss < loss_limit:
            best_path, loss_limit = path[:depth].copy(), loss
        counts[depth], indices[depth], branch_kinds[depth] = count if loss < loss_limit else 0, 0, branch_kind

        # Select the next option that contains the branching kind, backtracking as needed.
        while depth >= 0:
            if indices[depth] < counts[depth]:
                team, has_kind = options[depth, indices[depth]], False
                for index in range(lengths[team]):
                    has_kind |= teams[team, index] == branch_kinds[depth]
                if has_kind:
                    for index in range(lengths[team]):
                        remaining[teams[team, index]] -= 1
                    path[depth], path_losses[depth + 1] = team, path_losses[depth] + losses[team]
                    depth += 1
                    break
            else:
                depth -= 1
                if depth < 0:
                    break
                for index in range(lengths[path[depth]]):
                    remaining[teams[path[depth], index]] += 1
                options[depth, indices[depth]] = -1  # every cover with this team has been visited
            indices[depth] += 1
    return best_path, loss_limit, operation_count
