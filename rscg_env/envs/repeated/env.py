"""RSCG-v0: its state, its round, and its single and vector envs. See `docs/rscg.md`."""

from functools import cached_property
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints, Observations
from rscg_env.compiled import kernel
from rscg_env.envs.actions import attach_rules
from rscg_env.envs.base import BatchedEnv, Frame, Info, suggest_options
from rscg_env.envs.records import Records, make_record_dtype
from rscg_env.envs.repeated.game_source import GameOption, make_game_source
from rscg_env.envs.repeated.observation import (
    AnyObservation,
    add_feature_space,
    make_statistics_space,
    write_statistics,
    write_time_left,
)
from rscg_env.envs.repeated.sampler_check import CheckedSampler
from rscg_env.envs.vector import NativeVectorEnv
from rscg_env.games.applications import APPLICATIONS
from rscg_env.games.applications.base import SPLITS
from rscg_env.games.best import find_optimal_blocks
from rscg_env.games.coalitions import list_members
from rscg_env.games.ranking import Ranking, unrank_allowed
from rscg_env.games.rules import RulesLike
from rscg_env.games.scenario import ScenarioGame
from rscg_env.games.table import StochasticGame
from rscg_env.limits import MAX_HORIZON
from rscg_env.seeding import Stream
lazy from rscg_env.envs.repeated import application_rendering, rendering

REWARDS = ("regret", "payoff")
_PREFETCHED_ROUNDS = 128  # Gaussian noise is sampled in chunks; another size would change seeded trajectories
_APPLICATION_MEMORY_FACTOR = 16  # the memory of a copy with its scenarios, relative to one without

EPISODE = make_record_dtype(
    horizon=int,
    rewards_payoff=bool,  # otherwise the reward is minus the regret
    round_count=int,
    optimal_welfare=float,
    regret=float,  # of the last round
    cumulative_regret=float,
    is_gaussian=bool,  # otherwise `State.samples` holds the payoffs
    prefetched_rounds=int,  # the remaining rounds of noise in `State.samples`
    scenario=int,  # of the last round of a `ScenarioGame`
)
COALITION = make_record_dtype(
    true_mean=float,
    true_std=float,
    count=int,
    sample_mean=float,
    sum_of_squares=float,  # of the deviations from the sample mean, by Welford's algorithm
)


class State(NamedTuple):
    """The arrays that a round reads or writes. Each has one row per copy of the env."""

    episodes: Records  # EPISODE [rows]
    coalitions: Records  # COALITION [rows, 2**n]
    samples: Floats  # [rows, prefetched rounds, n]: for each block, a standard normal or its payoff
    blocks: Ints  # [rows, n]: the last structure, padded with 0
    payoffs: Floats  # [rows, n]: the payoff of each block, at the index of its lowest member
    observations: Observations  # [rows, width]: the statistics


@kernel
def record_payoff(coalition: np.record, payoff: float) -> None:
    """Add `payoff` to the statistics of a `COALITION` record."""
    coalition.count += 1
    deviation = payoff - coalition.sample_mean
    coalition.sample_mean += deviation / coalition.count
    coalition.sum_of_squares += deviation * (payoff - coalition.sample_mean)


@kernel
def play_round(state: State, row: int, block_count: int) -> tuple[float, float, float, bool]:
    """Record the payoffs of the row's `blocks`. Returns reward, regret, cumulative regret and termination."""
    episode, observation = state.episodes[row], state.observations[row]
    sample_row = -episode.prefetched_rounds  # counted from the end; 0 for non-Gaussian payoffs
    for player in range(state.payoffs.shape[1]):
        state.payoffs[row, player] = 0.0
    welfare, total_payoff, lowest_member = 0.0, 0.0, 0
    for index in range(block_count):
        block = state.blocks[row, index]
        coalition, sample = state.coalitions[row, block], state.samples[row, sample_row, index]
        payoff = coalition.true_mean + coalition.true_std * sample if episode.is_gaussian else sample
        welfare += coalition.true_mean
        total_payoff += payoff

        record_payoff(coalition, payoff)
        sample_std = np.sqrt(coalition.sum_of_squares / max(coalition.count - 1, 1))
        write_statistics(observation, block, coalition.count, coalition.sample_mean, sample_std)

        while not block >> lowest_member & 1:
            lowest_member += 1
        state.payoffs[row, lowest_member] = payoff
    episode.round_count += 1
    episode.prefetched_rounds -= episode.is_gaussian
    episode.regret = max(episode.optimal_welfare - welfare, 0.0)
    episode.cumulative_regret += episode.regret
    write_time_left(observation, (episode.horizon - episode.round_count) / episode.horizon)
    reward = total_payoff if episode.rewards_payoff else 0.0 - episode.regret
    return reward, episode.regret, episode.cumulative_regret, episode.round_count == episode.horizon


@kernel
def play_first_row(
    state_fields: tuple[Any, ...], ranking_fields: tuple[Any, ...], action: int
) -> tuple[float, float, float, bool]:
    """`play_round` in row 0. numba unboxes plain tuples in half the time of named ones."""
    state = State(*state_fields)
    return play_round(state, 0, unrank_allowed(Ranking(*ranking_fields), action, state.blocks[0]))


@kernel
def play_rounds(state: State, ranking: Ranking, actions: Ints, active: Bools) -> tuple[Floats, Bools]:
    """`play_round` in each `active` row. Returns the rewards and terminations."""
    rewards, terminated = np.zeros(len(active)), np.zeros(len(active), np.bool_)
    for row in range(len(active)):
        if active[row]:
            block_count = unrank_allowed(ranking, actions[row], state.blocks[row])
            rewards[row], _, _, terminated[row] = play_round(state, row, block_count)
    return rewards, terminated


@kernel
def reset_episodes(
    state: State, ranking: Ranking, rows: Ints, means: Floats, stds: Floats, is_gaussian: Bools
) -> None:
    """Start an episode in each of `rows`, on the games with `means` and `stds` [len(rows), 2**n]."""
    optimal_blocks = find_optimal_blocks(ranking, means)
    for game, row in enumerate(rows):
        for block in range(means.shape[1]):
            coalition = state.coalitions[row, block]
            coalition.true_mean, coalition.true_std = means[game, block], stds[game, block]
            coalition.count, coalition.sample_mean, coalition.sum_of_squares = 0, 0.0, 0.0
        episode = state.episodes[row]
        episode.round_count = episode.prefetched_rounds = episode.scenario = 0
        episode.is_gaussian = is_gaussian[game]
        episode.optimal_welfare = episode.regret = episode.cumulative_regret = 0.0
        # Summed in the order of `play_round`, so that the optimal structure's regret is exactly 0.
        for player in range(optimal_blocks.shape[1]):
            for block in optimal_blocks[game]:
                if block & -block == 1 << player:
                    episode.optimal_welfare += means[game, block]
        state.blocks[row].fill(0)
        state.payoffs[row].fill(0.0)
        state.observations[row].fill(0.0)
        write_time_left(state.observations[row], 1.0)


class RepeatedGameOptions(TypedDict, total=False):
    """The keyword arguments of `gym.make("rscg_env:RSCG-v0")`. `RepeatedGameEnv` describes them."""

    n_players: int | None
    game: GameOption
    rules: RulesLike
    noise: float
    horizon: int
    quota: float | str | None
    observe_features: bool
    reward: Literal["regret", "payoff"]
    split: Literal["test", "train"]
    render_mode: Literal["ansi", "rgb_array"] | None


class RepeatedGameInfo(TypedDict):
    """The info of a step. After a reset, all values are 0."""

    regret: float
    cumulative_regret: float
    coalition_values: Floats  # [n]: the payoff of each block, at the index of its lowest member


class RepeatedGameEnv(BatchedEnv[StochasticGame, AnyObservation]):
    """Each round the agent partitions the players, and observes the payoffs of the coalitions that it formed.

    The action is the index of a partition. The observation holds each coalition's count, sample mean and
    sample standard deviation, and the time left (see `split_observation`). The episode terminates at the
    horizon.

    Args:
        n_players: 5 by default, or the number of a fixed game.
        game: The name of a distribution or application; a list of names, one sampled per episode; a fixed
            game, value table or file; or a callable `(rng, n_players) -> StochasticGame`, or its
            `module:name`.
        rules: The allowed coalitions, as `Rules` or a dict. Actions index the allowed partitions.
        noise: Multiplies the deviation of every payoff from its mean.
        horizon: The number of rounds in an episode.
        quota: The quota, when `game` is the file of a voting body.
        observe_features: Whether the observation is a dict of the "statistics" and the game's "features".
        reward: "regret" for minus the round's regret, or "payoff" for the sum of its realized payoffs.
        split: "test" or "train": which data an application samples from. Other games ignore it.
        render_mode: "ansi" or "rgb_array".

    Attributes:
        structures: The allowed partitions, which convert between actions and coalitions.
        distribution: The name of the one distribution or application that all games come from, or None.
        feature_count: The number of observed features per player; 0 without `observe_features`.
    """

    task = "rscg"
    setting_names = ("n_players", "horizon")

    @suggest_options
    def __init__(
        self,
        *,
        n_players: int | None = None,
        game: GameOption = "ndcs",
        rules: RulesLike = None,
        noise: float = 1.0,
        horizon: int = 100,
        quota: float | str | None = None,
        observe_features: bool = False,
        reward: str = "regret",
        split: str = "test",
        render_mode: str | None = None,
    ) -> None:
        self.horizon = checks.validate_integer("horizon", horizon, 1, MAX_HORIZON)
        self.reward_kind = checks.validate_choice("reward", reward, REWARDS)
        self.split = checks.validate_choice("split", split, SPLITS)
        if not isinstance(observe_features, bool | np.bool_):
            raise ValueError(f"observe_features must be True or False, got {observe_features!r}")
        self._sample_game, self.structures, names = make_game_source(
            game, n_players, rules, noise, quota, split
        )
        self.n_players, self.noise = self.structures.n_players, float(noise)
        self.distribution = names[0] if len(set(names)) == 1 else None
        self.observe_features, self.feature_count = bool(observe_features), 0
        if observe_features:
            self.feature_count = _require_features(self._sample_game(np.random.default_rng(0))).shape[1]
        self._sampler = CheckedSampler()

        statistics_space = make_statistics_space(self.n_players)
        self._statistics_shape = statistics_space.shape
        observation_space = add_feature_space(statistics_space, self.n_players, self.feature_count)
        action_space = attach_rules(spaces.Discrete(self.structures.count), self.structures)
        cells = (1 << max(self.n_players, 8)) + self.n_players * self.feature_count
        cells *= _APPLICATION_MEMORY_FACTOR if APPLICATIONS.keys() & names else 1
        super().__init__(observation_space, action_space, render_mode, cells)

    def step(self, action: object) -> tuple[AnyObservation, float, bool, bool, RepeatedGameInfo]:  # type: ignore[override]
        index = self.validate_step(action)
        state, ranking, prefetched_rounds, payoffs, statistics = self._first_row
        if not prefetched_rounds.item():
            self._sample_payoffs(0, index)
        reward, regret, cumulative_regret, terminated = play_first_row(state, ranking, index)
        self.running = not terminated
        info: RepeatedGameInfo = {
            "regret": regret,
            "cumulative_regret": cumulative_regret,
            "coalition_values": payoffs.copy(),
        }
        observation = self.copy_observations(0) if self.observe_features else statistics.copy()
        return observation, reward, terminated, False, info

    @cached_property
    def _first_row(self) -> tuple[Any, ...]:
        """The kernel arguments and views of `step`, cached because creating them would slow it."""
        state = self.state
        views = state.episodes["prefetched_rounds"], state.payoffs[0], state.observations[0]
        return tuple(state), tuple(self.structures.ranking), *views

    def __getstate__(self) -> dict[str, object]:
        """Omit the cached views: their copies would not share memory with the copied state."""
        return {name: value for name, value in vars(self).items() if name != "_first_row"}

    def step_rows(self, actions: Ints, active: Bools) -> tuple[Floats, Bools]:
        for row in (active & (self.state.episodes["prefetched_rounds"] == 0)).nonzero()[0].tolist():
            self._sample_payoffs(row, actions[row])
        return play_rounds(self.state, self.structures.ranking, actions, active)

    def _sample_payoffs(self, row: int, action: int) -> None:
        """Fill `State.samples` with the Gaussian noise of the next rounds, or with this round's payoffs."""
        game, rng, samples = self.games[row], self.get_rng(row, Stream.NOISE), self.state.samples[row]
        if game.sampler is None:
            rng.standard_normal(out=samples)
            self.state.episodes["prefetched_rounds"][row] = len(samples)
        elif isinstance(game, ScenarioGame):
            self.state.episodes["scenario"][row] = scenario = rng.integers(len(game.scenarios))
            for index, block in enumerate(self.structures.structure(action)):
                samples[0, index] = game.scenarios[scenario, block]
        else:
            for index, block in enumerate(self.structures.structure(action)):
                samples[0, index] = self._sampler.sample_payoff(game, rng, block, self.state.coalitions[row])

    def discard_prefetched_samples(self, row: int) -> None:
        self.state.episodes["prefetched_rounds"][row] = 0

    def copy_observations(self, rows: int | slice) -> AnyObservation:
        statistics = self.observations[rows].copy()
        if not self.observe_features:
            return statistics
        return {"statistics": statistics, "features": self._features[rows].copy()}

    def get_batch_info(self) -> Info:
        return {
            "regret": self.state.episodes["regret"].copy(),
            "cumulative_regret": self.state.episodes["cumulative_regret"].copy(),
            "coalition_values": self.state.payoffs.copy(),
        }

    def reset_rows(self, rows: list[int]) -> None:
        games = [self._sample_game(self.get_rng(row, Stream.GAMES)) for row in rows]
        if self.observe_features:
            self._features[rows] = [_require_features(game, self.feature_count) for game in games]
        for row, game in zip(rows, games, strict=True):
            self.games[row] = game
        means, stds = np.array([game.means for game in games]), np.array([game.stds for game in games])
        is_gaussian = np.array([game.sampler is None for game in games])
        reset_episodes(self.state, self.structures.ranking, np.array(rows), means, stds, is_gaussian)

    def allocate_state(self, row_count: int) -> None:
        n = self.n_players
        self.observations = np.zeros((row_count, *self._statistics_shape), np.float32)
        self._features = np.zeros((row_count, n, self.feature_count), np.float32)
        self.state = State(
            episodes=np.zeros(row_count, EPISODE),
            coalitions=np.zeros((row_count, 1 << n), COALITION),
            samples=np.zeros((row_count, min(self.horizon, _PREFETCHED_ROUNDS), n)),
            blocks=np.zeros((row_count, n), np.int64),
            payoffs=np.zeros((row_count, n)),
            observations=self.observations,
        )
        self.state.episodes["horizon"] = self.horizon
        self.state.episodes["rewards_payoff"] = self.reward_kind == "payoff"

    def render_frame(self, row: int) -> Frame:
        game, episode, payoffs = self.games[row], self.state.episodes[row], self.state.payoffs[row]
        blocks = [block for block in self.state.blocks[row].tolist() if block]
        render_state = rendering.RenderState(
            names=game.names,
            groups=[(block, payoffs[list_members(block)[0]]) for block in blocks],
            played=episode.round_count,
            horizon=self.horizon,
            regret=episode.regret,
            cumulative_regret=episode.cumulative_regret,
        )
        if self.render_mode == "ansi":
            return rendering.render_text(render_state)
        image = rendering.render_image(render_state)
        return application_rendering.append_panel(image, game, blocks, episode.scenario)


def _require_features(game: StochasticGame, expected_count: int | None = None) -> Floats:
    """The features of `game`. Raises ValueError if it has none, or not `expected_count` per player."""
    if game.features is None:
        raise ValueError(
            "observe_features=True, but the game has no features: pass features= to StochasticGame or "
            f"ScenarioGame, or use one of the applications {', '.join(APPLICATIONS)}"
        )
    if expected_count not in (None, game.features.shape[1]):
        raise ValueError(
            f"features must have the same width in every episode: the observation space has {expected_count} "
            f"per player, but this game has {game.features.shape[1]}"
        )
    return game.features


class RepeatedGameVectorEnv(NativeVectorEnv[StochasticGame, AnyObservation]):
    """`num_envs` copies of `RepeatedGameEnv`, which describes the options and attributes."""

    @suggest_options
    def __init__(
        self,
        num_envs: int = 1,
        *,
        n_players: int | None = None,
        game: GameOption = "ndcs",
        rules: RulesLike = None,
        noise: float = 1.0,
        horizon: int = 100,
        quota: float | str | None = None,
        observe_features: bool = False,
        reward: str = "regret",
        split: str = "test",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        env = RepeatedGameEnv(
            n_players=n_players,
            game=game,
            rules=rules,
            noise=noise,
            horizon=horizon,
            quota=quota,
            observe_features=observe_features,
            reward=reward,
            split=split,
            render_mode=render_mode,
        )
        super().__init__(env, num_envs, autoreset_mode, max_episode_steps)
        self.n_players, self.horizon, self.noise = env.n_players, env.horizon, env.noise
        self.structures, self.distribution = env.structures, env.distribution
        self.observe_features, self.feature_count = env.observe_features, env.feature_count
        self.reward_kind, self.split = env.reward_kind, env.split
