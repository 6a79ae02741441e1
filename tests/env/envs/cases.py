"""The ids and options on which the behaviour that all envs share is tested."""

import copy

import gymnasium as gym
import pytest

from rscg_env.registration import ENV_IDS

TASK_IDS = RSCG, MARKOV, TEAMS, BARGAINING = [
    ENV_IDS[task] for task in ("rscg", "markov-shapley", "teams", "bargaining")
]
REGISTERED = [
    f"rscg_env:{name}" for name, spec in gym.registry.items() if "rscg_env." in str(spec.vector_entry_point)
]
CASES = [
    (RSCG, {"horizon": 7}),
    (RSCG, {"n_players": 3, "horizon": 140, "game": ["uniform", "synergy"]}),
    (RSCG, {"horizon": 7, "rules": {"sizes": [2, 3], "apart": [[0, 1]]}, "noise": 2}),
    (RSCG, {"horizon": 7, "game": ["microgrid", "routing", "roles"], "reward": "payoff", "split": "train"}),
    (RSCG, {"horizon": 7, "game": "federated", "observe_features": True, "noise": 0.5}),
    (MARKOV, {"horizon": 9, "queries": 100}),
    (MARKOV, {"horizon": 9, "queries": 100, "interval": "anytime", "game": "multiple-access"}),
    (MARKOV, {"horizon": 9, "queries": 100, "interval": "kl", "chain": "ring", "reward": "regret"}),
    (TEAMS, {"horizon": 40, "n_players": 8}),
    (BARGAINING, {"horizon": 5, "proposals": 1}),
    (BARGAINING, {"horizon": 3, "proposals": 2, "game": ["routing", "ndcs"], "rules": {"sizes": [2, 3]}}),
]
every_case = pytest.mark.parametrize(("env_id", "options"), CASES)
every_id = pytest.mark.parametrize("env_id", REGISTERED)
every_env = pytest.mark.parametrize("env_id", TASK_IDS)
every_discrete_env = pytest.mark.parametrize("env_id", [RSCG, MARKOV])
# SB3's checker warns about any observation of rank 2, and the features are [n, d].
ignore_feature_shape_warning = pytest.mark.filterwarnings(
    "ignore:Your observation features has an unconventional"
)


def collect_rollout(env, step_count=160):
    """The results of seeded random actions. A single env is reset after each episode."""
    results, space = [], copy.deepcopy(env.action_space)
    space.seed(0)
    for _ in range(step_count):
        results.append(env.step(space.sample()))
        if results[-1][2] is True:
            results.append(env.reset())
    return results
