"""`rscg solve`: the optimal and most stable structures of a known game, with payoffs."""

from pathlib import Path
from typing import Annotated

import typer

from rscg_bench.cli.formatting import (
    describe_game,
    format_column,
    format_groups,
    print_columns,
    print_json,
    print_lines,
)
from rscg_bench.cli.options import Apart, AsJson, Sizes, Together
from rscg_bench.cli.reading import add_game_file_options
lazy from rscg_bench.cli.rules import parse_rules
lazy from rscg_bench.cli.solution import ProposalCheck, Solution, solve_game
lazy from rscg_env.io.game_reader import GameRead

_Check = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Check a split: a table of players and amounts.")
]
_Tolerance = Annotated[
    float, typer.Option(help="How far each amount of --check may be off: 0.005 for cents.")
]


@add_game_file_options
def solve(
    read: "GameRead",  # noqa: UP037  (quoted, so that inspecting the signature does not import the reader)
    sizes: Sizes = None,
    apart: Apart = None,
    together: Together = None,
    check: _Check = None,
    tolerance: _Tolerance = 0.0,
    as_json: AsJson = False,
) -> None:
    """Find a game's best grouping, its most stable one with payoffs, and the Shapley value."""
    if tolerance and check is None:
        raise ValueError("--tolerance applies only to --check")
    proposal = None if check is None else read.read_amounts(check)
    solution = solve_game(read.game, parse_rules(sizes, apart, together), proposal, tolerance)
    if as_json:
        print_json({**solution, "read": read.notes})
        return
    print_lines(*read.notes, describe_game(read.game))
    _print_structures(solution)
    _print_payoffs(solution)
    if solution["check"]:
        _print_check(solution["check"], solution["costs"])
    for note in solution["notes"]:
        print_lines("", note)


def _print_structures(solution: Solution) -> None:
    costs = solution["costs"]
    best, gain = ("Cheapest", "save") if costs else ("Best", "gain")
    for title, summary in ((best, solution["optimal"]), ("Most stable", solution["stable"])):
        if summary:
            ties = f", one of {summary['count']:,} as stable" if summary.get("count", 1) > 1 else ""
            total = (
                f"costs {_format_amount(summary['cost'])}"
                if costs
                else f"earns {_format_amount(summary['welfare'])}"
            )
            epsilon = _format_amount(summary["epsilon"])
            leaving = f"some group would {gain} {epsilon}" if summary["epsilon"] else f"no group would {gain}"
            print_lines("", f"{title} grouping{ties}:  {format_groups(summary['structure'])}")
            print_lines(f"  It {total}. ε = {epsilon}: {leaving} by leaving.")
    if solution["core_empty"]:
        print_lines(
            "",
            f"The core is empty: if all are in one group, some would {gain} by leaving, however they share.",
        )
    elif solution["core_empty"] is not None:
        print_lines(
            "",
            f"The core is not empty: all can be in one group so that none would {gain} by leaving.",
        )


def _print_payoffs(solution: Solution) -> None:
    payoff, summary = "payment" if solution["costs"] else "payoff", solution["stable"] or solution["optimal"]
    shares = {
        f"Stable {payoff}" if solution["stable"] else payoff.title(): summary and summary["payoffs"],
        "Shapley value": solution["shapley"],
        "Proposed": solution["check"] and solution["check"]["payoffs"],
    }
    if columns := {
        heading: _format_amounts(list(amounts.values())) for heading, amounts in shares.items() if amounts
    }:
        print_columns({"Player": list(solution["players"]), **columns})


def _print_check(check: ProposalCheck, costs: bool) -> None:
    print_lines("", f"The proposed split {'is' if check['in_core'] else 'is not'} in the core.")
    if len(check["structure"]) > 1:
        print_lines(f"  It is checked as a split within  {format_groups(check['structure'])}")
    if not check["efficient"]:
        total, due = _format_amount(check["total"]), _format_amount(check["due"])
        if total == due and len(check["structure"]) > 1:
            print_lines("  Not every group's amounts add up to its own.")
        else:
            print_lines(
                f"  It adds up to {total}, but there is {due} to share. For rounded amounts, see --tolerance."
            )
    group, excess = format_groups([check["coalition"]]), _format_amount(check["excess"])
    if check["excess"] > 0 and not check["in_core"]:
        verb, gain = ("overcharges", "save") if costs else ("underpays", "gain")
        print_lines(f"  It {verb} {group} most, who would {gain} {excess} by leaving.")


def _count_digits(number: float, min_digits: int) -> int:
    """Significant digits that show cents, as far as a float has them."""
    return min(max(min_digits, len(f"{abs(number):.0f}") + 2), 14)


def _format_amount(number: float) -> str:
    return f"{number:z,.{_count_digits(number, 8)}g}"


def _format_amounts(numbers: list[float]) -> list[str]:
    return format_column(numbers, _count_digits(max(map(abs, numbers)), 5))
