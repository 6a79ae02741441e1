"""Branch and bound over blocks, for the structures that are stable at the smallest ε.

The search runs in short time slices, between which Python can show progress and handle a Ctrl-C.
"""

from typing import NamedTuple

import numpy as np

from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.games.best import fill_max_welfare, trace_optimal_blocks
from rscg_env.games.coalitions import count_table_players
from rscg_env.solvers.certificate import (
    CERTIFIED,
    UNKNOWN,
    Certificate,
    allocate_certificate,
    replace_certificate,
    verify_block,
)
from rscg_env.solvers.cuts import POOL_SIZE, Cuts, allocate_cuts, set_cut
from rscg_env.solvers.programs import (
    RESOLUTION,
    Criterion,
    Program,
    build_program,
    compute_payoff_scale,
    fill_floors,
    select_binding_constraints,
)
from rscg_env.solvers.simplex import Basis, Constraints, allocate_basis, initialize_basis, minimize_epsilon
from rscg_env.solvers.symmetry import (
    Signatures,
    build_signatures,
    count_orbit,
    find_symmetric_players,
    get_next_partners,
)

COUNTING, LISTING, SAMPLING = range(3)
_EAGER_CUTS = 8  # the first programs always add a cut; tuned on the paper's three distributions
_CUT_MARGIN = 4  # in tolerances: a cut has its own rounding error, so the simplex decides near-ties
_SLICE_COST = 50_000_000  # the work between two pauses, roughly in nanoseconds

_STATE_FIELDS = [
    ("mode", np.int64),  # COUNTING, LISTING or SAMPLING
    ("epsilon", np.float64),  # the minimum so far
    ("tolerance", np.float64),  # an ε this close to it counts as equal
    ("count", np.int64),  # the structures that attain it; undefined when sampling
    ("n_solutions", np.int64),  # the filled rows of `solutions`
    ("all_tied", np.bool_),  # every allowed structure attains it, so no search was needed
    ("depth", np.int64),  # of the block to choose next; −1 at the end
    ("n_cuts", np.int64),
    ("n_avoidable", np.int64),  # programs since the last cut that a cut could have replaced
    ("random_state", np.uint64),
    ("min_random_key", np.float64),
]
_STATE = np.dtype((np.record, np.dtype(_STATE_FIELDS, align=True)))


class Search(NamedTuple):
    program: Program
    constraints: Constraints
    basis: Basis
    cuts: Cuts
    certificate: Certificate
    signatures: Signatures
    path: Ints  # [n]: the blocks chosen so far, by descending highest member
    top_bits: Ints  # [n]: at each depth, the bit of the highest unassigned player
    others: Ints  # [n]: the other unassigned players
    partners: Ints  # [n]: the next subset of `others` to try in the highest player's block, or −1
    solutions: Ints  # [capacity, n]: one structure per orbit of ties, as many as fit; or the sampled one
    state: np.ndarray  # [1] of _STATE


@kernel
def start_search(
    values: Floats,
    counts: Floats,
    criterion: Criterion,
    representatives: Ints,
    mode: int,
    uniform: float,
    capacity: int,
) -> Search:
    """Solve the structure of highest budget, which is often optimal and always a good bound.

    `representatives` [n] gives the symmetry classes. When sampling, `uniform` in [0, 1) fixes the result.
    """
    program, n = build_program(values, counts, criterion), len(representatives)
    constraints, signatures = select_binding_constraints(program), build_signatures(representatives)
    basis, cuts, certificate = allocate_basis(n), allocate_cuts(n), allocate_certificate(n)
    path, top_bits, others = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    partners, solutions = np.empty(n, np.int64), np.empty((capacity, n), np.int64)
    top_bits[0], others[0], partners[0] = len(values) // 2, len(values) // 2 - 1, len(values) // 2 - 1
    fill_max_welfare(program.budgets, cuts.max_gains[0])
    blocks = path[: trace_optimal_blocks(program.budgets, cuts.max_gains[0], path)]

    states = np.zeros(1, _STATE)
    state = states[0]
    state.mode, state.random_state, state.min_random_key = mode, np.uint64(uniform * 2.0**63), np.inf
    # The δ-core's budgets differ from the values, and either may be larger.
    state.tolerance = RESOLUTION * max(
        compute_payoff_scale(program.targets, values, blocks),
        compute_payoff_scale(program.targets, program.budgets, blocks),
    )
    for index, block in enumerate(blocks):  # the first cut weights these blocks equally
        cuts.coalitions[index], cuts.weights[index] = block, 1 / len(blocks)
    set_cut(cuts, state.n_cuts, program, len(blocks), blocks)
    fill_floors(program.floors, blocks, basis.floors)
    n_free = initialize_basis(basis, blocks, program.budgets, 0.0)
    state.n_cuts, state.epsilon = 1, minimize_epsilon(basis, n_free, constraints, np.inf)[0]

    replace_certificate(certificate, basis.point)
    state.all_tied, state.depth = True, -1
    for block in range(1, len(values)):
        if criterion.allowed[block]:
            verify_block(certificate, program, block, state.tolerance)
            if certificate.block_states[block] != CERTIFIED:
                state.all_tied, state.depth = False, 0
                break
    if not state.all_tied and basis.point[0] > 0:
        set_cut(cuts, state.n_cuts, program, _copy_duals(basis, cuts), blocks)
        state.n_cuts += 1
    return Search(
        program,
        constraints,
        basis,
        cuts,
        certificate,
        signatures,
        path,
        top_bits,
        others,
        partners,
        solutions,
        states,
    )


@kernel
def advance_search(search: Search) -> bool:
    """Visit structures until the time slice ends or a listing fills `solutions`. Return whether finished.

    The helpers call no other kernel where possible: one that does must count references to all its arrays.
    """
    (
        program,
        constraints,
        basis,
        cuts,
        certificate,
        signatures,
        path,
        top_bits,
        others,
        partners,
        solutions,
        states,
    ) = search
    gains, max_gains, bounds, state = cuts.gains, cuts.max_gains, cuts.bounds, states[0]
    block_states, floors, budgets, tolerance = (
        certificate.block_states,
        program.floors,
        program.budgets,
        state.tolerance,
    )
    point, player_floors, (codes, permutation_counts) = basis.point, basis.floors, signatures
    n_players, depth, cost, last_cut = len(path), state.depth, 0.0, 0
    program_cost, cut_cost = n_players * (len(constraints.targets) + n_players**2), 3.0**n_players / 8
    while depth >= 0 and cost < _SLICE_COST:
        if state.mode == LISTING and state.n_solutions == len(solutions):
            break

        # Choose the next block, and prune it if a cut bounds all its completions above the minimum ε.
        subset = partners[depth]
        if subset < 0:
            depth -= 1
            continue
        partners[depth], cost = get_next_partners(subset, others[depth], codes), cost + 5
        block, remaining = top_bits[depth] + subset, others[depth] - subset
        limit = state.epsilon + _CUT_MARGIN * tolerance
        if bounds[depth, last_cut] - gains[last_cut, block] - max_gains[last_cut, remaining] > limit:
            continue
        if depth and codes[block] > codes[path[depth - 1]]:  # the orbit also has these two swapped
            continue
        cut, n_cuts, lower_bound = 0, min(state.n_cuts, POOL_SIZE), 0.0
        while cut < n_cuts:
            bounds[depth + 1, cut] = bounds[depth, cut] - gains[cut, block]
            lower_bound = max(lower_bound, bounds[depth + 1, cut] - max_gains[cut, remaining])
            if lower_bound > limit:
                break
            cut += 1
        cost += 5 * cut
        if cut < n_cuts:
            last_cut = cut  # it is likely to prune the next block too
            continue
        path[depth] = block
        if remaining:
            top_bit = top_bits[depth]
            while not remaining & top_bit:
                top_bit //= 2
            depth += 1
            top_bits[depth], others[depth], partners[depth] = (
                top_bit,
                remaining - top_bit,
                remaining - top_bit,
            )
            continue

        # The structure is complete. Sampling returns the tie with the lowest random key. ε = 0 cannot be
        # improved, so from there on only a structure with a lower key needs solving.
        orbit_size, random_key = count_orbit(path, depth + 1, codes, permutation_counts), 0.0
        cost += 5 * n_players
        if state.mode == SAMPLING:
            state.random_state, uniform = _generate_uniform(state.random_state)
            random_key = -np.log1p(-uniform) / orbit_size  # the minimum of one exponential per structure
            if state.epsilon <= tolerance and random_key >= state.min_random_key:
                continue

        # The certificate bounds its ε from above and the cuts from below. Solve it unless they meet.
        is_certified = True
        for index in range(depth + 1):
            if is_certified and block_states[path[index]] == UNKNOWN:
                verify_block(certificate, program, path[index], tolerance)
            is_certified &= block_states[path[index]] == CERTIFIED
        if not is_certified or lower_bound < state.epsilon - tolerance:
            # A cut is added only after avoidable programs have cost as much as the cut does.
            is_cut_due = state.n_cuts < _EAGER_CUTS or state.n_avoidable * program_cost >= cut_cost
            blocks, cutoff = path[: depth + 1], state.epsilon + tolerance
            fill_floors(floors, blocks, player_floors)
            n_free = initialize_basis(basis, blocks, budgets, 0.0)
            epsilon = minimize_epsilon(basis, n_free, constraints, np.inf if is_cut_due else cutoff)[0]
            is_better, is_avoidable = epsilon < state.epsilon - tolerance, is_certified or epsilon > cutoff
            cost += 4.0 * program_cost
            if is_better or (is_cut_due and is_avoidable):
                if point[0] > 0:
                    set_cut(cuts, _get_cut_slot(state.n_cuts), program, _copy_duals(basis, cuts), blocks)
                    state.n_cuts += 1
                state.n_avoidable, cost = 0, cost + cut_cost
            state.n_avoidable += is_avoidable
            if epsilon > cutoff:
                continue
            if is_better:
                state.epsilon, state.count, state.n_solutions, state.min_random_key = epsilon, 0, 0, np.inf
            replace_certificate(certificate, point)

        # Record the tie.
        if random_key >= state.min_random_key:
            continue
        if state.mode == SAMPLING:
            state.n_solutions, state.min_random_key = 0, random_key
        if state.n_solutions < len(solutions):
            for index in range(n_players):
                solutions[state.n_solutions, index] = path[index] if index <= depth else 0
            state.n_solutions += 1
        state.count += orbit_size
    state.depth = depth
    if depth < 0 and not state.count and not state.all_tied:
        raise ArithmeticError("rounding errors pruned every structure")
    return bool(depth < 0)


@kernel
def _copy_duals(basis: Basis, cuts: Cuts) -> int:
    """Copy the coalitions and dual weights of `basis` to the scratch arrays of `cuts`. Return their count."""
    for index in range(len(basis.rows)):
        row = basis.rows[index]
        cuts.coalitions[index], cuts.weights[index] = row >> 1 if row & 1 else 0, basis.edges[index, 0]
    return len(basis.rows)


@kernel
def _get_cut_slot(n_cuts: int) -> int:
    """A full pool recycles its second half."""
    return n_cuts if n_cuts < POOL_SIZE else POOL_SIZE // 2 + n_cuts % (POOL_SIZE // 2)


@kernel
def _generate_uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64 (Steele, Lea and Flood), so that one uniform from the caller fixes the whole sample."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, 0.5 + (np.int64(bits ^ bits >> np.uint64(31)) >> 11) * 2.0**-53


@kernel
def count_small_game(
    values: Floats, counts: Floats, criterion_fields: tuple[int, float, bool, Bools, bool], capacity: int
) -> tuple[bool, float, int, float, Ints]:
    """Count without pausing. Return whether that succeeded, then ε, count, tolerance and solutions.

    It fails if any players are symmetric. Arguments and results are plain tuples, because passing a `Search`
    or another named tuple between Python and numba takes longer than searching a small game.
    """
    criterion, players = Criterion(*criterion_fields), np.arange(count_table_players(len(values)))
    search = start_search(values, counts, criterion, players, np.int64(COUNTING), 0.0, capacity)  # type: ignore[arg-type]
    state, is_asymmetric = search.state[0], True
    classes = find_symmetric_players(values, counts, criterion, search.program.budgets, state.tolerance)
    for player, representative in enumerate(classes):
        is_asymmetric &= representative == player
    while is_asymmetric and not advance_search(search):
        pass
    return is_asymmetric, state.epsilon, state.count, state.tolerance, search.solutions[: state.n_solutions]


@kernel
def sample_small_games(
    values: Floats, counts: Floats, criterion: Criterion, representatives: Ints, uniforms: Floats
) -> Ints:
    """A sample [batch, n] for each of the games [batch, 2**n], without pausing. A row of 0 means all tie."""
    blocks = np.zeros((len(values), len(representatives)), np.int64)
    mode: int = np.int64(SAMPLING)  # type: ignore[assignment]  # a literal would compile the search again
    capacity: int = np.int64(1)  # type: ignore[assignment]
    for row, uniform in enumerate(uniforms):
        search = start_search(values[row], counts[row], criterion, representatives, mode, uniform, capacity)
        while not advance_search(search):
            pass
        for index in range(len(representatives) * search.state[0].n_solutions):
            blocks[row, index] = search.solutions[0, index]
    return blocks
