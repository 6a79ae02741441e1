"""Experiments, their stored results and reports, and the `rscg` command."""

lazy from rscg_bench.evaluation import final_scores
lazy from rscg_bench.experiments.runner import run_experiment
lazy from rscg_bench.experiments.shards import AgentError
lazy from rscg_bench.reports.page import write_report
lazy from rscg_bench.results import load_curves, load_results
lazy from rscg_bench.statistics import mean_interval
lazy from rscg_bench.training.exploitability import estimate_exploitability
lazy from rscg_bench.training.run import train
lazy from rscg_bench.training.seeds import train_seeds

__all__ = [
    "AgentError",
    "estimate_exploitability",
    "final_scores",
    "load_curves",
    "load_results",
    "mean_interval",
    "run_experiment",
    "train",
    "train_seeds",
    "write_report",
]
