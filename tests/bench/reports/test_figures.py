"""The figures of a report."""

from rscg_bench import run_experiment
from rscg_bench.reports.figures import iter_figures
from rscg_bench.reports.sections import build_sections
from rscg_bench.results import Results


def test_figures_label_swept_agents_and_the_reference(tmp_path):
    sweeps = {name: {"agent": "epsilon-greedy", "sweep": {"epsilon": [0.1, 0.5]}} for name in ("one", "two")}
    spec = {"runs": 2, "options": {"horizon": 2}, "agent_options": {"estimator": "tabular"}}
    results = Results(run_experiment(spec | {"agents": {"greedy": "greedy"} | sweeps}, tmp_path))
    figures = {name: figure for name, _, figure in iter_figures(results, *build_sections(results))}
    assert [text.get_text() for text in figures["regret-sweep"].legends[0].texts] == ["greedy", "one", "two"]
    assert [list(line.get_xdata()) for line in figures["regret-sweep"].axes[0].lines[1:]] == [[0.1, 0.5]] * 2
    assert figures["differences"].axes[0].get_xlabel().endswith("that of greedy")
