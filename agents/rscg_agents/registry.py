"""Building an agent from its name, a model, a checkpoint or a user's factory."""

import inspect
import os
from annotationlib import Format
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rscg_agents.base import Predictor
from rscg_agents.wrapped import require_unwrapped_env, wrap_model
from rscg_env import checks
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.paths import expand_user_path
lazy from rscg_agents.loading import load_checkpoint_agent

type AgentSource = str | os.PathLike[str] | Predictor
type AgentFactory = Callable[..., Predictor]  # (env, seed, **options)

AGENTS = {
    "rscg": {
        "random": "rscg_agents.repeated.baselines:Random",
        "greedy": "rscg_agents.repeated.baselines:Greedy",
        "epsilon-greedy": "rscg_agents.repeated.baselines:EpsilonGreedy",
        "ucb-core": "rscg_agents.repeated.baselines:UcbCore",
        "delta-core": "rscg_agents.repeated.baselines:DeltaCore",
        "bayes": "rscg_agents.repeated.bayesian:Bayes",
        "thompson": "rscg_agents.repeated.bayesian:Thompson",
        "cucb": "rscg_agents.repeated.cucb:Cucb",
        "gp-ucb": "rscg_agents.repeated.gp_ucb:GpUcb",
        "known-prior": "rscg_agents.repeated.known_prior:KnownPrior",
        "ppo": "rscg_agents.loading:load_pretrained_agent",
    },
    "markov-shapley": {
        "random": "rscg_agents.markov.baselines:Random",
        "equal-per-visit": "rscg_agents.markov.baselines:EqualPerVisit",
        "first-visit": "rscg_agents.markov.baselines:FirstVisit",
        "top-up": "rscg_agents.markov.baselines:TopUp",
        "ppo": "rscg_agents.loading:load_pretrained_agent",
    },
    "teams": {
        "random": "rscg_agents.teams.baselines:Random",
        "greedy": "rscg_agents.teams.baselines:Greedy",
        "pair-ucb": "rscg_agents.teams.baselines:PairUcb",
        "thompson": "rscg_agents.teams.bayesian:Thompson",
        "bayes": "rscg_agents.teams.bayesian:Bayes",
    },
    "bargaining": {
        "random": "rscg_agents.bargaining.baselines:Random",
        "myopic": "rscg_agents.bargaining.baselines:Myopic",
        "optimistic": "rscg_agents.bargaining.baselines:Optimistic",
        "shapley": "rscg_agents.bargaining.baselines:Shapley",
        "greedy": "rscg_agents.bargaining.baselines:Myopic",
        "epsilon-greedy": "rscg_agents.bargaining.baselines:EpsilonGreedy",
        "ucb-core": "rscg_agents.bargaining.baselines:UcbCore",
        "delta-core": "rscg_agents.bargaining.baselines:DeltaCore",
    },
}
PAPER_STRATEGIES = ("random", "greedy", "epsilon-greedy", "ucb-core", "delta-core")


def make_agent(what: AgentSource, env: AnyEnv, seed: int | None = None, **options: Any) -> Predictor:
    """An agent for a single, vector or SB3 env.

    Args:
        what: a name in `AGENTS`, an object with SB3's `predict`, a checkpoint's path, or `module:factory`,
            which is called as `factory(env, seed, **options)`.
        env: provides the spaces and the public settings.
        seed: fixes the agent's random choices, also those of a checkpoint or an SB3 model.
        **options: the agent's keyword arguments.
    """
    if isinstance(what, str) and checks.is_reference(what) and not Path(what).exists():
        agent: Predictor = checks.import_callable(what)(env, seed, **options)
        if not hasattr(agent, "predict"):
            raise ValueError(f"{what} must return an agent with a predict method, got {agent!r}")
        return wrap_model(agent, env, seed) if hasattr(agent, "observation_space") else agent
    built_in = AGENTS[get_setting(env, "task")]
    factory: AgentFactory
    if hasattr(what, "predict"):
        factory, options = _make_model_agent, {"model": what, **options}
    elif what not in tuple(built_in) and _is_checkpoint_path(what):
        factory, options = load_checkpoint_agent, {"path": what, **options}
    else:
        name = checks.validate_choice("agent", what, built_in, ", a checkpoint's path, or module:factory")
        require_unwrapped_env(name, env)
        factory = checks.import_callable(built_in[name])
    for option in options:
        checks.validate_choice("agent option", option, get_option_names(factory))
    return factory(env, seed, **options)


def get_option_names(factory: AgentFactory) -> list[str]:
    """The factory's keyword arguments. A class that takes `**options` passes them to its base class."""
    names: list[str] = []
    for level in factory.__mro__ if inspect.isclass(factory) else [factory]:
        parameters = list(inspect.signature(level, annotation_format=Format.STRING).parameters.values())[2:]
        named = [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]
        names += named
        if len(named) == len(parameters):
            break
    return list(dict.fromkeys(names))


def _make_model_agent(env: AnyEnv, seed: int | None, model: Predictor, device: str = "cpu") -> Predictor:
    """The agent that a policy's `create_agent` builds for any size of env, or else the wrapped model."""
    policy: Any = getattr(model, "policy", model)
    if not hasattr(policy, "create_agent"):
        return wrap_model(model, env, seed)
    require_unwrapped_env(type(policy).__name__, env)
    return policy.create_agent(env, seed, device)  # type: ignore[no-any-return]


def _is_checkpoint_path(source: object) -> bool:
    if isinstance(source, str):
        return bool(Path(source).suffix) or expand_user_path(source).exists()
    return isinstance(source, os.PathLike)
