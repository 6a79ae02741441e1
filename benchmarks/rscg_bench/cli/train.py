"""`rscg train`."""

import ast
import re
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from rich import box
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress
lazy from rich.table import Column, Table

from rscg_bench.cli.options import add_env_options
lazy from rscg_agents.sb3.checkpoint import CHECKPOINT_NAME
lazy from rscg_bench.experiments.training_seeds import find_training_seeds
lazy from rscg_bench.tasks import find_env_task
lazy from rscg_bench.training.curve import CURVE_NAME, average_curves
lazy from rscg_bench.training.record import Evaluation, Record
lazy from rscg_bench.training.run import train as train_policy
lazy from rscg_bench.training.seeds import train_seeds
lazy from rscg_env.paths import expand_user_path


def _make_option(text: str, default: str | bool = False, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, show_default=default, metavar=metavar)


_SETTING_HELP = "A setting of the algorithm, such as learning_rate=0.03. Repeatable."
_WRAPPERS_HELP = "Our wrappers or module:Class, innermost first, separated by commas."


@add_env_options
def train(
    env: str | None,
    options: dict[str, Any],
    out: Annotated[Path, typer.Option(help="The directory for the policy and its curve.")] = Path(
        "results/train"
    ),
    policy: Annotated[
        str | None, _make_option("structured, or mlp for a stock network.", "structured")
    ] = None,
    algorithm: Annotated[str | None, _make_option("ppo or a2c.", "ppo")] = None,
    settings: Annotated[
        list[str] | None, _make_option(_SETTING_HELP, False, "--set", metavar="NAME=VALUE")
    ] = None,
    wrappers: Annotated[str | None, _make_option(_WRAPPERS_HELP)] = None,
    belief_steps: Annotated[int | None, _make_option("Gradient steps for the belief.", "by policy")] = None,
    steps: Annotated[
        int | None, _make_option("Env steps, rounded up to whole rollouts.", "by policy")
    ] = None,
    start_from: Annotated[str | None, _make_option("A checkpoint, or ppo for the shipped one.")] = None,
    eval_runs: Annotated[int | None, _make_option("The number of held-out games.", "100")] = None,
    seed: Annotated[int | None, _make_option("Fixes the training games and the weights.", "0")] = None,
    seeds: Annotated[str | None, _make_option("Train each of 0-4 or 1,3,7 into OUT/seed-K.")] = None,
    workers: Annotated[int | None, _make_option("Processes for --seeds.", "one per core")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    tensorboard: Annotated[bool, typer.Option("--tensorboard", help="Also log to OUT/tensorboard.")] = False,
    device: Annotated[str, typer.Option(help="Where torch runs, such as cpu or cuda.")] = "cpu",
    threads: Annotated[int, typer.Option(help="The maximum number of threads for torch.")] = 1,
) -> None:
    """Train a policy, and evaluate it against the baselines."""
    arguments: dict[str, Any] = {
        "env": env,
        "options": options,
        "wrappers": None if wrappers is None else [name.strip() for name in wrappers.split(",")],
        "policy": policy,
        "algorithm": algorithm,
        "settings": dict(map(_parse_setting, settings or [])),
        "belief_steps": belief_steps,
        "steps": steps,
        "start_from": start_from,
        "eval_runs": eval_runs,
        "resume": resume,
        "tensorboard": tensorboard,
        "device": device,
        "threads": threads,
    }
    has_seeds = seeds is not None or (resume and bool(find_training_seeds(expand_user_path(out))))
    if has_seeds and seed is not None:
        raise ValueError(f"--seed and --seeds are mutually exclusive: pass --seeds {seed}")
    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("starting", total=None)

        def show_seed_progress(finished_count: int, seed_count: int) -> None:
            description = f"training {seed_count} seeds"
            progress.update(bar, description=description, completed=finished_count, total=seed_count)

        def show_run_progress(activity: str, record: Record) -> None:
            completed, total = record["belief_done"], record["belief_steps"]
            if completed >= total:
                completed, total = record["done"], record["steps"]
            latest = f", now at {record['curve'][-1]['measure'][0]:.4g}" if record["curve"] else ""
            progress.update(bar, description=escape(activity + latest), completed=completed, total=total)

        try:
            if has_seeds:
                seed_list = () if seeds is None else chain(*_parse_seeds(seeds))
                records = train_seeds(
                    out, seed_list, workers=workers, on_progress=show_seed_progress, **arguments
                )
            else:
                records = [train_policy(out, seed=seed, on_progress=show_run_progress, **arguments)]
        except KeyboardInterrupt:
            typer.echo("Stopped. Add --resume to continue from the last update.", err=True)
            raise typer.Exit(130) from None
    _print_scores(records)
    policy_path = out / "seed-K" / CHECKPOINT_NAME if has_seeds else out / CHECKPOINT_NAME
    typer.echo(f"The policy is {policy_path}, and its curve {out / CURVE_NAME}")


def _parse_seeds(text: str) -> list[range]:
    matches = [re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part) for part in text.split(",")]
    ranges = [range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0) for match in matches]
    if not all(ranges):
        raise ValueError(f"--seeds takes integers and ascending ranges, such as 0-4 or 1,3,7; got {text!r}")
    return ranges


def _parse_setting(text: str) -> tuple[str, object]:
    name, _, value = (part.strip() for part in text.partition("="))
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except ValueError, SyntaxError:
        raise ValueError(
            f"--set takes NAME=VALUE with a Python literal, such as gamma=0.99 or "
            f"\"policy_kwargs={{'net_arch': [64]}}\"; got {text!r}"
        ) from None


def _print_scores(records: list[Record]) -> None:
    record, caption = records[0], None
    measure = find_env_task(record["env"], record["options"]).measures[0]
    rows: dict[str, Evaluation] = dict(record["baselines"])
    if len(records) > 1:
        rows |= {f"seed {seed_record['seed']}": seed_record["curve"][-1] for seed_record in records}
        rows["mean of the seeds"] = average_curves(records)[-1]
        caption = "The mean's interval is over seeds, the others over games."
    else:
        last_points = {point["stage"]: point for point in record["curve"]}
        rows["trained policy"] = record["curve"][-1]
        if len(last_points) > 1:
            rows["its belief alone"] = last_points["belief"]
    columns = (Column(title, justify="right") for title in (measure.title.lower(), "95% interval", "score"))
    title = f"{record['eval_runs']} held-out games"
    table = Table("agent", *columns, box=box.SIMPLE_HEAD, title=title, caption=caption)
    for name, row in sorted(rows.items(), key=lambda item: measure.loss_sign * item[1]["measure"][0]):
        mean, low, high = row["measure"]
        table.add_row(
            name,
            f"{mean:.4g}",
            f"{low:.4g} to {high:.4g}",
            f"{row['score'][0]:.3f}" if "score" in row else "",
        )
    Console().print(table)
