"""Training runs that releases wrote must resume. Never write these files again."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from rscg_agents import make_agent
from rscg_agents.repeated.posterior_inputs import PosteriorInputs
from rscg_agents.sb3.checkpoint import load_checkpoint
from rscg_bench import final_scores, train

STORED = Path(__file__).parents[1] / "stored"


def test_version_1_checkpoint_preserves_scores_and_resumes(tmp_path):
    shutil.copy(STORED / "version-1/policy.safetensors", tmp_path)
    scorer = make_agent(tmp_path, gym.make("rscg_env:RSCG-v0", n_players=2)).scorer
    with np.load(STORED / "version-1/features.npz") as released:  # one observation, under 0.1.0's posterior
        arrays = [released[name] for name in ("coalitions", "episode", "means", "deviations", "optimism")]
    inputs = PosteriorInputs(*arrays, np.zeros((1, 4), np.float32), np.full((1, 4), -np.inf, np.float32))
    assert scorer.score_inputs(inputs)[0][0].tolist() == pytest.approx(
        [0, -0.25365, 0.87152, 0.29169], abs=1e-4
    )
    curve = train(tmp_path, steps=9_600, resume=True)["curve"]
    assert [point["steps"] for point in curve] == [0, 6_400, 9_600]
    assert curve[1]["measure"] == pytest.approx([21.087, -6.241, 48.415], abs=1e-3)


def test_version_2_checkpoint_preserves_belief_and_resumes(tmp_path):
    shutil.copy(STORED / "version-2/policy.safetensors", tmp_path)
    agent = make_agent(tmp_path, gym.make("rscg_env:RSCG-v0", n_players=2))
    observation = rs.join_observation([0, 2, 2, 1], [0, 1, 2, 2.5], [0, 0.2, 0.4, 0], 0.7)
    assert agent.estimate(observation).tolist() == pytest.approx([0, 1.36368, 1.47191, 2.86649], abs=1e-4)
    assert [point["steps"] for point in train(tmp_path, steps=640, resume=True)["curve"]] == [0, 10, 320, 640]


@pytest.mark.parametrize(("version", "eval_seed"), [(2, 5), (3, 0)])
def test_stock_run_resumes_on_its_evaluation_games(version, eval_seed, tmp_path):
    """Both were trained with seed=5, which in version 2 also selected the evaluation games."""
    shutil.copy(
        Path(__file__).parent / f"stored/mlp-version-{version}.safetensors", tmp_path / "policy.safetensors"
    )
    stored = load_checkpoint(tmp_path)

    def evaluate_checkpoint():
        return final_scores("rscg", stored.training["options"], tmp_path, 3, eval_seed, "validation").mean()

    assert stored.source_version == version
    assert evaluate_checkpoint() == pytest.approx(stored.training["curve"][-1]["measure"][0])
    record = train(tmp_path, steps=12_800, resume=True)
    assert record["curve"][:2] == stored.training["curve"]
    assert evaluate_checkpoint() == pytest.approx(record["curve"][2]["measure"][0])
    assert load_checkpoint(tmp_path).reward_moments["count"] == pytest.approx(12_800, abs=1)
