"""MarkovShapley-v0: its state, its step kernel, and the single and vector envs. See `docs/markov-shapley.md`.

Except under `anytime`, a step only counts queries, and the last one draws every sample. So no sampled
value can affect the counts, as the planned intervals require.
"""

from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints, Observations
from rscg_env.compiled import kernel
from rscg_env.envs.base import BatchedEnv, Info, StepResult, suggest_options
from rscg_env.envs.markov.game_source import GameOption, make_game_source
from rscg_env.envs.markov.known_path import find_optimal_plan
from rscg_env.envs.markov.observation import (
    make_observation_space,
    split_budget_observation,
    write_observation,
)
from rscg_env.envs.markov.sample_schedule import SampleSchedule
from rscg_env.envs.records import Records, make_record_dtype
from rscg_env.envs.vector import NativeVectorEnv
from rscg_env.estimators.budget import compute_player_alpha
from rscg_env.estimators.inner import get_default_inner
from rscg_env.estimators.planned import PLANNED, compute_dci1_width, compute_planned_bounds
from rscg_env.estimators.sampling import Sampler
from rscg_env.estimators.target import Bounds, Target
from rscg_env.games.chains import compute_expected_visits, fill_doublings, sample_next_state
from rscg_env.games.markov import MarkovGame
from rscg_env.limits import MAX_EPISODE_QUERIES, MAX_HORIZON
from rscg_env.seeding import Stream
lazy from rscg_env.envs.markov import rendering

INTERVALS = (*PLANNED, "anytime")
REWARDS = ("narrowing", "regret")
_FULL_RANGE = Bounds(estimate=0.5, lower=0.0, upper=1.0)

EPISODE = make_record_dtype(
    queries=int,  # the budget
    max_queries=int,
    alpha=float,  # 1 − confidence
    dci1=bool,  # whether the width follows from the counts alone
    regret=bool,  # whether the reward is minus the regret, which requires updating `State.plans`
    step=int,
    spent=int,
    width=float,  # the last known width, relative to the width before any sample
    best_width=float,  # the final width of the plan in `State.plans`
    estimate=float,  # this and the next two are the reported interval, in the game's units
    lower=float,
    upper=float,
)


class State(NamedTuple):
    """Everything that a step reads or writes. Each array has a row per copy of the env."""

    episodes: Records  # EPISODE [rows]
    paths: Ints  # [rows, horizon + 1]: the chain's states, drawn in advance since actions do not affect it
    shares: Floats  # [rows, states]
    counts: Ints  # [rows, states]: the queries spent
    caps: Ints  # [rows, states]: the counts after spending `max_queries` at all remaining steps
    plans: Ints  # [rows, states]: the optimal reachable final counts, given the path
    doublings: Floats  # [rows, levels, 2, states, states]: powers of the transitions (`fill_doublings`)
    observations: Observations  # [rows, width]


@kernel
def take_step(state: State, row: int, action: int) -> bool:
    """Spend `action` queries in the current state and advance the chain. Returns `terminated`."""
    episode, horizon = state.episodes[row], state.paths.shape[1] - 1
    current_state, queries = state.paths[row, episode.step], min(action, episode.queries - episode.spent)
    state.counts[row, current_state] += queries
    state.caps[row, current_state] -= episode.max_queries - queries
    episode.spent += queries
    episode.step += 1
    if episode.dci1 and episode.spent:
        episode.width = min(compute_dci1_width(state.shares[row], state.counts[row], episode.alpha), 1.0)
    if (
        episode.regret
        and not state.counts[row, current_state]
        <= state.plans[row, current_state]
        <= state.caps[row, current_state]
    ):
        update_plan(state, row)
    update_observation(state, row)
    return bool(episode.step == horizon or episode.spent == episode.queries)


@kernel
def take_steps(state: State, actions: Ints, active: Bools) -> Bools:
    """`take_step` in each active row."""
    ended = np.zeros(len(active), np.bool_)
    for row in range(len(active)):
        if active[row]:
            ended[row] = take_step(state, row, actions[row])
    return ended


@kernel
def update_plan(state: State, row: int) -> None:
    episode = state.episodes[row]
    episode.best_width = find_optimal_plan(
        state.shares[row],
        state.counts[row],
        state.caps[row],
        episode.queries,
        episode.alpha,
        state.plans[row],
    )


@kernel
def update_observation(state: State, row: int) -> None:
    episode, horizon = state.episodes[row], state.paths.shape[1] - 1
    current_state, remaining_steps = state.paths[row, episode.step], horizon - episode.step
    visits = np.empty((3, state.shares.shape[1]))  # `expected_visits` writes its result to row 0
    compute_expected_visits(state.doublings[row], current_state, max(remaining_steps - 1, 0), visits)
    shares, counts = state.shares[row], state.counts[row]
    write_observation(
        state.observations[row],
        current_state,
        shares,
        visits[0],
        counts,
        episode.queries,
        remaining_steps,
        horizon,
    )


@kernel
def fill_path(path: Ints, transitions: Floats, uniforms: Floats) -> None:
    """Fill `path` from its first state, with one transition per entry of `uniforms`."""
    for step, uniform in enumerate(uniforms):
        path[step + 1] = sample_next_state(transitions[path[step]], uniform)


class MarkovShapleyEnv(BatchedEnv[MarkovGame]):
    """Estimate one player's long-run Shapley value, querying only the state that the chain is in.

    The action is how many queries to spend on the current state, cut to the budget left. The observation
    holds the state, each state's share, visits to come and count, and the budget and time left (see
    `split_budget_observation`). The rewards add up to a measure of how narrow the interval is. The episode
    terminates when the budget or the time runs out; `info` then has the interval and the estimate.

    Args:
        game: A family's name; a fixed game or file; or a callable
            `(rng, n_players, n_states, discount) -> MarkovGame`, or its `module:name`.
        n_players: 20 by default, or a fixed game's own number.
        n_states: 4 by default, or a fixed game's own number.
        chain: For a family: "dense" (the default), "ring", "sticky" or "one-way", or a list of these, one
            drawn per episode.
        discount: None averages the stages over time.
        quota: The quota, when `game` is the file of a voting body.
        player: Whose value is estimated.
        queries: The budget of an episode.
        max_queries: The maximum queries per step.
        horizon: The maximum steps per episode.
        confidence: The minimum probability that the interval contains the value.
        interval: "dci1", "dci2", "kl" or "anytime".
        reward: "narrowing" is the decrease in the interval's width, relative to the initial width. "regret"
            is minus the increase in the log of the minimum reachable width, given the path.
        render_mode: "ansi" or "rgb_array".
    """

    task = "markov-shapley"
    setting_names = (
        "n_players",
        "n_states",
        "player",
        "queries",
        "max_queries",
        "horizon",
        "confidence",
        "interval",
    )

    @suggest_options
    def __init__(
        self,
        *,
        game: GameOption = "voting",
        n_players: int | None = None,
        n_states: int | None = None,
        chain: str | Sequence[str] | None = None,
        discount: float | None = None,
        quota: object = None,
        player: int = 0,
        queries: int = 1000,
        max_queries: int = 32,
        horizon: int = 100,
        confidence: float = 0.95,
        interval: str = "dci1",
        reward: str = "narrowing",
        render_mode: str | None = None,
    ) -> None:
        source = make_game_source(game, n_players, n_states, discount, quota, chain)
        self._draw_target, self.n_players, self.n_states = source
        self.player = checks.validate_integer("player", player, 0, self.n_players - 1)
        self.queries = checks.validate_integer("queries", queries, 1, MAX_EPISODE_QUERIES)
        self.max_queries = checks.validate_integer("max_queries", max_queries, 1, MAX_EPISODE_QUERIES)
        self.horizon = checks.validate_integer("horizon", horizon, 1, MAX_HORIZON)
        self._alpha, self.confidence = (
            compute_player_alpha(confidence, False, self.n_players),
            float(confidence),
        )
        self.interval = checks.validate_choice("interval", interval, INTERVALS)
        self._anytime = interval == "anytime"
        self.reward_kind = checks.validate_choice("reward", reward, REWARDS)
        self._doublings_shape = (self.horizon.bit_length(), 2, self.n_states, self.n_states)
        cell_count = int(np.prod(self._doublings_shape)) + self.horizon + 2 * self.queries * self._anytime
        observations = make_observation_space(self.n_states, self._anytime)
        super().__init__(observations, spaces.Discrete(self.max_queries + 1), render_mode, cell_count)

    @property
    def path(self) -> Ints:
        """The episode's states [horizon], past and to come. For evaluation: an agent must not read it."""
        return self.state.paths[0, :-1].copy()

    @property
    def paths(self) -> Ints:
        """`path` for every row, [rows, horizon]."""
        return self.state.paths[:, :-1].copy()

    @property
    def plans(self) -> Ints:
        """`State.plans` [rows, states]. For evaluation: an agent must not read them."""
        return self.state.plans.copy()

    @property
    def widths(self) -> Floats:
        """The current widths [rows], relative to the width before any sample."""
        return self.state.episodes["width"].copy()

    def step(self, action: SupportsIndex) -> StepResult:
        query_count, losses_before = self.validate_step(action), self._compute_losses()
        terminated = take_step(self.state, 0, query_count)
        if terminated or self._anytime:
            self._update_interval(0, terminated)
        self.running = not terminated
        return (
            self.observations[0].copy(),
            (losses_before - self._compute_losses()).item(),
            terminated,
            False,
            self.get_info(),
        )

    def step_rows(self, actions: Ints, active: Bools) -> tuple[Floats, Bools]:
        losses_before = self._compute_losses()
        ended = take_steps(self.state, actions, active)
        for row in (active if self._anytime else ended).nonzero()[0].tolist():
            self._update_interval(row, ended[row])
        return losses_before - self._compute_losses(), ended

    def _compute_losses(self) -> Floats:
        """Return the losses [rows]. A reward is the decrease in the loss."""
        if self.reward_kind == "regret":  # the width is 0 if the player's marginals are constant
            return np.asarray(np.log(np.maximum(self.state.episodes["best_width"], 1e-300)))
        return self.widths

    def _update_interval(self, row: int, terminated: bool) -> None:
        """Compute the interval from the samples, and report it in `info`."""
        episode = self.state.episodes[row]
        bounds = self._compute_running_bounds(row) if self._anytime else self._compute_final_bounds(row)
        self._store_bounds(row, bounds)
        if not episode["dci1"] and episode["width"]:
            episode["width"] = bounds.upper - bounds.lower
        if terminated:
            episode["best_width"] = episode["width"]

    def _store_bounds(self, row: int, bounds: Bounds) -> None:
        episode = self.state.episodes[row]
        payoff_bounds = self._targets[row].convert_to_payoffs(bounds, self.player)
        episode["estimate"], episode["lower"], episode["upper"] = payoff_bounds

    def _compute_running_bounds(self, row: int) -> Bounds:
        schedule = self._schedules[row]
        schedule.fill_slots(self.state.counts[row])
        bounds = Bounds(*(field.item() for field in schedule.running.bounds))
        fields = split_budget_observation(self.observations[row], self.n_states)
        assert fields.open_slots is not None and fields.lower is not None and fields.upper is not None
        fields.open_slots[:] = schedule.open_slots / self.queries
        fields.lower[...], fields.upper[...] = bounds.lower, bounds.upper
        return bounds

    def _compute_final_bounds(self, row: int) -> Bounds:
        sampler, shares = self._make_sampler(row), self.state.shares[row]
        counts = self.state.counts[row] * (shares > 0)
        binary = bool(sampler.target.binary[self.player])
        totals = sampler.sample_totals(counts, np.array([self.player]), binary)
        result = compute_planned_bounds(
            self.interval, shares, counts, totals, self._alpha, get_default_inner(binary)
        )
        bounds = Bounds(*(field.item() for field in result))
        if self.interval != "dci1":
            return bounds.clip_to_range()
        # DCI1 is not clipped, so that its width matches the sum of the rewards.
        return bounds if bounds.upper - bounds.lower < 1 else bounds._replace(lower=0.0, upper=1.0)

    def _make_sampler(self, row: int) -> Sampler:
        return Sampler(self._targets[row], "shapley", self.get_rng(row, Stream.QUERIES))

    def get_batch_info(self) -> Info:
        return {key: self.state.episodes[key].copy() for key in Bounds._fields}

    def reset_rows(self, rows: list[int]) -> None:
        state = self.state
        for row in rows:
            target = self._draw_target(self.get_rng(row, Stream.GAMES))
            if target.game is not self.games[row]:
                state.doublings[row, 0, 0] = target.game.transitions
                fill_doublings(state.doublings[row])
            self._targets[row], self.games[row] = target, target.game
            state.shares[row], state.counts[row] = target.shares[:, self.player], 0
            episode = state.episodes[row]
            episode["step"], episode["spent"], episode["width"] = 0, 0, target.span[self.player] > 0
            state.paths[row, 0] = target.game.start
            self._draw_path(row)
            update_observation(state, row)
            self._store_bounds(row, _FULL_RANGE)
            if self._anytime:
                self._schedules[row] = SampleSchedule(
                    self._make_sampler(row), self.player, self.queries, self._alpha
                )
                self._update_interval(row, terminated=False)

    def discard_prefetched_samples(self, row: int) -> None:
        self._draw_path(row)

    def _draw_path(self, row: int) -> None:
        """Sample the chain's path from the current step onwards, and update the plan."""
        state = self.state
        future_path = state.paths[row, state.episodes["step"][row] :]
        fill_path(
            future_path,
            state.doublings[row, 0, 0],
            self.get_rng(row, Stream.CHAIN).random(len(future_path) - 1),
        )
        visits = np.bincount(future_path[:-1], minlength=self.n_states)
        state.caps[row] = state.counts[row] + self.max_queries * visits
        update_plan(state, row)

    def allocate_state(self, rows: int) -> None:
        self._targets: dict[int, Target] = {}
        self._schedules: dict[int, SampleSchedule] = {}
        self.observations = np.zeros((rows, *self.observation_space.shape), np.float32)
        self.state = State(
            episodes=np.zeros(rows, EPISODE),
            paths=np.zeros((rows, self.horizon + 1), np.int64),
            shares=np.zeros((rows, self.n_states)),
            counts=np.zeros((rows, self.n_states), np.int64),
            caps=np.zeros((rows, self.n_states), np.int64),
            plans=np.zeros((rows, self.n_states), np.int64),
            doublings=np.zeros((rows, *self._doublings_shape)),
            observations=self.observations,
        )
        episodes = self.state.episodes
        episodes["queries"], episodes["max_queries"] = self.queries, self.max_queries
        episodes["alpha"], episodes["dci1"] = self._alpha, self.interval == "dci1"
        episodes["regret"] = self.reward_kind == "regret"

    def render_frame(self, row: int) -> str | NDArray[np.uint8]:
        episode, game = self.state.episodes[row], self.games[row]
        terminated = episode.step == self.horizon or episode.spent == self.queries
        render_state = rendering.RenderState(
            player=game.names[self.player],
            states=game.state_names,
            state=int(self.state.paths[row, episode.step]),
            shares=self.state.shares[row],
            counts=self.state.counts[row],
            step=episode.step,
            horizon=self.horizon,
            queries=self.queries,
            width=episode.width * self._targets[row].span[self.player],
            interval=(episode.lower, episode.upper) if terminated or self._anytime else None,
        )
        return (
            rendering.render_text(render_state)
            if self.render_mode == "ansi"
            else rendering.render_image(render_state)
        )


class MarkovShapleyVectorEnv(NativeVectorEnv[MarkovGame]):
    """`num_envs` copies of `MarkovShapleyEnv`, which explains the options."""

    # Copied from the single env's `settings`.
    n_states: int
    player: int
    queries: int
    max_queries: int
    horizon: int

    @suggest_options
    def __init__(
        self,
        num_envs: int = 1,
        *,
        game: GameOption = "voting",
        n_players: int | None = None,
        n_states: int | None = None,
        chain: str | Sequence[str] | None = None,
        discount: float | None = None,
        quota: object = None,
        player: int = 0,
        queries: int = 1000,
        max_queries: int = 32,
        horizon: int = 100,
        confidence: float = 0.95,
        interval: str = "dci1",
        reward: str = "narrowing",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        env = MarkovShapleyEnv(
            game=game,
            n_players=n_players,
            n_states=n_states,
            chain=chain,
            discount=discount,
            quota=quota,
            player=player,
            queries=queries,
            max_queries=max_queries,
            horizon=horizon,
            confidence=confidence,
            interval=interval,
            reward=reward,
            render_mode=render_mode,
        )
        super().__init__(env, num_envs, autoreset_mode, max_episode_steps)
        self.reward_kind, self._markov_env = env.reward_kind, env

    @property
    def paths(self) -> Ints:
        """Each copy's states [copies, horizon]. For evaluation: an agent must not read them."""
        return self._markov_env.paths

    @property
    def plans(self) -> Ints:
        """After a reset, the optimal counts [copies, states] given `paths`. For evaluation only."""
        return self._markov_env.plans

    @property
    def widths(self) -> Floats:
        """Each copy's width so far [copies], over its width before any sample."""
        return self._markov_env.widths
