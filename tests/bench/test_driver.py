"""Models of sb3-contrib and Dict observations, against loops over the single env."""

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import QRDQN, TRPO, RecurrentPPO

from rscg_agents.wrapped import apply_wrappers
from rscg_bench import final_scores, load_results, run_experiment
from rscg_env.seeding import derive_seed

LOADER = """
import sb3_contrib

def load_model(env, seed, algorithm, path):
    return getattr(sb3_contrib, algorithm).load(path, device="cpu")
"""


def compute_regrets(model, env, run_count, keep_state=True):
    regrets = []
    for run in range(run_count):
        (observation, _), state, has_ended = env.reset(seed=derive_seed("evaluation", 0, run)), None, False
        while not has_ended:
            state = state if keep_state else None
            action, state = model.predict(observation, state, np.array([state is None]), deterministic=True)
            observation, _, has_ended, _, info = env.step(action)
        regrets.append(info["cumulative_regret"])
    return regrets


@pytest.mark.parametrize(
    ("algorithm", "policy", "wrappers", "env_options"),
    [
        (RecurrentPPO, "MlpLstmPolicy", [], {}),
        (RecurrentPPO, "MlpLstmPolicy", ["ScaledObservation", "CoalitionScores"], {}),
        (RecurrentPPO, "MultiInputLstmPolicy", [], {"game": "routing", "observe_features": True}),
        (TRPO, "MlpPolicy", ["ScaledObservation"], {}),
        (QRDQN, "MlpPolicy", [], {}),
    ],
)
def test_sb3_contrib_model_plays_as_in_a_loop(
    tmp_path, monkeypatch, algorithm, policy, wrappers, env_options
):
    monkeypatch.chdir(tmp_path)
    options = {"n_players": 4, "horizon": 12} | env_options
    env = apply_wrappers(gym.make("rscg_env:RSCG-v0", **options), wrappers)
    model = algorithm(
        policy, env, seed=0, device="cpu", **({"buffer_size": 10} if algorithm is QRDQN else {})
    )
    expected = compute_regrets(model, env, 5)
    assert algorithm is not RecurrentPPO or expected != compute_regrets(model, env, 5, keep_state=False)
    assert final_scores("rscg", options, model, 5, 0) == pytest.approx(expected)

    model.save("model.zip")
    (tmp_path / "loader.py").write_text(LOADER)
    agents = {"loader:load_model": {"algorithm": algorithm.__name__, "path": "model.zip"}}
    out = run_experiment({"runs": 5, "batch": 3, "options": options, "agents": agents}, "out")
    assert load_results(out)["regret"].tolist() == pytest.approx(expected)
