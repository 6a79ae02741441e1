"""The Gymnasium ids."""

import gymnasium

# The id of each task name. Commands, specs and checkpoints use these names, and `BatchedEnv.task` holds one.
ENV_IDS = {
    "rscg": "rscg_env:RSCG-v0",
    "markov-shapley": "rscg_env:MarkovShapley-v0",
    "teams": "rscg_env:Teams-v0",
    "bargaining": "rscg_env:Bargaining-v0",
}

_REPEATED = "rscg_env.envs.repeated.env:RepeatedGame"
_MARKOV = "rscg_env.envs.markov.env:MarkovShapley"
_TEAMS = "rscg_env.envs.teams.env:Teams"
_BARGAINING = "rscg_env.envs.bargaining.env:Bargaining"
_STRUCTURED_FAMILIES = ["roles", "tasks", "factions", "weakest-link", "energy"]
_APPLICATION_DEFAULTS = {"n_players": 7, "observe_features": True}
_MARKOV_HARD_DEFAULTS = {
    "chain": ["ring", "sticky", "one-way"],
    "n_states": 16,
    "discount": 0.85,
    "queries": 256,
    "max_queries": 128,
    "horizon": 80,
    "reward": "regret",
}

# For each id, the common prefix of its two entry points, and the defaults that it overrides.
_REGISTERED: dict[str, tuple[str, dict[str, object]]] = {
    "RSCG-v0": (_REPEATED, {}),
    "RSCGEasy-v0": (_REPEATED, {"n_players": 4, "game": "roles", "noise": 0.25}),
    "RSCGMedium-v0": (_REPEATED, {"n_players": 7, "game": "roles"}),
    "RSCGHard-v0": (_REPEATED, {"n_players": 10, "game": _STRUCTURED_FAMILIES, "noise": 1.5}),
    "RSCGMicrogrid-v0": (_REPEATED, {"game": "microgrid", **_APPLICATION_DEFAULTS}),
    "RSCGRouting-v0": (_REPEATED, {"game": "routing", **_APPLICATION_DEFAULTS}),
    "RSCGFederated-v0": (_REPEATED, {"game": "federated", **_APPLICATION_DEFAULTS}),
    "MarkovShapley-v0": (_MARKOV, {}),
    "MarkovShapleyHard-v0": (_MARKOV, _MARKOV_HARD_DEFAULTS),
    "Teams-v0": (_TEAMS, {}),
    "Bargaining-v0": (_BARGAINING, {}),
    "BargainingVoting-v0": (_BARGAINING, {"game": "majority", "horizon": 2, "complete_information": True}),
}


def register_envs() -> None:
    for env_id, (prefix, options) in _REGISTERED.items():
        # The envs validate their own calls, so Gymnasium's wrappers would only slow each step.
        gymnasium.register(
            env_id,
            entry_point=f"{prefix}Env",
            vector_entry_point=f"{prefix}VectorEnv",
            kwargs=options,
            order_enforce=False,
            disable_env_checker=True,
        )
