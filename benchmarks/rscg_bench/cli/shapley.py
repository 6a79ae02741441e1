"""`rscg shapley`: each player's Shapley value or Banzhaf index."""

import sys
from functools import partial
from itertools import batched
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
    validate_plot_path,
)
from rscg_bench.cli.options import AsJson
from rscg_bench.cli.reading import add_game_file_options
lazy from rscg_bench.cli.indices import IndexResult, SamplingOptions, compute_indices
lazy from rscg_bench.reports.power import save_power_chart
lazy from rscg_env.io.game_reader import GameRead
lazy from rscg_env.io.text import format_items
lazy from rscg_env.solvers.shapley import Index

_SAMPLING_PANEL = "Intervals (any of the first five asks for them)"
_TITLES = {"shapley": "Shapley value", "banzhaf": "Banzhaf index"}
_STATES_PER_TABLE = 6


def _make_sampling_option(*names: str, text: str, default: str | bool = False) -> object:
    return typer.Option(*names, help=text, show_default=default, rich_help_panel=_SAMPLING_PANEL)


@partial(add_game_file_options, blocs=True)
def shapley(
    read: "GameRead",  # noqa: UP037  (quoted, so that inspecting the signature does not import the reader)
    banzhaf: Annotated[bool, typer.Option("--banzhaf", help="The Banzhaf index instead.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Save a chart here: .png, .svg or .pdf.")] = None,
    as_json: AsJson = False,
    intervals: Annotated[
        bool, _make_sampling_option("--intervals", text="Sample, unless that costs more.")
    ] = False,
    queries: Annotated[
        int | None, _make_sampling_option(text="Samples per player.", default="10,000")
    ] = None,
    width: Annotated[float | None, _make_sampling_option(text="Sample until no interval is wider.")] = None,
    method: Annotated[
        str | None, _make_sampling_option(text="pooled, anytime, kl, sci, dci1, dci2.", default="auto")
    ] = None,
    confidence: Annotated[
        float | None, _make_sampling_option(text="Of each interval.", default="0.95")
    ] = None,
    seed: Annotated[int, _make_sampling_option(text="Fixes the samples.", default=True)] = 0,
) -> None:
    """Give each player's Shapley value: exactly where that is feasible, otherwise with intervals."""
    validate_plot_path(plot)
    game = read.game
    index: Index = "banzhaf" if banzhaf else "shapley"
    options = SamplingOptions(queries=queries, width=width, seed=seed)
    if method is not None:
        options["method"] = method
    if confidence is not None:
        options["confidence"] = confidence
    sample = intervals or any(value is not None for value in (queries, width, method, confidence))
    result = compute_indices(game, read.blocs, index, sample, options)
    title = f"{_TITLES[index]} of the cost" if game.costs else _TITLES[index]
    if as_json:
        print_json({**result, "costs": game.costs, "baseline": game.baseline, "read": read.notes})
    else:
        print_lines(*read.notes, describe_game(game), _describe_precision(result))
        if "sampled_because" in result:
            print_lines(f"The values are sampled: {result['sampled_because']}.")
        _print_indices(result, index, title)
        _print_states(result)
    if plot is not None:
        save_power_chart(
            plot, title, _describe_precision(result), result[index], result.get("lower"), result.get("upper")
        )
        print(f"The chart is in {plot}", file=sys.stderr)


def _describe_precision(result: IndexResult) -> str:
    if result["method"] == "exact":
        return "The values are exact."
    level = f"{100 * result['confidence']:.10g}%"
    return f"{level} intervals from {result['queries']:,} queries per player ({result['method']})."


def _print_indices(result: IndexResult, index: Index, title: str) -> None:
    amounts = {
        title: result[index],
        "Normalized": result.get("normalized"),
        "From": result.get("lower"),
        "To": result.get("upper"),
        "Owen value": result.get("owen"),
    }
    columns = {heading: format_column(column.values()) for heading, column in amounts.items() if column}
    print_columns({"Player": list(result[index]), **columns})
    if "blocs" in result:
        print_lines(f"\nBlocs:  {format_groups(result['blocs'])}")
    if "no_owen_because" in result:
        print_lines(f"There is no Owen value: {result['no_owen_because']}.")
    if result.get("unsettled"):
        print_lines("\nThe intervals do not settle the order within these ranks; more --queries may.")
        for run in result["unsettled"]:
            print_lines("  {} to {}: ".format(*run["ranks"]) + format_items(run["players"]))


def _print_states(result: IndexResult) -> None:
    if "state_weights" not in result:
        return
    weights, payments = result["state_weights"], result.get("state_payments")
    print_columns({"State": list(weights), "Weight": format_column(weights.values())})
    if payments is None:
        print_lines("\nThe payments in each state are shown only with exact values.")
        return
    print_lines("\nPayments at each visit to a state. Times the weights, they add up to the values above.")
    for states in batched(payments, _STATES_PER_TABLE, strict=False):
        columns = {f"in {state}": format_column(payments[state].values()) for state in states}
        print_columns({"Player": list(payments[states[0]]), **columns})
