"""Conversion between Stable-Baselines3 models and checkpoints."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium import spaces
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecExtractDictObs,
    VecNormalize,
)

from rscg_agents.devices import resolve_device
from rscg_agents.normalization import get_observation_moments, get_reward_moments, restore_normalizer
from rscg_agents.sb3.checkpoint import (
    Checkpoint,
    CheckpointSource,
    load_checkpoint_for_env,
    load_weights,
    resolve_checkpoint_path,
)
from rscg_agents.sb3.hyperparameters import decode_arguments, encode_arguments, get_hyperparameters
from rscg_agents.sb3.shared_score import SharedScorePolicy
from rscg_agents.sb3.training_config import get_training_module
from rscg_agents.wrapped import (
    apply_wrappers,
    find_missing_wrappers,
    find_wrappers,
    get_space_rules,
    require_same_rules,
    select_observation_space,
)
from rscg_env.envs.access import AnyEnv, get_setting, get_single_space
from rscg_env.seeding import seed_global_generators
from rscg_env.wrappers.sb3 import TransformedVecEnv

ALGORITHMS: dict[str, Any] = {"ppo": PPO, "a2c": A2C, "dqn": DQN, "sac": SAC, "td3": TD3}
_OPTIMIZER_KWARGS = ("optimizer_class", "optimizer_kwargs")  # `policy_kwargs` that only affect learning


def save_policy(model: BaseAlgorithm, path: str | os.PathLike[str]) -> None:
    """Write an SB3 model's policy and hyperparameters to a checkpoint, which is read without unpickling.

    The checkpoint records our wrappers and a `VecNormalize` around the model's env. `make_agent`, `rscg
    compare` and specs play it, unless the policy needs classes of your own: then use `load_policy`.

    Args:
        model: a PPO, A2C, DQN, SAC or TD3 model that has its env.
        path: a file, by convention ending in `.safetensors`.

    Raises:
        ValueError: if a checkpoint cannot reproduce the model's actions, as under `VecFrameStack`.
    """
    checkpoint = create_checkpoint(model)
    if model.env is not None and not _list_missing_code(checkpoint, None, {}):
        with seed_global_generators(0):
            build_policy(checkpoint, model.env)  # fail now, not when the file is loaded
    file = resolve_checkpoint_path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    checkpoint.save(file)


def load_policy(
    path_or_name: CheckpointSource, env: AnyEnv, policy: type[BasePolicy] | None = None, **settings: Any
) -> BaseAlgorithm:
    """An SB3 model with the weights and hyperparameters of a checkpoint, ready to `predict` or `learn`.

    The model's env is `env` inside the wrappers that the checkpoint records: `model.get_env()`.

    Args:
        path_or_name: a checkpoint, an output directory of `rscg train`, or "ppo" for the shipped policy.
        env: a single env, or one from `make_sb3_env`.
        policy: the policy's class, if it is your own.
        **settings: override the algorithm's arguments, such as `learning_rate`, `device` or `policy_kwargs`.
    """
    checkpoint = load_checkpoint_for_env(path_or_name, env)
    user_kwargs = dict(settings.pop("policy_kwargs", None) or {})
    if lost := [name for name in checkpoint.unsaved_hyperparameters if name not in settings | user_kwargs]:
        warnings.warn(f"a checkpoint holds no code: to learn as before, pass {', '.join(lost)}", stacklevel=2)
    hyperparameters = decode_arguments(checkpoint.hyperparameters)
    optimizer_kwargs = {
        name: hyperparameters.pop(name) for name in _OPTIMIZER_KWARGS if name in hyperparameters
    }
    if "optimizer_class" in optimizer_kwargs and "optimizer_class" not in user_kwargs:
        user_kwargs = optimizer_kwargs | user_kwargs
    policy, policy_kwargs = resolve_policy_class(checkpoint, env, policy, user_kwargs)
    settings["device"] = resolve_device(settings.get("device", "cpu"))
    vec_env = restore_env(checkpoint, env)
    if checkpoint.algorithm == "ppo" and hyperparameters.get("n_steps") == vec_env.num_envs == 1:
        hyperparameters["n_steps"] = 2  # PPO rejects a rollout of one step
    with warnings.catch_warnings():
        # The stored batch_size need not divide the rollout of another number of envs.
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model: BaseAlgorithm = ALGORITHMS[checkpoint.algorithm](
            policy, vec_env, policy_kwargs=policy_kwargs, **hyperparameters | settings
        )
    load_weights(model.policy, checkpoint)
    require_same_rules(checkpoint.rules, env)
    return model


def create_checkpoint(model: BaseAlgorithm) -> Checkpoint:
    algorithm = next((name for name, kind in ALGORITHMS.items() if isinstance(model, kind)), None)
    if algorithm is None:
        raise ValueError(f"expected a PPO, A2C, DQN, SAC or TD3 model, got {type(model).__name__}")
    if (env := model.get_env()) is None:
        raise ValueError("the model has no env, so its wrappers are unknown: call model.set_env(env) first")
    _require_storable_wrappers(env)
    task, policy_class = get_setting(env, "task"), type(model.policy)
    names = {model.policy_aliases[alias]: "mlp" for alias in ("MlpPolicy", "MultiInputPolicy")}
    names[SharedScorePolicy] = "shared-score"
    if policy_class not in names and "structured" in (module := get_training_module(task)).POLICIES:
        names[module.get_training_config("structured", env).policy] = "structured"
    checkpoint = Checkpoint(
        task,
        names.get(policy_class, policy_class.__name__),
        model.policy.state_dict(),
        algorithm=algorithm,
        wrappers=list(find_wrappers(model, env)),
        reward_moments=get_reward_moments(env),
        observation_keys=list(getattr(model.observation_space, "spaces", ())),
    )
    checkpoint.observation_moments = get_observation_moments(env)
    checkpoint.hyperparameters, checkpoint.unsaved_hyperparameters = encode_arguments(
        get_hyperparameters(model, ALGORITHMS[algorithm])
    )
    policy_kwargs = {**model.policy_kwargs, **getattr(model.policy, "architecture", {})}
    checkpoint.policy_kwargs, unsaved_kwargs = encode_arguments(
        {name: value for name, value in policy_kwargs.items() if name not in _OPTIMIZER_KWARGS}
    )
    if checkpoint.policy != "structured":  # whose weights are independent of the rules
        checkpoint.unsaved_kwargs, checkpoint.rules = unsaved_kwargs, get_space_rules(model)
    return checkpoint


def build_policy(checkpoint: Checkpoint, env: AnyEnv) -> BasePolicy:
    """The checkpoint's policy without an algorithm, for `env` under the wrappers that it records."""
    policy_class, policy_kwargs = resolve_policy_class(checkpoint, env)
    if checkpoint.hyperparameters.get("use_sde"):  # the algorithm passes this one to its policy
        policy_kwargs["use_sde"] = True
    wrapped_env = apply_wrappers(env, find_missing_wrappers(env, checkpoint.wrappers))
    observation_space = _select_policy_space(checkpoint, wrapped_env)
    action_space = get_single_space(wrapped_env, "action")
    policy = load_weights(
        policy_class(observation_space, action_space, lambda _: 0.0, **policy_kwargs), checkpoint
    )
    require_same_rules(checkpoint.rules, env)
    return policy


def resolve_policy_class(
    checkpoint: Checkpoint,
    env: AnyEnv,
    user_class: type[BasePolicy] | None = None,
    user_kwargs: Mapping[str, Any] = frozendict(),
) -> tuple[type[BasePolicy], dict[str, Any]]:
    """The class of the checkpoint's policy, and its keyword arguments for `env`."""
    if missing := _list_missing_code(checkpoint, user_class, user_kwargs):
        raise ValueError(f"a checkpoint holds no code: pass {', '.join(missing)} to load_policy")
    if checkpoint.policy == "structured":
        config = get_training_module(checkpoint.env).get_training_config("structured", env)
        env_kwargs = config.settings.get("policy_kwargs", {})
        return config.policy, {**env_kwargs, **config.get_stored_kwargs(checkpoint), **user_kwargs}
    alias = "MultiInputPolicy" if checkpoint.observation_keys else "MlpPolicy"
    stock_class = ALGORITHMS[checkpoint.algorithm].policy_aliases[alias]
    policy_class = user_class or (SharedScorePolicy if checkpoint.policy == "shared-score" else stock_class)
    return policy_class, {**decode_arguments(checkpoint.policy_kwargs), **user_kwargs}


def _list_missing_code(
    checkpoint: Checkpoint, user_class: type[BasePolicy] | None, user_kwargs: Mapping[str, Any]
) -> list[str]:
    """The arguments of `load_policy` that the policy needs and the caller did not pass."""
    missing = [f"policy_kwargs[{name!r}]" for name in checkpoint.unsaved_kwargs if name not in user_kwargs]
    needs_class = user_class is None and checkpoint.policy not in ("structured", "mlp", "shared-score")
    return [f"policy={checkpoint.policy}", *missing] if needs_class else missing


def _select_policy_space(checkpoint: Checkpoint, env: AnyEnv) -> spaces.Space[Any]:
    """A structured policy takes any observation of its env, and selects the features itself."""
    if checkpoint.policy == "structured":
        return get_single_space(env, "observation")  # type: ignore[no-any-return]
    return select_observation_space(env, checkpoint.observation_keys)


def _require_storable_wrappers(env: VecEnv) -> None:
    """A checkpoint records our wrappers, the removal of the features, and one outermost normalization."""
    outer_transforms_observations = False
    while isinstance(env, VecEnvWrapper):
        changes_observations = env.observation_space != env.venv.observation_space
        normalizes = isinstance(env, VecNormalize) and env.norm_obs
        is_recorded = isinstance(env, TransformedVecEnv) or (
            isinstance(env, VecExtractDictObs) and env.key == "statistics"
        )
        if (changes_observations or env.action_space != env.venv.action_space) and not is_recorded:
            raise ValueError(f"a checkpoint cannot record {type(env).__name__}: use model.save instead")
        if normalizes and outer_transforms_observations:
            raise ValueError("a checkpoint records VecNormalize only as the outermost observation wrapper")
        outer_transforms_observations |= changes_observations or normalizes
        env = env.venv


def restore_env(checkpoint: Checkpoint, env: AnyEnv) -> VecEnv:
    """`env` as a `VecEnv`, inside everything that the checkpoint records."""
    wrapped_env = apply_wrappers(env, find_missing_wrappers(env, checkpoint.wrappers))
    vec_env = DummyVecEnv([lambda: Monitor(wrapped_env)]) if isinstance(env, gymnasium.Env) else wrapped_env
    if not isinstance(vec_env, VecEnv):
        raise ValueError(f"env must be a single env or one from make_sb3_env, got {env!r}")
    if _select_policy_space(checkpoint, vec_env) != vec_env.observation_space:
        vec_env = VecExtractDictObs(vec_env, "statistics")
    return restore_normalizer(vec_env, checkpoint.observation_moments, checkpoint.reward_moments)
