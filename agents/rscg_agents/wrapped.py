"""Our wrappers by name, and an adapter that plays a model on an env without the wrappers of its training."""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rscg_agents.base import Observation, Prediction, Predictor, get_statistics_space
from rscg_agents.normalization import (
    ObservationMoments,
    get_observation_moments,
    has_equal_moments,
    has_normalized_history,
    normalize_observations,
)
from rscg_env import checks
from rscg_env.arrays import Bools
from rscg_env.envs.access import AnyEnv, SpaceKind, get_setting, get_single_space
from rscg_env.games.structures import Structures
from rscg_env.seeding import Stream, make_generator, seed_global_generators
from rscg_env.wrappers.base import Wrapper
from rscg_env.wrappers.transform import Transform

WRAPPERS = {
    "ScaledObservation": "rscg_env.wrappers.scaled:ScaledObservation",
    "CoalitionScores": "rscg_env.wrappers.coalition_scores:CoalitionScores",
    "PairScores": "rscg_env.wrappers.pair_scores:PairScores",
    "GroupLabels": "rscg_env.wrappers.group_labels:GroupLabels",
}
_SPACE_KINDS: tuple[SpaceKind, ...] = ("observation", "action")


def apply_wrappers(env: AnyEnv, names: Sequence[str]) -> Any:
    """A single, vector or SB3 env inside the named wrappers, the first of them innermost."""
    for name in validate_wrapper_names(names):
        env = _get_wrapper_class(name)(env)
    return env


def validate_wrapper_names(names: object) -> tuple[str, ...]:
    if not isinstance(names, list | tuple):
        raise ValueError(f"wrappers must be a list of names, such as ['ScaledObservation'], got {names!r}")
    return tuple(checks.validate_choice("wrapper", name, WRAPPERS) for name in names)


def find_wrappers(model: object, env: AnyEnv) -> tuple[str, ...]:
    """The wrappers that give `env`, or the env inside it, the spaces of an SB3 model or policy.

    No two wrappers give the same space, so this also works for a model that was loaded without its env.
    """
    return _match_wrappers(_get_model_spaces(model), env)


def find_missing_wrappers(env: AnyEnv, names: Sequence[str]) -> list[str]:
    """Those of `names` that are not yet around `env`."""
    present = _match_wrappers(_get_env_spaces(env), env) if names else ()
    return [name for name in validate_wrapper_names(names) if name not in present]


def select_applicable_wrappers(env: AnyEnv, names: Sequence[str]) -> list[str]:
    """Those of `names` whose space no other wrapper around `env` has changed."""
    transforms = {name: _get_wrapper_class(name).make_transform(env) for name in names}
    env_spaces = _get_env_spaces(env)
    return [
        name
        for name, item in transforms.items()
        if env_spaces[item.kind] == get_statistics_space(item.env_space)
    ]


def require_unwrapped_env(agent_name: str, env: AnyEnv) -> None:
    """Raise ValueError if one of our wrappers, or a `VecNormalize`, changes the spaces' meaning."""
    names = [
        *_match_wrappers(_get_env_spaces(env), env),
        *["VecNormalize"] * bool(get_observation_moments(env)),
    ]
    if names:
        raise ValueError(f"{agent_name} plays the env as it is: pass the env without {', '.join(names)}")


def get_space_rules(model: object) -> dict[str, Any] | None:
    """The rules that index the actions or observations of `model`. `RSCG-v0` records them on its spaces."""
    candidates = (getattr(space, "rules", None) for space in _get_model_spaces(model).values())
    return next((rules for rules in candidates if rules is not None), None)


def require_same_rules(rules: Mapping[str, Any] | None, env: AnyEnv) -> None:
    """Raise ValueError unless `env` allows the same coalitions as the `rules` of a policy's training."""
    if rules is not None:
        structures: Structures = get_setting(env, "structures")
        if not np.array_equal(Structures(structures.n_players, rules).allowed, structures.allowed):
            raise ValueError(
                f"the policy was trained under the rules {rules}, but those of the env, "
                f"{structures.rules.to_dict()}, give its action and observation indices another meaning"
            )


def select_observation_space(env: AnyEnv, keys: Collection[str]) -> spaces.Space[Any]:
    """The part of the env's observation that a policy reads, if its Dict has `keys` (none for a Box)."""
    space: spaces.Space[Any] = get_single_space(env, "observation")
    if missing := [key for key in keys if key not in getattr(space, "spaces", ())]:
        raise ValueError(
            f"the policy reads {missing}, which the env does not observe: set observe_features=True"
        )
    return space if keys else get_statistics_space(space)


def wrap_model(
    model: Predictor,
    env: AnyEnv,
    seed: int | None = None,
    wrappers: Sequence[str] | None = None,
    moments: ObservationMoments | None = None,
) -> Predictor:
    """An agent that plays `model` on `env` in the context of its training, or `model` if nothing is missing.

    Args:
        model: any object with SB3's `predict`.
        env: a single, vector or SB3 env.
        seed: fixes the actions that an SB3 model samples.
        wrappers: those of the training; by default they are inferred from the model's spaces.
        moments: those of the training's `VecNormalize`; by default a copy of those of the model's env.

    Raises:
        ValueError: if the spaces, rules or normalization of `env` contradict those of the training.
    """
    wrappers = find_wrappers(model, env) if wrappers is None else wrappers
    missing = find_missing_wrappers(env, wrappers)
    drops_features = _validate_spaces(model, apply_wrappers(env, missing))
    require_same_rules(get_space_rules(model), env)
    moments = _get_missing_moments(model, env, moments, wrappers)
    is_sb3 = hasattr(getattr(model, "policy", model), "set_training_mode")
    if not (missing or drops_features or moments or (is_sb3 and seed is not None)):
        return model
    transforms = [_get_wrapper_class(name).make_transform(env) for name in missing]
    return WrappedModel(model, env, seed, transforms, drops_features, moments)


class WrappedModel:
    """Applies the transforms of a model's training between the model and an env. See `wrap_model`."""

    def __init__(
        self,
        model: Predictor,
        env: AnyEnv,
        seed: int | None,
        transforms: Sequence[Transform],
        drops_features: bool,
        moments: ObservationMoments,
    ) -> None:
        self.model, self._transforms = model, transforms
        self._drops_features, self._moments = drops_features, moments
        self._single_shape = _get_env_spaces(env)["observation"].shape
        self._rng = None if seed is None else make_generator(seed, Stream.AGENT)

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Bools | None = None,
        deterministic: bool = False,
    ) -> Prediction:
        """The env's action for one observation or a batch. The other arguments go to the model."""
        if isinstance(observation, tuple):
            raise ValueError("got a tuple, not an observation: reset() returns (observation, info)")
        statistics: Any = observation.get("statistics") if isinstance(observation, Mapping) else observation
        apply = Transform.apply_one if np.shape(statistics) == self._single_shape else Transform.apply
        inputs: Any = statistics if self._drops_features else observation
        for transform in self._transforms:
            inputs = apply(transform, "observation", inputs)
        if self._moments:
            inputs = normalize_observations(inputs, self._moments)
        actions, state = self._predict_seeded(inputs, state, episode_start, deterministic)
        for transform in reversed(self._transforms):
            actions = np.asarray(apply(transform, "action", actions))
        return actions, state

    def _predict_seeded(
        self, inputs: Any, state: Any, episode_start: Bools | None, deterministic: bool
    ) -> Prediction:
        """SB3 samples from the global generators, and DQN also from that of its action space."""
        model: Any = self.model
        seed = None if deterministic or self._rng is None else int(self._rng.integers(2**32))
        if seed is not None and hasattr(model, "exploration_rate"):
            model = copy.copy(model)
            model.action_space = copy.deepcopy(model.action_space)
            model.action_space.seed(seed)
        with seed_global_generators(seed):
            prediction: Prediction = model.predict(inputs, state, episode_start, deterministic)
        return prediction


def _validate_spaces(model: object, wrapped_env: AnyEnv) -> bool:
    """Raise ValueError unless `model` has the env's spaces. Return whether it reads the statistics only."""
    env_space = get_single_space(wrapped_env, "observation")
    model_space = getattr(model, "observation_space", env_space)
    observation_space = select_observation_space(wrapped_env, getattr(model_space, "spaces", ()))
    for kind, space in (
        ("observation", observation_space),
        ("action", get_single_space(wrapped_env, "action")),
    ):
        if (expected := getattr(model, f"{kind}_space", None)) is not None and expected != space:
            raise ValueError(
                f"the model's {kind} space is {expected}, but the env's is {space}, and none of our wrappers "
                "converts between them. Was it trained with other players or rules?"
            )
    return observation_space is not env_space


def _get_missing_moments(
    model: object, env: AnyEnv, moments: ObservationMoments | None, wrappers: Sequence[str]
) -> ObservationMoments:
    """The normalization of the model's training, unless `env` applies it."""
    env_moments, model_env = get_observation_moments(env), getattr(model, "env", None)
    if moments is None and model_env is not None:
        moments = get_observation_moments(model_env)
    if env_moments and moments is not None and not has_equal_moments(moments, env_moments):
        raise ValueError("the env's VecNormalize has other statistics than the policy's training: remove it")
    scaled_task = get_setting(env, "task") if "ScaledObservation" in wrappers else None
    if not env_moments and not moments and has_normalized_history(model, scaled_task):
        raise ValueError(
            "the model was trained under VecNormalize, and its statistics are missing. Load it with them: "
            "load(model_path, env=VecNormalize.load(statistics_path, make_sb3_env(...)))"
        )
    return {} if env_moments else moments or {}


def _get_model_spaces(model: object) -> dict[str, Any]:
    return {kind: get_statistics_space(getattr(model, f"{kind}_space", None)) for kind in _SPACE_KINDS}


def _get_env_spaces(env: AnyEnv) -> dict[str, Any]:
    return {kind: get_statistics_space(get_single_space(env, kind)) for kind in _SPACE_KINDS}


def _match_wrappers(agent_spaces: Mapping[str, Any], env: AnyEnv) -> tuple[str, ...]:
    """The wrappers of the task of `env` whose space is among `agent_spaces`."""
    task = get_setting(env, "task")
    classes = {name: _get_wrapper_class(name) for name in WRAPPERS}
    transforms = {name: kind.make_transform(env) for name, kind in classes.items() if task in kind.transforms}
    return tuple(
        name
        for name, transform in transforms.items()
        if agent_spaces[transform.kind] == get_statistics_space(transform.agent_space)
    )


def _get_wrapper_class(name: str) -> type[Wrapper]:
    return checks.import_callable(WRAPPERS[name])  # type: ignore[return-value]
