"""Bargaining-v0's single and vector envs. See `docs/bargaining.md`."""

from typing import TypedDict

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Observations
from rscg_env.envs.bargaining.game_source import make_bargaining_source
from rscg_env.envs.bargaining.observation import MAX_PROPOSALS, make_observation_space
from rscg_env.envs.bargaining.opponents import Opponents, OpponentsOption
from rscg_env.envs.bargaining.protocol import EPISODE, PLAYER, State, apply_actions, finish_step, reset_games
from rscg_env.envs.base import BatchedEnv, Frame, Info, suggest_options
from rscg_env.envs.repeated.env import COALITION
from rscg_env.envs.repeated.game_source import GameOption
from rscg_env.envs.repeated.sampler_check import CheckedSampler
from rscg_env.envs.vector import NativeVectorEnv
from rscg_env.games.applications.base import SPLITS
from rscg_env.games.coalitions import get_coalition_sizes
from rscg_env.games.rules import RulesLike
from rscg_env.games.scenario import ScenarioGame
from rscg_env.games.table import StochasticGame
from rscg_env.limits import MAX_HORIZON
from rscg_env.seeding import Stream
lazy from rscg_env.envs.bargaining import rendering
lazy from rscg_env.envs.repeated.rendering import RenderState

# Random numbers are sampled for about this many proposals at once; another size would change trajectories.
_PREFETCHED_PROPOSALS = 256


class BargainingInfo(TypedDict):
    """The info of a step. Arrays are [n], in the env's order of players. After a reset, all values are 0."""

    regret: float  # the optimal mean welfare minus the structure's, if this step ended a round
    cumulative_regret: float
    core_distance: float  # the largest excess of an allowed coalition in the last round, or 0
    rewards: Floats
    coalition_values: Floats  # what each block drew in this step, at the index of its lowest member
    cumulative_payoffs: Floats  # each player's share of its block's true mean, summed over the rounds


class BargainingEnv(BatchedEnv[StochasticGame]):
    """The agent is player 0 among self-interested players, who form coalitions by proposal and acceptance.

    In each round, `proposals` times, a uniformly drawn player proposes a coalition with shares (one step),
    and the invited players respond (another step). If all accept, it forms, and each coalition that loses a
    member dissolves. Then every coalition draws its payoff, and a player's reward is its share of that.

    The action's first entry accepts if it is positive. The others are a weight per player: the positive ones
    invite, and are normalized to shares. `split_bargaining_observation` unpacks the observation.

    Args:
        n_players: From 2 to 12. 5 by default, or the number of a fixed game.
        game: As in `RSCG-v0`, or "majority" for random weighted majority games.
        rules: The allowed coalitions. A player who is alone against the rules earns 0.
        noise: Multiplies the deviation of every payoff from its mean.
        horizon: The number of rounds in an episode.
        proposals: The number of proposals in a round.
        opponents: The other players: anything that `rscg_agents.make_agent` takes, or a function from
            observations [batch, width] to actions [batch, n + 1].
        complete_information: Whether the players observe the true means.
        quota: The quota, when `game` is the file of a voting body.
        split: "test" or "train": which data an application samples from.
        render_mode: "ansi" or "rgb_array".
    """

    task = "bargaining"
    setting_names = ("n_players", "horizon", "proposals", "complete_information")
    _opponents: Opponents | None = None  # built at the first step after seeding

    @suggest_options
    def __init__(
        self,
        *,
        n_players: int | None = None,
        game: GameOption = "roles",
        rules: RulesLike = None,
        noise: float = 1.0,
        horizon: int = 100,
        proposals: int = 5,
        opponents: OpponentsOption = "myopic",
        complete_information: bool = False,
        quota: float | str | None = None,
        split: str = "test",
        render_mode: str | None = None,
    ) -> None:
        self.horizon = checks.validate_integer("horizon", horizon, 1, MAX_HORIZON)
        self.proposals = checks.validate_integer("proposals", proposals, 1, MAX_PROPOSALS)
        if not isinstance(complete_information, bool | np.bool_):
            raise ValueError(f"complete_information must be True or False, got {complete_information!r}")
        if opponents == "self":
            raise ValueError(
                "opponents='self' needs an action for every player: use ParallelBargainingEnv, or "
                "gym.make_vec or make_sb3_env without wrappers"
            )
        checks.validate_choice("split", split, SPLITS)
        self._sample_game, self.structures, _ = make_bargaining_source(
            game, n_players, rules, noise, quota, split
        )
        self.n_players = n = self.structures.n_players
        self.complete_information, self._sampler = bool(complete_information), CheckedSampler()
        self.rows_per_game = 1  # `BargainingVectorEnv` sets it to `n_players` for self-play
        self._opponents_option = None if opponents == "myopic" else opponents
        action_space = spaces.Box(-1.0, 1.0, (n + 1,), np.float32)
        cells = n * (1 << max(n, 8)) + self.proposals
        super().__init__(make_observation_space(n), action_space, render_mode, cells)
        if self._opponents_option is not None:
            Opponents(self._opponents_option, self, seed=0)  # fail now, not at the first step

    def step(self, action: object) -> tuple[Observations, float, bool, bool, BargainingInfo]:  # type: ignore[override]
        rewards, terminated = self.step_rows(self.validate_step(action)[None], np.ones(1, np.bool_))
        self.running = not terminated.item()
        return self.copy_observations(0), rewards.item(), not self.running, False, self.get_info()  # type: ignore[return-value]

    def step_rows(self, actions: Floats, active: Bools) -> tuple[Floats, Bools]:
        state, rows_per_game = self.state, self.rows_per_game
        episodes, is_active = state.episodes, np.ascontiguousarray(active[::rows_per_game])
        actions = actions.reshape(len(episodes), rows_per_game, -1)
        if self._opponents_option is not None:
            actions = np.concatenate([actions, self._select_opponent_actions(self._opponents_option)], axis=1)
        for game in (is_active & (episodes["prefetched_rounds"] == 0)).nonzero()[0].tolist():
            self.get_rng(game * rows_per_game, Stream.NOISE).standard_normal(out=state.normals[game])
            self.get_rng(game * rows_per_game, Stream.PROPOSERS).random(out=state.uniforms[game])
            episodes["prefetched_rounds"][game] = state.normals.shape[1]
        has_round_ended = apply_actions(state, actions, is_active)
        for game in (has_round_ended & ~episodes["is_gaussian"]).nonzero()[0].tolist():
            self._sample_payoffs(game)
        terminated = finish_step(state, is_active, has_round_ended)
        rewards = np.where(active, state.players["reward"][:, :rows_per_game].ravel(), 0.0)
        return rewards, terminated.repeat(rows_per_game)

    def _select_opponent_actions(self, option: OpponentsOption) -> Floats:
        if self._opponents is None:
            self._opponents = Opponents(option, self, int(self.get_rng(0, Stream.OPPONENTS).integers(2**32)))
        episodes = self.state.episodes
        has_started = episodes["round_count"] | episodes["proposal_index"] | episodes["is_response_phase"]
        return self._opponents.select_actions(self.state.observations[:, 1:], has_started == 0)

    def _sample_payoffs(self, index: int) -> None:
        """Set the `coalition_value` of each block of a game that has scenarios or a sampler."""
        row, players = index * self.rows_per_game, self.state.players[index]
        game, rng = self.games[row], self.get_rng(row, Stream.NOISE)
        scenario = (
            game.scenarios[rng.integers(len(game.scenarios))] if isinstance(game, ScenarioGame) else None
        )
        for player, block in enumerate(players["block"].tolist()):
            if block & -block == 1 << player and self.state.allowed[block]:
                players["coalition_value"][player] = (
                    self._sampler.sample_payoff(game, rng, block, self.state.coalitions[index])
                    if scenario is None
                    else scenario[block]
                )

    def seed_row(self, row: int, seed: int) -> None:
        """The opponents play all rows as one batch, so the seed of row 0 determines their choices."""
        super().seed_row(row, seed)
        if row == 0:
            self._opponents = None

    def discard_prefetched_samples(self, row: int) -> None:
        self.state.episodes["prefetched_rounds"][row // self.rows_per_game] = 0

    def copy_observations(self, rows: int | slice) -> Observations:
        observations = self.state.observations[:, : self.rows_per_game]
        return observations.reshape(-1, observations.shape[-1])[rows].copy()

    def get_batch_info(self) -> Info:
        episodes, players = self.state.episodes, self.state.players
        info = {name: episodes[name] for name in ("regret", "cumulative_regret", "core_distance")}
        info |= {f"{name}s": players[name] for name in ("reward", "coalition_value", "cumulative_payoff")}
        if self.rows_per_game == 1:
            return {key: values.copy() for key, values in info.items()}
        return {key: values.repeat(self.rows_per_game, axis=0) for key, values in info.items()}

    def reset_rows(self, rows: list[int]) -> None:
        count, episodes = self.rows_per_game, self.state.episodes
        first_rows = rows[::count]
        if count > 1 and rows != [
            row - row % count + offset for row in first_rows for offset in range(count)
        ]:
            raise ValueError(f"reset_mask must select all {count} rows of a game or none, got rows {rows}")
        games = [self._sample_game(self.get_rng(row, Stream.GAMES)) for row in first_rows]
        for row, game in zip(first_rows, games, strict=True):
            self.games[row : row + count] = [game] * count
        indices = np.array(first_rows) // count
        uniforms = np.array([self.get_rng(row, Stream.PROPOSERS).random() for row in first_rows])
        episodes["proposer"][indices] = uniforms * self.n_players  # the cast rounds down
        episodes["is_gaussian"][indices] = [game.sampler is None for game in games]
        means, stds = np.array([game.means for game in games]), np.array([game.stds for game in games])
        reset_games(self.state, indices, means, stds)

    def allocate_state(self, row_count: int) -> None:
        n, game_count = self.n_players, row_count // self.rows_per_game
        round_count = min(self.horizon, max(1, _PREFETCHED_PROPOSALS // self.proposals))
        observer_count = self.rows_per_game if self._opponents_option is None else n
        self.state = State(
            episodes=np.zeros(game_count, EPISODE),
            players=np.zeros((game_count, n), PLAYER),
            coalitions=np.zeros((game_count, 1 << n), COALITION),
            values=np.zeros((game_count, 1 << n)),
            normals=np.zeros((game_count, round_count, n)),
            uniforms=np.zeros((game_count, round_count, self.proposals, 2)),
            observations=np.zeros((game_count, observer_count, *self.observation_space.shape), np.float32),
            allowed=self.structures.allowed.copy(),
            sizes=get_coalition_sizes(n).copy(),
        )
        for name in "horizon", "proposals", "complete_information":
            self.state.episodes[name] = getattr(self, name)

    def render_frame(self, row: int) -> Frame:
        index = row // self.rows_per_game
        episode, players = self.state.episodes[index], self.state.players[index]
        header = RenderState(
            names=self.games[row].names,
            groups=[
                (block, self.state.values[index, block]) for block in dict.fromkeys(players["block"].tolist())
            ],
            played=episode.round_count,
            horizon=self.horizon,
            regret=episode.last_regret,
            cumulative_regret=episode.cumulative_regret,
        )
        negotiation = rendering.Negotiation(
            header=header,
            shares=players["share"].tolist(),
            proposer=episode.proposer if episode.round_count < self.horizon else None,
            is_response_phase=episode.is_response_phase,
            proposal=int(episode.proposal),
            proposed_shares=players["proposed_share"].tolist(),
        )
        return (rendering.render_text if self.render_mode == "ansi" else rendering.render_image)(negotiation)


class BargainingVectorEnv(NativeVectorEnv[StochasticGame]):
    """`num_envs` copies of `BargainingEnv`, which describes the options.

    With `opponents="self"`, each of the `num_envs` games has one row per player: row `i` is player `i % n` of
    game `i // n`, and the seed of a game's first row determines the game.
    """

    @suggest_options
    def __init__(
        self,
        num_envs: int = 1,
        *,
        n_players: int | None = None,
        game: GameOption = "roles",
        rules: RulesLike = None,
        noise: float = 1.0,
        horizon: int = 100,
        proposals: int = 5,
        opponents: OpponentsOption = "myopic",
        complete_information: bool = False,
        quota: float | str | None = None,
        split: str = "test",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        env = BargainingEnv(
            n_players=n_players,
            game=game,
            rules=rules,
            noise=noise,
            horizon=horizon,
            proposals=proposals,
            opponents="myopic" if opponents == "self" else opponents,
            complete_information=complete_information,
            quota=quota,
            split=split,
            render_mode=render_mode,
        )
        if opponents == "self":
            env.rows_per_game = env.n_players
            max_game_count = env.max_copies // env.n_players
            num_envs = env.n_players * checks.validate_integer("num_envs", num_envs, 1, max_game_count)
        super().__init__(env, num_envs, autoreset_mode, max_episode_steps)
        self.structures = env.structures
