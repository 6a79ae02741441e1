"""`rscg advise`: which teams to form next, from a log of results."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from rscg_bench.cli.formatting import print_json, validate_plot_path
from rscg_bench.cli.options import Apart, AsJson, Together
from rscg_bench.cli.reading import add_log_file_options
lazy from rscg_agents.advice import recommend
lazy from rscg_agents.advice.round_config import configure_round, infer_default_rules
lazy from rscg_bench.cli.advice_report import build_report, print_report
lazy from rscg_bench.cli.rules import parse_rules, split_players
lazy from rscg_bench.reports.skills import save_skill_chart
lazy from rscg_env.io.log import Log
lazy from rscg_env.limits import MAX_TEAM_PLAYERS


def _make_option(help_text: str, metavar: str) -> object:
    return typer.Option(help=help_text, metavar=metavar, rich_help_panel="Who plays")


@add_log_file_options
def advise(
    log: "Log",  # noqa: UP037  (quoted, so that inspecting the signature does not import the reader)
    objective: Annotated[
        str,
        typer.Option(metavar="NAME", help="total: the highest total score. balance: the most even matches."),
    ] = "total",
    rounds_left: Annotated[
        int, typer.Option(help="Rounds still to play, the next one included. With more, the advice explores.")
    ] = 1,
    sizes: Annotated[
        str | None, _make_option("4, 3-5 or any. By default, the log's usual size.", "SIZES")
    ] = None,
    teams: Annotated[int | None, _make_option("Form only this many teams; the others sit out.", "N")] = None,
    absent: Annotated[list[str] | None, _make_option("People who do not play. Repeatable.", "A,B")] = None,
    min_games: Annotated[int, _make_option("People with fewer rows do not play, but are rated.", "N")] = 0,
    new: Annotated[list[str] | None, _make_option("People who have no rows yet. Repeatable.", "A,B")] = None,
    apart: Apart = None,
    together: Together = None,
    half_life: Annotated[
        float | None, typer.Option(metavar="DAYS", help="A row that is this much older counts half.")
    ] = None,
    agent: Annotated[str, typer.Option(help="A strategy's name, a checkpoint or module:factory.")] = "bayes",
    seed: Annotated[int, typer.Option(help="Fixes the random samples.")] = 0,
    plot: Annotated[Path | None, typer.Option(help="Draw skills and pairs here: .png, .svg or .pdf.")] = None,
    as_json: AsJson = False,
) -> None:
    """From a log of scores or matches: the teams to try next, the best ones, and each person's skill."""
    validate_plot_path(plot)
    config = configure_round(
        log,
        parse_rules(sizes, apart, together, infer_default_rules(log)),
        absent=_parse_names(absent, log.names),
        newcomers=_parse_names(new, log.names),
        min_games=min_games,
        n_teams=teams,
        as_matches=objective == "balance",
    )
    advice = recommend.advise(
        log, config, rounds_left, objective=objective, agent=agent, half_life=half_life, seed=seed
    )
    report = build_report(log, config, advice, objective, agent, half_life)
    if as_json:
        print_json(dict(report))
    else:
        print_report(report)
    if plot is not None:
        omitted = set(report["absent"] if len(config.names) > MAX_TEAM_PLAYERS else ())
        skills = [row for row in report["skills"] if row["members"][0] not in omitted]
        save_skill_chart(plot, skills, report["pairs"], report["unit"])
        print(f"The chart is in {plot}", file=sys.stderr)


def _parse_names(texts: list[str] | None, known_names: Sequence[str]) -> list[str]:
    """The names in options such as "Ana,Bo" or "Ana+Bo". A known name may contain either separator."""
    return [name for text in texts or [] for name in ([text] if text in known_names else split_players(text))]
