"""The docs' figures and tables, from finished built-in experiments.

    python -m benchmarks.paper_figures RESULTS [--figures docs/figures]

RESULTS holds a directory per experiment, named after it. The tables are printed as Markdown.
"""

import argparse
import math
import sys
from pathlib import Path

import pandas as pd

from rscg_bench.reports.drawing import (
    add_legend,
    apply_style,
    assign_styles,
    create_panels,
    encode_figure,
    plot_band,
    plot_estimates,
)
from rscg_bench.reports.figures import draw_curves, get_agent_styles
from rscg_bench.reports.sections import build_sections
from rscg_bench.reports.tables import format_estimate
from rscg_bench.results import Results, describe_pairing
from rscg_bench.tasks import TASKS

TITLES = {measure.name: measure.title for task in TASKS.values() for measure in task.measures}
PAPER_GAMES = ["normal", "uniform", "ndcs"]


def draw_paper_epsilon(results):
    """Figures 1 to 3."""
    summary = collect_table(results, "summary")
    panel_keys = [(game, measure) for measure in ("mae", "regret") for game in PAPER_GAMES]
    styles = assign_styles(f"{count} players" for count in summary["n_players"].unique())
    figure, panels = create_panels([game for game, _ in panel_keys], 3)
    for panel, (game, measure) in zip(panels, panel_keys, strict=True):
        for count, rows in summary[summary["game"] == game].groupby("n_players"):
            plot_band(panel, rows["epsilon"], rows, measure, styles[f"{count} players"])
        panel.set(xlabel="ε, the probability of exploring", ylabel=TITLES[measure])
    add_legend(figure, styles)
    paired, rows = collect_table(results, "paired"), {}
    for (count, game), sweep in summary.groupby(["n_players", "game"], sort=False):
        sweep = sweep.assign(text=format_estimates(sweep, "regret")).set_index("epsilon")
        best = sweep["regret"].idxmin()
        best_paired = paired.query("n_players == @count and game == @game and epsilon == @best")
        rows[f"{count}, {game}"] = {
            "regret, ε = 0": sweep["text"][0.0],
            "regret, ε = 1": sweep["text"][1.0],
            "best ε": f"{best:g}",
            "its regret minus greedy's": next(iter(format_estimates(best_paired, "difference")), "0"),
            "MAE, ε = 0": f"{sweep['mae'][0.0]:.3f}",
            "MAE, ε = 1": f"{sweep['mae'][1.0]:.3f}",
            "ε of minimum MAE": f"{sweep['mae'].idxmin():g}",
        }
    print_table("Regret and MAE along ε", pd.DataFrame(rows).T.rename_axis("players, game"))
    return figure


def draw_paper_strategies(results):
    """Figures 4 to 6."""
    (section,) = build_sections(results)
    summary, keys = collect_table(results, "summary"), ["n_players", "game"]
    for measure in ("regret", "mae"):
        print_table(TITLES[measure], pivot_cells(summary, keys, "agent", format_estimates(summary, measure)))
    paired = collect_table(results, "paired")
    print_table(
        "Regret minus greedy's", pivot_cells(paired, keys, "agent", format_estimates(paired, "difference"))
    )
    settings = [setting for setting in section.settings if setting.options["n_players"] == 7]
    return draw_curves(
        results, section, [(setting, measure) for measure in ("mae", "regret") for setting in settings], 3
    )


def draw_estimator_sensitivity(results):
    summary, paired = collect_table(results, "summary"), collect_table(results, "paired")
    styles = assign_styles(summary["agent"])
    parts = list(summary["part"].unique())
    figure, panels = create_panels(PAPER_GAMES, 3, 4.2)
    for panel, game in zip(panels, PAPER_GAMES, strict=True):
        for index, (agent, style) in enumerate(styles.items()):
            rows = summary[(summary["game"] == game) & (summary["agent"] == agent)]
            heights = [parts.index(part) + 0.17 * (index - 1.5) for part in rows["part"]]
            errors = rows["score_high"] - rows["score"]
            panel.errorbar(rows["score"], heights, xerr=errors, **style | {"linestyle": ""})
        panel.set_yticks(range(len(parts)), parts if panel is panels[0] else [""] * len(parts))
        panel.set(xlabel="Score (random 0, optimal 1)", ylim=(len(parts) - 0.5, -0.5))
    add_legend(figure, {agent: style | {"linestyle": ""} for agent, style in styles.items()})
    best = summary.loc[summary.groupby(["part", "game"], sort=False)["regret"].idxmin()]
    best = best.merge(paired[["setting", "agent", "difference_high"]], how="left", on=["setting", "agent"])
    cells = [f"{row.agent}{'*' * (row.difference_high < 0)} {row.score:.2f}" for row in best.itertuples()]
    caption = "The best strategy and its score (* where its paired interval puts it ahead of greedy)"
    print_table(caption, pivot_cells(best, ["part"], "game", cells))
    greedy = summary[summary["agent"] == "greedy"]
    print_table("Greedy's score", pivot_cells(greedy, ["part"], "game", format_estimates(greedy, "score")))
    return figure


def draw_paper_intervals(results):
    summary, paired = collect_table(results, "summary"), collect_table(results, "paired")
    rows, keys = paired[paired["part"] == "equal queries"], ["game", "n_states"]
    print_table("DCI1's width over SCI's", pivot_cells(rows, keys, "agent", format_estimates(rows, "ratio")))
    print_table(
        "Runs in which it is narrower", pivot_cells(rows, keys, "agent", format_percentages(rows["wins"]))
    )
    rows = summary[summary["part"] == "coverage"]
    print_table(
        "Coverage",
        pivot_cells(rows, ["confidence"], "agent", format_estimates(rows, "covered", show_bounds=True)),
    )
    print_table(TITLES["error"], pivot_cells(rows, ["confidence"], "agent", format_estimates(rows, "error")))
    rows = summary[summary["part"].str.startswith("theorem 4")]
    # The minimum half-width is Σσ·√(ln(2/δ)/2n), and Σσ is 1/(1 − β) under a discount.
    min_width = (2 * math.log(2 / 0.05) / rows["horizon"]) ** 0.5 / (1 - rows["discount"].fillna(0))
    rows = rows.assign(**{name: rows[name] / min_width for name in ("width", "width_low", "width_high")})
    print_table(
        "DCI1's width over the minimum",
        pivot_cells(rows, ["part"], "horizon", format_estimates(rows, "width")),
    )
    rows = paired[paired["part"].str.startswith("table")]
    names = [
        f"{row.n_players} voters, {row.n_states} {'equal ' * (row.equal_weights is True)}states, "
        f"{row.queries} queries"
        for row in rows.itertuples()
    ]
    rows = rows.assign(settings=names)
    print_table(
        "Runs in which DCI2 is narrower",
        pivot_cells(rows, ["settings"], "confidence", format_percentages(rows["wins"])),
    )
    styles = assign_styles(dict.fromkeys(names))
    figure, (panel,) = create_panels([""], 1, 3.0)
    figure.set_figwidth(7.5)
    for name, line in rows.groupby("settings"):
        plot_band(panel, line["confidence"], line, "ratio", styles[name])
    panel.axhline(1, color="#222222", linewidth=0.8)
    panel.set(xlabel="Confidence", ylabel="DCI2's mean width over DCI1's")
    add_legend(figure, styles)
    return figure


def draw_leaderboard(results):
    sections, summary = build_sections(results), collect_table(results, "summary")
    for section in sections:
        overall, rows = section.overall.set_index("agent"), summary[summary["part"] == section.name]
        table = pivot_cells(rows, ["agent"], "game", format_estimates(rows, "regret")).loc[overall.index]
        table["geometric mean"] = format_estimates(overall, "geometric_mean", show_bounds=True)
        table[f"over {section.reference}'s"] = format_estimates(overall, "geometric_ratio", show_bounds=True)
        print_table(f"Cumulative regret: {section.name}", table.rename(section.format_label))
        table = pivot_cells(rows, ["agent"], "game", format_estimates(rows, "instability")).loc[overall.index]
        print_table(f"{TITLES['instability']}: {section.name}", table.rename(section.format_label))
    first_section = sections[0]  # the only part with known-prior
    summary["agent"] = summary["agent"].map(first_section.format_label)
    games = list(summary["game"].unique())
    figure, panels = create_panels(games, 4, 2.5)
    for index, (panel, game) in enumerate(zip(panels, games, strict=True)):
        plot_estimates(
            panel, summary[summary["game"] == game], "score", get_agent_styles(results, first_section)
        )
        panel.tick_params(labelleft=index % 4 == 0)
        panel.set(
            xlabel="Score (random 0, optimal 1)",
            xlim=(min(-0.1, summary["score_low"].min()), 1),
            xticks=[0, 0.5, 1],
        )
    results.settings = [setting for setting in results.settings if setting.options["game"] in PAPER_GAMES]
    overall = build_sections(results)[0].overall.set_index("agent").rename(first_section.format_label)
    columns = {"geometric mean": "geometric_mean", f"over {first_section.reference}'s": "geometric_ratio"}
    cells = {title: format_estimates(overall, name, show_bounds=True) for title, name in columns.items()}
    print_table("Over the paper's three distributions", pd.DataFrame(cells, overall.index))
    return figure


def collect_table(results, table):
    """One table of every section, concatenated, with the options of each row's setting and agent."""
    rows = pd.concat([getattr(section, table) for section in build_sections(results)])
    options = pd.DataFrame([describe_pairing(*pairing) for pairing in results.iter_pairings()], dtype=object)
    return rows.merge(options, on=["setting", "agent"]).infer_objects()


def format_estimates(rows, name, show_bounds=False):
    return [
        format_estimate(*interval, show_bounds)
        for interval in rows[[name, f"{name}_low", f"{name}_high"]].to_numpy()
    ]


def format_percentages(fractions):
    return [f"{fraction:.1%}" for fraction in fractions]


def pivot_cells(rows, row_keys, column_key, cells):
    """`cells` as a table, with rows and columns in order of appearance."""
    table = {}
    for row, cell in zip(rows.to_dict("records"), cells, strict=True):
        table.setdefault(", ".join(_format_value(row[key]) for key in row_keys), {})[
            _format_value(row[column_key])
        ] = cell
    return pd.DataFrame(table).T.rename_axis(", ".join(row_keys))


def _format_value(value):
    return f"{value:g}" if isinstance(value, float) else str(value)


def print_table(caption, table):
    table = table.reset_index()
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    print(f"\n{caption}:\n", *(f"| {' | '.join(map(str, row))} |" for row in rows), sep="\n")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"))
    arguments = parser.parse_args()
    arguments.figures.mkdir(parents=True, exist_ok=True)
    for draw_figure in (
        draw_paper_epsilon,
        draw_paper_strategies,
        draw_estimator_sensitivity,
        draw_paper_intervals,
        draw_leaderboard,
    ):
        name = draw_figure.__name__.removeprefix("draw_").replace("_", "-")
        if not (arguments.results / name).exists():
            print(f"{name} is not in {arguments.results}", file=sys.stderr)
            continue
        results = Results(arguments.results / name)
        if results.unfinished_warning:
            sys.exit(f"{name} is unfinished")
        print(f"\n## {name} ({results.manifest.spec['runs']:,} runs)")
        with apply_style():
            (arguments.figures / f"{name}.png").write_bytes(
                encode_figure(draw_figure(results), "png", dpi=90)
            )


if __name__ == "__main__":
    main()
