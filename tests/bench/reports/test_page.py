"""`rscg report`: its page, tables and files."""

import io
import json
import re
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rscg_bench import load_results, run_experiment, write_report
from rscg_bench.cli import main
from tests.commands import run_command

UNSAFE_LABEL = r"=1+1 <script>x</script> $\frac$ 50% a_b [/bold] ε"


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    spec = {
        "name": "<b>study</b>",
        "runs": 30,
        "batch": 20,
        "options": {"game": ["uniform", "ndcs"], "n_players": 4, "horizon": 10},
        "agent_options": {"estimator": "tabular"},
        "agents": {"random": "random", UNSAFE_LABEL: "ucb-core"},
    }
    directory = run_experiment(spec, tmp_path_factory.mktemp("report"))
    return directory, run_command("report", directory)


def test_report_tables_agree_with_the_runs(reported):
    directory, _ = reported
    summary, paired, overall = (
        pd.read_csv(directory / f"report/{name}.csv") for name in ("summary", "paired", "overall")
    )
    runs = load_results(directory)
    regrets = runs.pivot(index="run", columns=["agent", "game"], values="regret")
    test = stats.ttest_rel(regrets[UNSAFE_LABEL, "ndcs"], regrets["random", "ndcs"])
    assert paired.loc[1, ["difference_low", "difference_high"]].tolist() == pytest.approx(
        test.confidence_interval()
    )
    assert paired.loc[1, "wins"] == pytest.approx(
        (regrets[UNSAFE_LABEL, "ndcs"] < regrets["random", "ndcs"]).mean()
    )
    ratio = stats.gmean(regrets[UNSAFE_LABEL].mean() / regrets["random"].mean())
    assert sorted(overall["geometric_ratio"]) == pytest.approx(sorted([ratio, 1]))
    means = runs.groupby(["setting", "agent"], sort=False)[["regret", "mae", "random_regret"]].mean()
    np.testing.assert_allclose(summary[["regret", "mae"]], means[["regret", "mae"]])
    np.testing.assert_allclose(summary["score"], 1 - means["regret"] / means["random_regret"])
    assert summary.query("agent == 'random'")["score"].abs().max() < 0.1


def test_report_escapes_labels_and_page_is_self_contained(reported):
    directory, output = reported
    page, latex = ((directory / "report" / name).read_text() for name in ("index.html", "summary.tex"))
    assert UNSAFE_LABEL in output
    assert "<script" not in page and "<b>" not in page and "&lt;script&gt;" in page
    assert {link[:15] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/png;"}
    assert r"\$\textbackslash{}frac\$ 50\% a\_b" in latex and "<" not in latex
    assert pd.read_csv(directory / "report/summary.csv")["agent"][1] == f"'{UNSAFE_LABEL}"
    assert (directory / "report/regret.pdf").read_bytes().startswith(b"%PDF")


def test_latex_table_has_agents_by_settings_with_the_best_in_bold(reported):
    directory, _ = reported
    means = load_results(directory).groupby(["agent", "game"])["regret"].mean()
    *_, headings, first, second = re.findall(
        r".* & .*", (directory / "report/summary.tex").read_text("utf-8")
    )
    assert headings == r"{Agent / game} & {uniform} & {ndcs} \\"
    for agent, row in (("random", first), (UNSAFE_LABEL, second)):
        for game, cell in zip(("uniform", "ndcs"), row.split(" & ")[1:], strict=True):
            assert float(re.search(r"[\d.]+", cell)[0]) == pytest.approx(means[agent, game], abs=0.05)
            assert (r"\textbf" in cell) == (means[agent, game] == means[:, game].min())
    assert "minus that of random" in (directory / "report/paired.tex").read_text("utf-8")
    assert "Ratio to random" in (directory / "report/overall.tex").read_text("utf-8")


def test_report_marks_a_privileged_agent_and_never_bolds_it(tmp_path):
    options = ("--runs", 5, "--players", 3, "--horizon", 20, "--out", tmp_path)
    note = "told the distribution"
    output = json.loads(run_command("compare", "--agents", "random,known-prior", "--json", *options))[
        "agents"
    ]
    assert output["known-prior"]["note"] == note
    assert output["known-prior"]["regret"]["mean"] < output["random"]["regret"]["mean"]
    assert f"known-prior ({note})" in run_command("report", tmp_path)
    for name in ("index.html", "summary.csv", "paired.csv", "paired.tex"):
        assert note in (tmp_path / "report" / name).read_text("utf-8")
    (row,) = re.findall(f".*{note}.*", (tmp_path / "report/summary.tex").read_text("utf-8"))
    assert "textbf" not in row
    assert load_results(tmp_path)["note"].notna().tolist() == [False] * 5 + [True] * 5


def test_report_tolerates_characters_missing_from_terminal_and_fonts(tmp_path, monkeypatch):
    agents = {"ε-greedy \U0002ceb0": {"agent": "random", "estimator": "tabular"}}
    run_experiment({"runs": 2, "options": {"horizon": 2}, "agents": agents}, tmp_path / "ε")
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setattr(sys, "argv", ["rscg", "report", str(tmp_path / "ε")])
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    with pytest.warns(UserWarning, match="no installed font has"), pytest.raises(SystemExit, match=r"^0$"):
        main()
    assert terminal.buffer.getvalue().count(rb"\u03b5") == 2  # in the agent's name, and in the report's path


def test_write_report_rejects_unknown_reference_or_directory(reported, tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'random'"):
        write_report(reported[0], "randm")
    with pytest.raises(ValueError, match="holds no experiment"):
        write_report(tmp_path)


def test_report_marks_an_unfinished_sweep_of_single_runs(tmp_path):
    agents = {"epsilon-greedy": {"estimator": "tabular", "sweep": {"epsilon": [0, 0.5, 1]}}}
    run_experiment({"runs": 1, "options": {"horizon": 1, "n_players": 1}, "agents": agents}, tmp_path)
    max((tmp_path / "pieces").iterdir()).unlink()
    assert "Unfinished: 2 of 3" in run_command("report", tmp_path)
    assert "Unfinished: 2 of 3" in (tmp_path / "report/index.html").read_text("utf-8")
    assert (tmp_path / "report/regret-sweep.png").exists()


def test_report_files_are_named_after_their_part(tmp_path):
    parts = [{"name": "Hidden structure"}, {"name": "../hidden/structure!"}, {"options": {"n_states": 3}}]
    spec = {"env": "intervals", "runs": 2, "agents": ["sci"], "options": {"queries": 20}, "parts": parts}
    report = write_report(run_experiment(spec, tmp_path)).parent
    expected = {"hidden-structure-summary.csv", "hidden-structure-2-summary.csv", "n-states-3-summary.csv"}
    assert {path.name for path in report.glob("*.csv")} == expected
