"""The task that calls `shapley_intervals` directly."""

import numpy as np

from rscg_bench import load_results, run_experiment


def test_interval_widths_match_the_formulas_of_the_paper(tmp_path):
    options = {"n_players": 5, "n_states": 4, "equal_weights": True, "queries": 40, "confidence": 0.9}
    spec = {"env": "intervals", "runs": 3, "options": options, "agent_options": {"clip": False}}
    run_experiment(spec | {"agents": ["sci", "dci1"]}, tmp_path)
    results = load_results(tmp_path).set_index("agent")
    np.testing.assert_allclose(results.loc["sci", "width"], 2 * np.sqrt(np.log(20) / (2 * 10)))
    np.testing.assert_allclose(results.loc["dci1", "width"], 2 * np.sqrt(np.log(20) / (2 * 40)))
    assert results.loc["sci", "value"].tolist() == results.loc["dci1", "value"].tolist()
