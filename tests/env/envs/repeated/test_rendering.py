"""Text and image frames of RSCG-v0."""

import gymnasium as gym
import pytest

import rscg_env as rs
from tests.env.envs.cases import RSCG
from tests.env.trajectories import MEANS


def test_render_shows_blocks_payoffs_and_regret():
    game = rs.TableGame(MEANS, names=["Ana", "Bo", "Çem"])
    text, image = (gym.make(RSCG, game=game, render_mode=mode) for mode in ("ansi", "rgb_array"))
    text.reset(), image.reset()
    initial_frame = image.render()
    for action in 4, 2:
        text.step(action), image.step(action)
    assert text.render() == "Round 2 of 100: regret 2, so far 4\n  {Ana, Çem} earned 4\n  {Bo} earned 2\n"
    assert image.render().shape == initial_frame.shape
    assert (image.render() != initial_frame).any()
    text.reset()
    assert text.render() == "Round 0 of 100: regret 0, so far 0\n"


@pytest.mark.parametrize("game", ["microgrid", "routing", "federated"])
@pytest.mark.parametrize("n_players", [1, 8])
def test_application_panel_follows_structure(game, n_players):
    env = gym.make(RSCG, game=game, n_players=n_players, render_mode="rgb_array")
    plain_env = gym.make(RSCG, n_players=n_players, render_mode="rgb_array")
    env.reset(seed=0), plain_env.reset(seed=0)
    panel_start = plain_env.render().shape[1]
    initial_panel = env.render()[:, panel_start:]
    env.step(0)
    panel = env.render()[:, panel_start:]
    assert panel.shape == initial_panel.shape and (panel < 255).any()
    assert n_players == 1 or (panel != initial_panel).any()
