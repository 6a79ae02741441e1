"""The single and the vector env of Teams-v0. See `docs/teams.md`."""

from typing import NamedTuple, cast

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.compiled import kernel
from rscg_env.envs.base import BatchedEnv, Frame, Info, StepResult, suggest_options
from rscg_env.envs.records import Records, make_record_dtype
from rscg_env.envs.teams.game_source import GameOption, make_game_source
from rscg_env.envs.teams.observation import TeamStatistics, get_observation_views, make_observation_space
from rscg_env.envs.teams.repair import repair_labels
from rscg_env.envs.vector import NativeVectorEnv
from rscg_env.games.pairs import PairGame, compute_welfare_gain
from rscg_env.games.rules import Rules, RulesLike
from rscg_env.limits import MAX_HORIZON, MAX_PAYOFF
from rscg_env.seeding import Stream
from rscg_env.solvers.teams.best import BestTeams, solve_game
lazy from rscg_env.envs.repeated.rendering import RenderState, render_text
lazy from rscg_env.envs.teams.rendering import render_image

DEFAULT_RULES = Rules(sizes=4)
EPISODE_DTYPE = make_record_dtype(played=int, regret=float, cumulative_regret=float, mended=bool)


class State(NamedTuple):
    """The mutable state besides the observation. Each array has a row per copy of the env."""

    episodes: Records  # EPISODE_DTYPE [rows]; `regret` and `mended` are of the last round
    teams: Ints  # [rows, n]: the labels last played
    payoffs: Floats  # [rows, n]: the last payoff of each player's team
    totals: Floats  # [rows, n, n]: the summed payoffs of each pair's teams; on the diagonal, of each player's


@kernel
def compute_team_payoffs(skills: Floats, synergies: Floats, labels: Ints, noises: Floats) -> Floats:
    """Return each player's team payoff [n]. A team's noise is its lowest member's entry of `noises`."""
    label_payoffs, payoffs = np.zeros(len(labels)), np.empty(len(labels))
    for player in range(len(labels)):
        is_lowest_member = True
        for other in range(player):
            if labels[other] == labels[player]:
                label_payoffs[labels[player]] += synergies[player, other]
                is_lowest_member = False
        label_payoffs[labels[player]] += skills[player] + is_lowest_member * noises[player]
    for player in range(len(labels)):
        payoffs[player] = label_payoffs[labels[player]]
    return payoffs


@kernel
def record_round(labels: Ints, payoffs: Floats, totals: Floats, statistics: TeamStatistics) -> None:
    """Add a round to one copy's `totals` [n, n], and to the views of its observation."""
    pair = 0
    for player in range(len(labels)):
        statistics.teams[player], statistics.payoffs[player] = labels[player], payoffs[player]
        statistics.counts[player] += 1
        totals[player, player] += payoffs[player]
        statistics.means[player] = totals[player, player] / statistics.counts[player]
        for other in range(player + 1, len(labels)):
            if labels[other] == labels[player]:
                statistics.pair_counts[pair] += 1
                totals[player, other] += payoffs[player]
                statistics.pair_means[pair] = totals[player, other] / statistics.pair_counts[pair]
            pair += 1


class TeamsEnv(BatchedEnv[PairGame]):
    """Up to 100 players are partitioned into teams each round, and only each team's payoff is observed.

    The action is a team label for each player. Infeasible labels are repaired, and `info["teams"]`
    holds those that were played. The observation holds counts and mean payoffs by player and by pair, the
    last round, and the time left (see `split_teams_observation`). The reward is minus the instant regret
    against `best_teams`. The episode terminates at the horizon.

    Args:
        n_players: 24 by default, or a fixed game's own number.
        game: "synergy" or "factions", drawn anew for each episode; a `PairGame` or its file; or a callable
            `(rng, n_players) -> PairGame`, or its `module:name`.
        rules: Which teams may form, as `Rules` or their plain dict. None allows any.
        noise: The standard deviation of a team's payoff. By default the game's own, which is 1 for the
            built-in games.
        horizon: The rounds in an episode.
        render_mode: "ansi" or "rgb_array".

    Attributes:
        rules: The rules, with players by index.
    """

    task = "teams"
    setting_names = ("n_players", "horizon")

    @suggest_options
    def __init__(
        self,
        *,
        n_players: int | None = None,
        game: GameOption = "synergy",
        rules: RulesLike = DEFAULT_RULES,
        noise: float | None = None,
        horizon: int = 100,
        render_mode: str | None = None,
    ) -> None:
        self.horizon = checks.validate_integer("horizon", horizon, 1, MAX_HORIZON)
        noise = None if noise is None else checks.validate_real("noise", noise, 0, MAX_PAYOFF)
        self._sample_game, self.search = make_game_source(game, n_players, rules, noise)
        self.n_players, self.rules = self.search.n_players, self.search.rules
        n, max_teams = self.n_players, self.search.max_teams
        super().__init__(
            make_observation_space(n), spaces.MultiDiscrete([max_teams] * n), render_mode, 4 * n * n + 64
        )

    @property
    def best(self) -> BestTeams | None:
        """The reference for this episode's regret. For evaluation: an agent must not read it."""
        return self.bests[0]

    def step(self, action: ArrayLike) -> StepResult:
        reward, terminated = self._play_round(0, self.validate_step(action))
        self.running = not terminated
        return self.observations[0].copy(), reward, terminated, False, self.get_info()

    def step_rows(self, actions: Ints, active: Bools) -> tuple[Floats, Bools]:
        rewards, terminated = np.zeros(len(active)), np.zeros(len(active), np.bool_)
        for row in np.flatnonzero(active).tolist():
            rewards[row], terminated[row] = self._play_round(row, actions[row])
        return rewards, terminated

    def _play_round(self, row: int, action: Ints) -> tuple[float, bool]:
        """Play one round in `row`. Returns the reward, and whether the episode has terminated."""
        state, game, best = self.state, self.games[row], self.bests[row]
        labels = repair_labels(self.search, action)
        noises = game.noise * self.get_rng(row, Stream.NOISE).standard_normal(self.n_players)
        payoffs = compute_team_payoffs(game.skills, game.synergies, labels, noises)
        # Regret can be negative against an unproven reference, by at most its gap.
        regret = max(compute_welfare_gain(game.synergies, best.labels, labels), best.welfare - best.bound)

        episode, statistics = state.episodes[row], get_observation_views(self.observations[row])
        played = int(episode["played"]) + 1
        state.episodes[row] = played, regret, episode["cumulative_regret"] + regret, labels is not action
        state.teams[row], state.payoffs[row] = labels, payoffs
        record_round(labels, payoffs, state.totals[row], statistics)
        statistics.time_left[0] = 1 - played / self.horizon
        return 0.0 - regret, played == self.horizon

    def get_batch_info(self) -> Info:
        last_round = {
            name: self.state.episodes[name].copy() for name in ("regret", "cumulative_regret", "mended")
        }
        return last_round | {"teams": self.state.teams.copy(), "payoffs": self.state.payoffs.copy()}

    def reset_rows(self, rows: list[int]) -> None:
        for row in rows:
            game = self._sample_game(self.get_rng(row, Stream.GAMES))
            solved_row = self.games.index(game) if game in self.games else None  # a fixed game is solved once
            self.bests[row] = solve_game(self.search, game) if solved_row is None else self.bests[solved_row]
            self.games[row] = game
        for array in (*self.state, self.observations):
            array[rows] = 0
        statistics = get_observation_views(self.observations)
        self.state.teams[rows] = statistics.teams[rows] = -1
        statistics.time_left[rows] = 1

    def allocate_state(self, row_count: int) -> None:
        n = self.n_players
        self.observations = np.zeros((row_count, *self.observation_space.shape), np.float32)
        self.state: State = State(
            episodes=np.zeros(row_count, EPISODE_DTYPE),
            teams=np.zeros((row_count, n), np.int64),
            payoffs=np.zeros((row_count, n)),
            totals=np.zeros((row_count, n, n)),
        )
        self.bests = cast(list[BestTeams], [None] * row_count)

    def render_frame(self, row: int) -> Frame:
        episode, labels, names = self.state.episodes[row], self.state.teams[row], self.games[row].names
        teams = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels[labels >= 0].tolist())]
        render_state = RenderState(
            names=names,
            groups=[
                (sum(1 << player for player in team.tolist()), self.state.payoffs[row, team[0]])
                for team in teams
            ],
            played=episode.played,
            horizon=self.horizon,
            regret=episode.regret,
            cumulative_regret=episode.cumulative_regret,
        )
        return (
            render_text(render_state)
            if self.render_mode == "ansi"
            else render_image(render_state, self.search)
        )


class TeamsVectorEnv(NativeVectorEnv[PairGame]):
    """`num_envs` copies of `TeamsEnv`, which documents the options."""

    @suggest_options
    def __init__(
        self,
        num_envs: int = 1,
        *,
        n_players: int | None = None,
        game: GameOption = "synergy",
        rules: RulesLike = DEFAULT_RULES,
        noise: float | None = None,
        horizon: int = 100,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        env = TeamsEnv(
            n_players=n_players, game=game, rules=rules, noise=noise, horizon=horizon, render_mode=render_mode
        )
        super().__init__(env, num_envs, autoreset_mode, max_episode_steps)
        self.rules, self.search, self._teams_env = env.rules, env.search, env

    @property
    def bests(self) -> list[BestTeams]:
        """The reference for each copy's regret. For evaluation: an agent must not read it."""
        return list(self._teams_env.bests)
