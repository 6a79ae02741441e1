"""The learning curve: one panel per stage of training, with the baselines."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rscg_bench.statistics import mean_interval
from rscg_bench.tasks.base import Measure
from rscg_bench.training.record import CurvePoint, Evaluation, Record
from rscg_env.envs.canvas import PALETTE, TEXT_COLOR

CURVE_NAME = "learning-curve.png"
_DASHES = ((5, 2), (1, 1.5), (7, 2, 1, 2), (3, 3), (9, 3), (3, 1.5, 1, 1.5, 1, 1.5))


def draw_learning_curve(records: Sequence[Record], measure: Measure, path: Path) -> None:
    """Draw one run, or the mean of runs that differ only in their seed."""
    record = records[0]
    baselines = sorted(
        record["baselines"].items(), key=lambda item: -measure.loss_sign * item[1]["measure"][0]
    )
    optimum, score_unit = _fit_score_scale([*record["curve"], *record["baselines"].values()])
    shows_lead = len(records) == 1 and score_unit != 0 and bool(baselines)
    if len(records) > 1:
        curve, labels = average_curves(records), (f"mean of {len(records)} seeds", "95% interval over seeds")
    else:
        band_label = (
            f"95% interval of its\nlead over {baselines[-1][0]}" if shows_lead else "its 95% interval"
        )
        curve, labels = record["curve"], ("trained policy", band_label)
    stages = _split_stages(curve, record["algorithm"].upper())
    figure = Figure(figsize=(8.5, 4), layout="constrained")
    panels = figure.subplots(1, len(stages), sharey=True, squeeze=False)[0]
    for axes, ((title, step_unit), points) in zip(panels, stages.items(), strict=True):
        for index, (name, baseline) in enumerate(baselines):
            style = {"color": PALETTE[index % len(PALETTE)], "dashes": _DASHES[index % len(_DASHES)]}
            axes.axhline(baseline["measure"][0], linewidth=1.3, label=name, **style)
        steps, means = np.array([(point["steps"], point["measure"][0]) for point in points]).T
        margins = np.array([_compute_margin(point, abs(score_unit) * shows_lead) for point in points])
        axes.plot(steps, means, color=TEXT_COLOR, marker="o", markersize=3, label=labels[0], clip_on=False)
        axes.fill_between(
            steps,
            means - margins,
            means + margins,
            color=TEXT_COLOR,
            alpha=0.15,
            linewidth=0,
            label=labels[1],
        )
        axes.set(xlabel=step_unit, xlim=(0, max(steps[-1], 1)))
        axes.set_title(title, fontsize=10)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"{measure.title} on {record['eval_runs']} held-out games")
    if score_unit:
        low, high = panels[0].get_ylim()
        panels[0].set_ylim(min(optimum, low), max(optimum, high))
        conversions = (
            lambda value: 1 - (value - optimum) / score_unit,
            lambda score: optimum + (1 - score) * score_unit,
        )
        panels[-1].secondary_yaxis("right", functions=conversions).set_ylabel(
            "Score: 0 is random, 1 is optimal"
        )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=130)


def average_curves(records: Sequence[Record]) -> list[CurvePoint]:
    """The mean and its interval over seeds, at each step where all of `records` were evaluated."""
    curves = [{(point["stage"], point["steps"]): point for point in record["curve"]} for record in records]
    averages = []
    for stage, steps in curves[0]:
        points = [curve[stage, steps] for curve in curves if (stage, steps) in curve]
        if len(points) == len(curves):
            measure = list(mean_interval([point["measure"][0] for point in points]))
            averages.append(CurvePoint(stage=stage, steps=steps, measure=measure))
            if "score" in points[0]:
                averages[-1]["score"] = list(mean_interval([point["score"][0] for point in points]))
    return averages


def _split_stages(curve: Sequence[CurvePoint], algorithm: str) -> dict[tuple[str, str], list[CurvePoint]]:
    """The points by each panel's title and step unit. The second stage starts where the first one ended."""
    belief, policy = ([point for point in curve if point["stage"] == stage] for stage in ("belief", "policy"))
    if not belief:
        return {(algorithm, "env steps"): policy}
    if not policy:
        return {("The belief, by supervised learning", "gradient steps"): belief}
    return {
        ("1. The belief, by supervised learning", "gradient steps"): belief,
        (f"2. The bonus, by {algorithm}", "env steps"): [{**belief[-1], "steps": 0}, *policy],
    }


def _fit_score_scale(evaluations: Sequence[Evaluation]) -> tuple[float, float]:
    """The measure at a score of 1, and the change from there to a score of 0; both 0 if undetermined.

    On the same games, the score is a linear function of the measure.
    """
    pairs = np.array([[item["score"][0], item["measure"][0]] for item in evaluations if "score" in item])
    if not len(pairs) or not np.ptp(pairs[:, 0]) > 1e-9:
        return 0.0, 0.0
    score_unit, optimum = np.polyfit(1 - pairs[:, 0], pairs[:, 1], 1)
    return float(optimum), float(score_unit)


def _compute_margin(point: CurvePoint, score_unit: float) -> float:
    """The band's half-width: that of the lead if `score_unit` converts it, and otherwise of the measure."""
    interval, unit = (point["lead"], score_unit) if score_unit and "lead" in point else (point["measure"], 1)
    return (interval[2] - interval[0]) * unit
