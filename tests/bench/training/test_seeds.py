import numpy as np
import pytest
import torch
from scipy import stats

from rscg_agents.sb3.checkpoint import load_checkpoint
from rscg_bench import train
from rscg_bench.training.curve import average_curves
from rscg_bench.training.seeds import train_seeds
from tests.commands import run_command

SETTINGS = {"policy": "mlp", "options": {"n_players": 3, "horizon": 50}, "steps": 1, "eval_runs": 3}


def test_train_seeds_matches_single_runs_on_shared_games(tmp_path):
    records = train_seeds(tmp_path / "seeds", [4, 1], workers=2, **SETTINGS)
    assert records[1] == train(tmp_path / "single", seed=4, **SETTINGS)
    weights = (load_checkpoint(tmp_path / name).weights for name in ("seeds/seed-4", "single"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert records[0]["baselines"] == records[1]["baselines"]
    assert records[0]["curve"] != records[1]["curve"]
    assert (tmp_path / "seeds/learning-curve.png").is_file()
    means = [record["curve"][-1]["measure"][0] for record in records]
    expected = [np.mean(means), *stats.t.interval(0.95, 1, np.mean(means), stats.sem(means))]
    assert average_curves(records)[-1]["measure"] == pytest.approx(expected)


def test_command_resumes_unstarted_seeds_and_adds_new_ones(tmp_path):
    def raise_interrupt(finished_count, seed_count):
        if finished_count == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_seeds(tmp_path, range(2), workers=1, on_progress=raise_interrupt, **SETTINGS)
    assert load_checkpoint(tmp_path / "seed-1").training["done"] == 0
    with pytest.raises(ValueError, match="already holds"):
        train_seeds(tmp_path, [5], **SETTINGS)
    with pytest.raises(ValueError, match="several training seeds"):
        train(tmp_path, **SETTINGS)
    command = "train", "--resume", "--workers", "1", "--out", tmp_path
    assert "mean of the seeds" in run_command(*map(str, command))
    assert "seed 2" in run_command(*map(str, command), "--seeds", "1-2")
    first, *others = (load_checkpoint(tmp_path / f"seed-{seed}").training for seed in range(3))
    for record in others:
        assert {key for key in record if record[key] != first[key]} == {"seed", "curve"}


@pytest.mark.parametrize(
    ("seeds", "arguments", "message"),
    [
        ([], {}, "number of seeds"),
        (range(10**12), {}, "number of seeds"),
        ([0, -1], {}, "seed must be"),
        ([0], {"algorithm": "dqn"}, "unknown algorithm"),
        ([0], {"resume": True}, "no training run"),
    ],
)
def test_train_seeds_rejects_invalid_arguments_before_writing(seeds, arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train_seeds(tmp_path / "out", seeds, **arguments)
    assert not (tmp_path / "out").exists()
