"""Time every feature: `python -m benchmarks.speed [TOPIC ...]`."""

import importlib
import sys

TOPICS = (
    "envs",
    "wrappers",
    "agents",
    "rules",
    "solvers",
    "voting",
    "shapley",
    "files",
    "teams",
    "bargaining",
    "advice",
    "training",
    "commands",
    "experiments",
)
_PREFIXES = {"": 1, "m": 1e3, "µ": 1e6, "n": 1e9}


def format_amount(amount, unit):
    prefix, factor = next((pair for pair in _PREFIXES.items() if amount * pair[1] >= 1), ("", 1))
    return f"{format_number(amount * factor)} {prefix}{unit}"


def format_number(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def format_cells(row):
    if row.peer is None:
        return row.job, format_amount(row.value, row.unit), "", "", ""
    ratio = f"{format_number(row.peer / row.value)}×"
    return (
        row.job,
        format_amount(row.value, row.unit),
        row.peer_name,
        format_amount(row.peer, row.unit),
        ratio,
    )


if __name__ == "__main__":
    for topic in sys.argv[1:] or TOPICS:
        print(
            f"\n### {topic}\n\n| job | rscg-env | peer | its cost | peer / rscg-env |\n|---|--:|---|--:|--:|"
        )
        for row in importlib.import_module(f"benchmarks.speed.{topic}").measure():
            print(f"| {' | '.join(format_cells(row))} |", flush=True)
