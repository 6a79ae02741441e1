"""`estimate_shapley`: Shapley values from a budget of calls. `docs/estimates.md` describes the method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.estimators import noise
from rscg_env.estimators.allocation import allocate_increments
from rscg_env.estimators.budget import compute_player_alpha
from rscg_env.estimators.calls import CallLog, Known, parse_known
from rscg_env.estimators.coalition_sampling import enumerate_coalitions, sample_pilot, sample_remainder
from rscg_env.estimators.cross_fitting import StateEstimate, bound_noise_error, estimate_by_cross_fitting
from rscg_env.games.coalitions import encode_bitmasks
from rscg_env.games.function import CHECK_COALITIONS, FunctionGame
from rscg_env.games.markov import GameLike, MarkovGame, convert_to_markov
from rscg_env.progress import show_progress_bar
from rscg_env.seeding import Stream, make_generator
from rscg_env.solvers.shapley import shapley
from rscg_env.threads import limit_to_one_thread

MAX_CALL_CELLS = 2**25  # calls times players: every coalition is stored
MAX_REPEATS = 100_000  # per state, once it is enumerated
_UNIFORM_WEIGHT = 0.25  # states get calls by their weight plus this much uniformly, so rare ones have enough
# Below 2ⁿ calls: the budget per repeat that tests for noise, and the fraction for repeats if it is detected.
_CALLS_PER_PROBE, _REPEAT_FRACTION = 12, 0.2


@dataclass(frozen=True, eq=False)
class Estimate:
    """`estimate`, `lower` and `upper` are [n]. Unless `guaranteed`, the intervals are approximate.

    `guaranteed` is True only if the values are exact. `calls` counts the calls of this run, and `known` holds
    every value obtained so far, to be passed to another run.
    """

    estimate: Floats
    lower: Floats
    upper: Floats
    calls: int
    confidence: float
    guaranteed: bool
    known: Known = field(repr=False)

    @property
    def width(self) -> Floats:
        return self.upper - self.lower


def estimate_shapley(
    game: GameLike,
    calls: int = 2_000,
    confidence: float = 0.95,
    seed: int | None = None,
    *,
    known: Known | None = None,
    batch_size: int | None = None,
    progress: bool = False,
) -> Estimate:
    """Estimate each player's Shapley value, with an approximate interval, from at most `calls` values.

    A call is one coalition's value, in one state of a Markov game. Unless a `FunctionGame` is declared
    `deterministic`, a few calls are repeated to detect noise; the intervals are for the expected values.
    The result is exact if the budget covers every coalition and those repeats, and the repeats agree.
    The estimates sum to v(N) − v(∅).

    `known` is a dict, or a `shelve`, of values from earlier runs on the same game. They count towards
    `calls`, and new values are added as they arrive. An exception, including KeyboardInterrupt, gets it as
    its attribute `known`. `batch_size` is the number of coalitions per function call: by default, about half
    a second of work. `progress` shows a bar on standard error.
    """
    if callable(game):
        raise ValueError("game must be a game, not a function: wrap it as FunctionGame(fn, n_players)")
    markov, rng = convert_to_markov(game), make_generator(seed, Stream.QUERIES)
    alpha = compute_player_alpha(confidence, False, markov.n_players)
    batch_size = None if batch_size is None else checks.validate_integer("batch_size", batch_size, 1)
    known, weights = {} if known is None else known, _merge_identical_states(markov)
    values = parse_known(markov, known)
    logs = [CallLog(markov.stages[state], state, values[state], known, batch_size) for state in weights]
    budgets = _allocate_calls(checks.validate_integer("calls", calls, 1), list(weights.values()), logs, rng)
    initial_calls = sum(log.call_count for log in logs)
    try:
        with show_progress_bar(progress, "Calling", sum(budgets) - initial_calls) as advance:
            for log, budget in zip(logs, budgets, strict=True):
                log.on_calls = advance
                _spend_budget(log, budget, rng)
        with show_progress_bar(progress, "Fitting", len(logs)) as advance, limit_to_one_thread():
            components = [
                (weight, component)
                for weight, log in zip(weights.values(), logs, strict=True)
                for component in _estimate_state(log, rng, advance)
            ]
    except BaseException as error:
        vars(error)["known"] = known
        if known:
            error.add_note(
                f"The {len(known):,} values already computed are in this exception's .known (at a prompt, "
                "sys.last_value.known). Pass them as estimate_shapley(..., known=...) to resume."
            )
        raise
    estimate, margin = _combine_estimates(components, alpha)
    new_calls, is_exact = sum(log.call_count for log in logs) - initial_calls, all(map(_is_exact, logs))
    return Estimate(estimate, estimate - margin, estimate + margin, new_calls, confidence, is_exact, known)


def _merge_identical_states(game: MarkovGame) -> dict[int, float]:
    """Return the positive weights σ by state. States with the same game are merged into the first one."""
    first_states: dict[int, int] = {}
    weights: dict[int, float] = {}
    for state, (stage, weight) in enumerate(zip(game.stages, game.state_weights.tolist(), strict=True)):
        state = first_states.setdefault(id(stage.fn if isinstance(stage, FunctionGame) else stage), state)
        if weight > 0:
            weights[state] = weights.get(state, 0.0) + weight
    return weights


def _allocate_calls(
    calls: int, weights: Sequence[float], logs: Sequence[CallLog], rng: np.random.Generator
) -> list[int]:
    """Return each state's budget. It includes the state's known values, even if they exceed `calls`."""
    n = logs[0].stage.n_players
    if min(calls, len(logs) << n) * n > MAX_CALL_CELLS:
        raise ValueError(
            f"calls times players may be at most {MAX_CALL_CELLS:,}, so with {n:,} players calls is at most "
            f"{MAX_CALL_CELLS // n:,}. For a cheap function use shapley or shapley_intervals"
        )
    budgets = np.array([log.call_count + len({"0" * n, "1" * n} - log.values.keys()) for log in logs])
    if budgets.sum() > max(calls, sum(log.call_count for log in logs)):
        raise ValueError(
            f"calls must be at least {budgets.sum():,}, to include the empty and the grand coalition of "
            f"every state, got {calls}"
        )
    priorities = np.array(weights) / sum(weights) + _UNIFORM_WEIGHT / len(weights)
    # Every state is enumerated and checked before any state gets further repeats.
    for repeats in (CHECK_COALITIONS, MAX_REPEATS)[: 1 + any(log.may_be_noisy for log in logs)]:
        capacity = np.maximum(budgets, [min(calls, 2**n + repeats * log.may_be_noisy) for log in logs])
        count = min(calls, int(capacity.sum())) - int(budgets.sum())
        budgets += allocate_increments(count, priorities, budgets * 1.0, capacity * 1.0, rng)
    return list(budgets.tolist())


def _spend_budget(log: CallLog, budget: int, rng: np.random.Generator) -> None:
    """Extend `log` to at most `budget` calls."""
    if budget - log.repeat_count >= 2**log.stage.n_players:
        enumerate_coalitions(log, rng)
        missing_repeats = noise.count_required_repeats(log) - log.repeat_count
        noise.repeat_by_size(log, min(missing_repeats, budget - log.call_count), rng)
    else:
        probe_count = min(noise.MAX_PROBES, budget // _CALLS_PER_PROBE) * log.may_be_noisy
        sample_pilot(log, budget - log.repeat_count, budget // 2 if probe_count else 0, rng)
        noise.repeat_by_size(log, min(probe_count - log.repeat_count, budget - log.call_count), rng)
        reserved = max(log.repeat_count, int(_REPEAT_FRACTION * budget) * noise.is_noisy(log))
        sample_remainder(log, budget - reserved, rng)
    if noise.is_noisy(log):
        noise.repeat_by_influence(log, budget - log.call_count, rng)


def _is_exact(log: CallLog) -> bool:
    is_enumerated = len(log.values) == 2**log.stage.n_players
    return is_enumerated and not noise.is_noisy(log) and noise.has_sufficient_repeats(log)


def _estimate_state(
    log: CallLog, rng: np.random.Generator, on_progress: Callable[[float], None]
) -> list[StateEstimate]:
    """Return independent components whose sum is the state's estimate."""
    sample, n, is_noisy = log.get_sample(), log.stage.n_players, noise.is_noisy(log)
    noise_components = [noise.measure_noise_error(log)] if is_noisy else []
    if not noise.has_sufficient_repeats(log):
        noise_components.append(bound_noise_error(sample, rng))
    if len(sample.values) < 2**n:
        return [estimate_by_cross_fitting(sample, is_noisy, rng, on_progress), *noise_components]
    table = sample.values[encode_bitmasks(sample.members).argsort()]
    return [StateEstimate(shapley(table - table[0]), np.zeros(n), np.ones(n)), *noise_components]


def _combine_estimates(components: list[tuple[float, StateEstimate]], alpha: float) -> tuple[Floats, Floats]:
    """Return the weighted sum of the components, and its margin by Welch's t interval. Both are [n]."""
    weights = np.array([weight for weight, _ in components])
    estimates, errors, dofs = np.array([component for _, component in components]).swapaxes(0, 1)
    errors = weights[:, None] * errors
    error = np.hypot.reduce(errors, axis=0)
    shares = np.divide(errors, error, np.ones(errors.shape), where=np.isfinite(error) & (error > 0))
    dof = (1 / (shares**4 / dofs).sum(axis=0)).clip(1)
    return weights @ estimates, -special.stdtrit(dof, alpha / 2) * error
