"""The recipe for the shipped weights, at a tiny size."""

from argparse import Namespace

import gymnasium as gym
import numpy as np
import pytest
import torch

from benchmarks.pretraining import __main__ as recipe
from benchmarks.pretraining import held_out, prior, validation
from benchmarks.pretraining.episodes import Setting
from rscg_agents import make_agent


@pytest.mark.parametrize(("n_players", "max_size"), [(3, 3), (6, 6), (8, 2)])
def test_prior_sources_give_finite_games(n_players, max_size):
    rng = np.random.default_rng(0)
    for source in prior.SOURCES:
        means, stds, _ = prior.sample_game(rng, source, n_players, max_size)
        assert np.isfinite(means).all()
        assert (stds >= 0).all()


def test_evaluation_kinds_give_valid_games():
    assert len(held_out.HELD_OUT_KINDS) >= 10
    for sample_game in (
        *(getattr(held_out, name) for name in held_out.HELD_OUT_KINDS),
        *validation.VALIDATION_KINDS,
    ):
        assert np.ptp(sample_game(np.random.default_rng(0), 4).means[1:]) > 0


def test_recipe_trains_both_stages_and_writes_playable_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "SETTINGS", [Setting(3, 3, 6)])
    sizes = {"width": 8, "depth": 1, "tokens": 800, "belief_steps": 8, "bonus_steps": 48}
    with torch.random.fork_rng():
        recipe.run_pretraining(Namespace(output_directory=tmp_path, device="cpu", **sizes))
    env = gym.make("rscg_env:RSCG-v0")
    agent = make_agent(tmp_path / "ppo.safetensors", env)
    assert agent.scorer.bonus.mlp[-1].weight.any()
    assert agent.predict(env.reset(seed=0)[0])[0] in env.action_space
