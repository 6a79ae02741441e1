"""Who plays in the next round, in how many teams, and under which rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rscg_agents.advice.matches import is_match_log
from rscg_env import checks
from rscg_env.arrays import Bools, Ints
from rscg_env.games.coalitions import validate_names
from rscg_env.games.rules import Groups, Rules
from rscg_env.io.log import Log
from rscg_env.limits import MAX_TEAM_PLAYERS
from rscg_env.solvers.teams.search import TeamSearch

_MIN_SIZE_FREQUENCY = (
    0.5  # a usual team size has more than this fraction of the rows of the most frequent one
)
_MIN_UNEVEN_SHARE = 0.2  # sides may differ in size by default if they do in this share of the matches


class RoundConfig(NamedTuple):
    """Teams are labels [present], as in `TeamSearch`: equal labels are one team, and -1 sits out."""

    names: tuple[str, ...]  # the roster: everyone in the log, then the newcomers
    present: Ints  # indices into `names`
    search: TeamSearch  # over those present; it holds the rules and the number of teams

    def decode_teams(self, labels: Ints) -> Bools:
        """The members [teams, roster] of each team, in the order of their labels."""
        members = np.zeros((labels.max() + 1, len(self.names)), np.bool_)
        members[labels[labels >= 0], self.present[labels >= 0]] = True
        return members

    def get_size_range(self) -> tuple[int, int]:
        return self.search.rules.get_size_range(len(self.present))


def configure_round(
    log: Log,
    rules: Rules | None = None,
    *,
    absent: Sequence[str] = (),
    newcomers: Sequence[str] = (),
    min_games: int = 0,
    n_teams: int | None = None,
    as_matches: bool = False,
) -> RoundConfig:
    """The round to plan. Raises ValueError, with the reason, if no teams can be formed.

    Args:
        rules: on the whole roster; they do not apply to absent players. By default, `infer_default_rules`.
        min_games: players of the log who have fewer rows are absent.
        n_teams: how many teams play. By default, as many as those present can fill.
        as_matches: form an even number of teams of nearly equal size, as is done for every log of matches.
    """
    for name in newcomers:
        if name in log.names:
            raise ValueError(f"{name!r} is in the log already, so cannot be a newcomer")
    names = validate_names([*log.names, *newcomers], len(log.names) + len(newcomers))
    present = _select_present(log, names, absent, min_games)

    rules = infer_default_rules(log) if rules is None else rules
    if rules.graph is not None:
        raise ValueError("advice supports the rules sizes, apart and together, but not graph")
    resolved = Rules(apart=rules.apart, together=rules.together).resolve(len(names), names)
    count, (min_size, max_size) = len(present), rules.get_size_range(len(present))
    if min_size > count:
        raise ValueError(f"{count} present cannot fill a team of {min_size}: allow other sizes with --sizes")
    if as_matches or is_match_log(log):
        n_teams, min_size, max_size = _plan_matches(log, count, rules, n_teams)
    elif n_teams is None and count // min_size * max_size < count:
        n_teams, min_size = count // min_size, max_size
    apart, together = (
        _restrict_groups(groups, present) for groups in (resolved.apart, resolved.list_units(len(names)))
    )
    round_rules = Rules((min_size, max_size), apart, together)
    search = TeamSearch(count, round_rules, [names[player] for player in present], n_teams)
    return RoundConfig(names, np.array(present), search)


def infer_default_rules(log: Log) -> Rules:
    """Teams of the log's usual size, or of the range of its usual sizes."""
    row_counts = np.bincount(log.team_sizes)
    usual_sizes = np.flatnonzero(row_counts > _MIN_SIZE_FREQUENCY * row_counts.max())
    return Rules((int(usual_sizes[0]), int(usual_sizes[-1])))


def _select_present(log: Log, names: tuple[str, ...], absent: Sequence[str], min_games: int) -> list[int]:
    min_games = checks.validate_integer("min_games (--min-games)", min_games, 0)
    absent_names = {checks.validate_choice("player", name, names) for name in absent}
    game_counts = np.r_[log.membership.sum(axis=0), np.full(len(names) - len(log.names), np.inf)]
    available = np.array([name not in absent_names for name in names])
    present = np.flatnonzero(available & (game_counts >= min_games))
    if not available.any():
        raise ValueError("everyone is absent")
    if not len(present):
        raise ValueError(
            f"no player has --min-games {min_games} rows: the maximum is {game_counts[available].max():.0f}"
        )
    if len(present) > MAX_TEAM_PLAYERS:
        descending = np.sort(game_counts[present])[::-1]
        required = descending[MAX_TEAM_PLAYERS] + 1
        selected_count = np.sum(descending >= required) if np.isfinite(required) else 0
        example = f" (--min-games {required:.0f} leaves {selected_count})" if selected_count else ""
        raise ValueError(
            f"advice takes at most {MAX_TEAM_PLAYERS} people present, got {len(present):,}: select them with "
            f"--min-games{example} or --absent. fit_ratings rates everyone"
        )
    return [int(player) for player in present]


def _plan_matches(log: Log, count: int, rules: Rules, n_teams: int | None) -> tuple[int | None, int, int]:
    """The number of teams for `TeamSearch`, and their size range, with which most of `count` players play.

    Ties prefer sides of equal size, and then the size that is closest to the log's mean.
    """
    (min_size, max_size), sizes, has_opponent = (
        rules.get_size_range(count),
        log.team_sizes,
        log.opponents >= 0,
    )
    uneven_count = np.sum(has_opponent & (sizes != sizes[log.opponents]))
    allows_uneven = (
        uneven_count >= _MIN_UNEVEN_SHARE * has_opponent.sum()
        or rules.sizes != infer_default_rules(log).sizes
    )
    if n_teams is None:
        team_counts = range(2, count // min_size + 1, 2)
    elif checks.validate_integer("the number of teams", n_teams, 1) * min_size <= count:
        team_counts = range(n_teams, n_teams + 1)
    else:
        return n_teams, min_size, max_size  # `TeamSearch` reports that these are infeasible
    if not team_counts:
        raise ValueError(f"{count} present cannot fill two teams of {min_size}: give --sizes, or --teams 1")
    playing_counts = {
        teams: min(count if allows_uneven else count - count % teams, teams * max_size)
        for teams in team_counts
    }
    n_teams, playing = min(
        playing_counts.items(),
        key=lambda plan: (-plan[1], plan[1] % plan[0] > 0, abs(plan[1] / plan[0] - sizes.mean())),
    )
    min_size, max_size = playing // n_teams, -(-playing // n_teams)
    # Without a number of teams the search lets nobody sit out, so it is omitted where the sizes imply it.
    is_implied = playing == count and count // min_size == -(-count // max_size)
    return None if is_implied else n_teams, min_size, max_size


def _restrict_groups(groups: Groups, present: list[int]) -> Groups:
    """The `groups` that have two or more members in `present`, as indices into `present`."""
    restricted = [[present.index(player) for player in group if player in present] for group in groups]
    return [group for group in restricted if len(group) > 1]
