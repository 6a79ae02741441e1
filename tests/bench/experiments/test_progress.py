"""The estimate of the remaining time."""

import pytest

from rscg_bench.experiments.plan import make_plan
from rscg_bench.experiments.progress import Forecast
from rscg_bench.experiments.spec import read_spec


def test_forecast_weights_settings_and_agents_by_cost():
    spec = {"runs": 4, "batch": 2, "options": {"horizon": [10, 1000]}, "agents": ["random", "greedy"]}
    plan = make_plan(*read_spec(spec | {"agent_options": {"estimator": "tabular"}}))
    shards = list(plan.iter_shards())
    seconds = [
        shard.setting.options["horizon"] * (1 + 4 * (shard.agent.label == "greedy")) for shard in shards
    ]
    forecast = Forecast(plan, shards)
    for count, shard in enumerate(shards, 1):
        forecast.record_shard(shard, seconds[count - 1])
        if count > 1:  # both agents have been timed, if only on the short horizon
            assert forecast.estimate_remaining_ratio() == pytest.approx(
                sum(seconds[count:]) / sum(seconds[:count])
            )
