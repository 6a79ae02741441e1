"""The output of `rscg advise`, as a dict for JSON and as text. `docs/advice.md` describes the keys."""

from collections.abc import Sequence
from itertools import compress
from typing import TypedDict

import numpy as np
from scipy import sparse

from rscg_agents.advice.matches import is_match_log
from rscg_agents.advice.recommend import Advice
from rscg_agents.advice.round_config import RoundConfig
from rscg_bench.cli.formatting import format_column, format_groups, print_columns, print_lines
from rscg_bench.reports.skills import EstimateRow
from rscg_env.arrays import Bools
from rscg_env.io.log import Log

_MAX_PAIRS = 10
_MAX_LINE_LENGTH = 100
_MAX_ABSENT_NAMES = 20


class TeamRow(TypedDict):
    members: list[str]
    tried: int
    expected: float
    deviation: float


class MatchRow(TypedDict):
    teams: list[list[str]]
    win_probabilities: list[float]


class Report(TypedDict):
    next: list[list[str]]
    best: list[list[str]]
    next_sitting_out: list[str]
    best_sitting_out: list[str]
    matches: list[MatchRow]
    best_payoff: float
    best_deviation: float
    chance_best: float | None
    shortfall: float | None
    draws: int
    groups: list[TeamRow]
    skills: list[EstimateRow]
    pairs: list[EstimateRow]
    noise: float
    unit: str
    players: tuple[str, ...]
    absent: list[str]
    sizes: tuple[int, int]
    untried_sizes: list[int]
    rows: int
    rated_matches: int
    costs: bool
    read: list[str]
    objective: str
    agent: str
    half_life: float | None


def build_report(
    log: Log, config: RoundConfig, advice: Advice, objective: str, agent: str, half_life: float | None
) -> Report:
    names, is_present = config.names, np.isin(np.arange(len(config.names)), config.present)
    sign = -1 if log.costs and not advice.in_log_odds else 1  # costs are shown as the log has them
    # A column for each of `names`: those of the newcomers are empty.
    membership = (log.membership @ sparse.eye_array(len(log.names), len(names), dtype=np.int32)).tocsc()

    def list_names(mask: Bools) -> list[str]:
        return list(compress(names, mask))

    def count_common_rows(players: Sequence[int], size: int | None = None) -> int:
        """The rows that contain all of `players`, and have `size` members if that is given."""
        has_all = membership[:, players].sum(axis=1) == len(players)
        return int(np.sum(has_all if size is None else has_all & (log.team_sizes == size)))

    groups = {}
    for grouping in (advice.next, advice.best):
        for team, mean, deviation in zip(grouping.teams, *grouping.values, strict=True):
            tried = count_common_rows(np.flatnonzero(team).tolist(), team.sum())
            groups[team.tobytes()] = TeamRow(
                members=list_names(team), tried=tried, expected=sign * float(mean), deviation=float(deviation)
            )

    def build_row(players: Sequence[int], tried: int, mean: float, deviation: float) -> EstimateRow:
        members = [names[player] for player in players]
        return {
            "members": members,
            "tried": int(tried),
            "estimate": sign * float(mean),
            "deviation": float(deviation),
        }

    row_counts, (skills, skill_deviations) = membership.sum(axis=0), advice.skills
    players, (synergies, synergy_deviations) = advice.synergy_players, advice.synergies
    pair_counts = (membership[:, players].T @ membership[:, players]).toarray()
    # Among three people, a pair's synergy cannot be distinguished from the third's skill.
    pairs = list(zip(*np.nonzero(np.triu(pair_counts, 1) * (synergies > 0) * (len(names) > 3)), strict=True))
    pairs = sorted(pairs, key=lambda pair: -synergies[pair])[:_MAX_PAIRS]

    notes, is_rated = list(log.notes), is_match_log(log)
    if is_rated and (unused_count := np.sum(log.matches < 0)):
        notes.append(f"Rows without an opponent, which ratings do not use: {unused_count:,}.")
    next_teams = [list_names(team) for team in advice.next.teams]
    return Report(
        next=next_teams,
        best=[list_names(team) for team in advice.best.teams],
        next_sitting_out=list_names(is_present & ~advice.next.teams.any(axis=0)),
        best_sitting_out=list_names(is_present & ~advice.best.teams.any(axis=0)),
        matches=[
            MatchRow(
                teams=[next_teams[first], next_teams[second]],
                win_probabilities=[probability, 1 - probability],
            )
            for first, second, probability in advice.matches
        ],
        best_payoff=sign * float(advice.best.total.mean),
        best_deviation=float(advice.best.total.deviation),
        chance_best=advice.chance_best,
        shortfall=advice.shortfall,
        draws=advice.sample_count,
        groups=list(groups.values()),
        skills=[
            build_row([player], row_counts[player], skills[player], skill_deviations[player])
            for player in np.argsort(-skills, kind="stable")
        ],
        pairs=[
            build_row(
                players[list(pair)].tolist(), pair_counts[pair], synergies[pair], synergy_deviations[pair]
            )
            for pair in pairs
        ],
        noise=advice.noise,
        unit="log-odds" if advice.in_log_odds else "score",
        players=names,
        absent=list_names(~is_present),
        sizes=config.get_size_range(),
        untried_sizes=sorted({len(row["members"]) for row in groups.values()} - set(log.team_sizes.tolist())),
        rows=len(log.scores),
        rated_matches=int(log.matches.max()) + 1 if is_rated else 0,
        costs=log.costs,
        read=notes,
        objective=objective,
        agent=agent,
        half_life=half_life,
    )


def print_report(report: Report) -> None:
    (min_size, max_size), absent = report["sizes"], report["absent"]
    sizes = min_size if min_size == max_size else f"{min_size} to {max_size}"
    count = (
        f"Matches: {report['rated_matches']:,}" if report["rated_matches"] else f"Rows: {report['rows']:,}"
    )
    absent_names = ", ".join(absent) if len(absent) <= _MAX_ABSENT_NAMES else f"{len(absent):,} people"
    print_lines(
        *report["read"],
        f"{count}. People: {len(report['players']):,}. Teams of {sizes}."
        + f" Absent: {absent_names}." * bool(absent),
        "Lower scores are better."
        if report["costs"]
        else "Higher scores are better; --costs says otherwise.",
        "",
    )
    if report["chance_best"] is None or report["shortfall"] is None:
        _print_teams("Most even:", report["next"], report["next_sitting_out"])
    else:
        _print_best_total(report, report["chance_best"], report["shortfall"])
    if report["matches"]:
        print_lines("", "Matches, with each side's probability of winning unless they draw:")
    for match in report["matches"]:
        sides = zip(match["teams"], match["win_probabilities"], strict=True)
        print_lines(
            "  " + "  vs  ".join(f"{'+'.join(team)} ({_format_probability(value)})" for team, value in sides)
        )
    if untried := report["untried_sizes"]:
        print_lines(f"The log has no team of {' or '.join(map(str, untried))}, so their scores are guesses.")

    _print_estimates("Team", "Expected", report["groups"], [row["expected"] for row in report["groups"]])
    _print_estimates("Person", "Skill", report["skills"], [row["estimate"] for row in report["skills"]])
    if pairs := report["pairs"]:
        _print_estimates("Strongest pairs", "Synergy", pairs, [row["estimate"] for row in pairs])
    print_lines(
        "",
        "Skill is what a person adds to a team, over an average person. Synergy is what two add beyond that.",
    )
    if report["unit"] == "log-odds":
        print_lines("Values are log-odds against average opponents: a lead of 1 wins about 7 matches in 10.")
    elif report["rated_matches"]:
        print_lines("Scores are against average opponents, whose own score a skill lowers by as much.")
    print_lines("The truth is within one deviation (±) about two times in three.")


def _print_best_total(report: Report, chance_best: float, shortfall: float) -> None:
    _print_teams(f"Try next ({report['agent']}):", report["next"], report["next_sitting_out"])
    if report["best"] == report["next"]:
        print_lines("  This is also the best guess.")
    else:
        _print_teams("Best guess:", report["best"], report["best_sitting_out"])
    numbers = [report["best_payoff"], report["best_deviation"], shortfall]
    payoff, deviation, gap = _format_estimates(numbers, report["best_deviation"])
    share = _format_probability(chance_best)
    if report["unit"] == "score":
        print_lines(f"  It should score {payoff} ± {deviation} a round in all.")
    print_lines(
        f"  It is the best allowed in {share} of {report['draws']:,} games that fit the log,",
        f"  and falls short of their best by {gap} a round on average.",
    )


def _print_teams(title: str, teams: list[list[str]], sitting_out: list[str]) -> None:
    if len(line := f"{title}  {format_groups(teams)}") <= _MAX_LINE_LENGTH:
        print_lines(line)
    else:
        print_lines(title, *(f"    {'+'.join(team)}" for team in teams))
    if sitting_out:
        print_lines(f"  Sitting out: {', '.join(sitting_out)}.")


def _print_estimates(
    name_heading: str, value_heading: str, rows: Sequence[TeamRow | EstimateRow], values: list[float]
) -> None:
    deviations = [row["deviation"] for row in rows]
    cells = _format_estimates(values + deviations, min(deviations))
    print_columns(
        {
            name_heading: ["+".join(row["members"]) for row in rows],
            "Tried": [f"{row['tried']:,}" for row in rows],
            value_heading: cells[: len(rows)],
            "Deviation": cells[len(rows) :],
        }
    )


def _format_estimates(numbers: list[float], deviation: float) -> list[str]:
    """With enough decimals to give `deviation` two significant digits, so that it is never shown as 0."""
    largest, finest = (int(f"{number:e}".partition("e")[2]) for number in (max(map(abs, numbers)), deviation))
    return format_column(numbers, min(max(largest - finest, 0) + 2, 12))


def _format_probability(probability: float) -> str:
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else f"{probability:.0%}"
