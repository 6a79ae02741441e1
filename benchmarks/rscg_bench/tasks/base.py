"""A `Task` is all that commands, experiments, reports and training know about an env."""

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from numpy.typing import NDArray

from rscg_agents.base import Predictor
from rscg_agents.registry import AGENTS, make_agent
from rscg_agents.wrapped import apply_wrappers, validate_wrapper_names, wrap_model
from rscg_bench.driver import AgentDriver, AnyVectorEnv, ObservationBatch
from rscg_bench.statistics import Interval, compute_ratio_interval
from rscg_bench.tasks.env_list import EnvList, SingleEnv
from rscg_env import checks
from rscg_env.arrays import Floats, Ints
from rscg_env.limits import MAX_RUNS
from rscg_env.paths import expand_user_path
from rscg_env.registration import ENV_IDS
from rscg_env.seeding import derive_seed
lazy from rscg_agents.sb3.checkpoint import load_checkpoint

DEFAULT_BATCH_SIZE = 100
MAX_CURVE_POINTS = 2_000

type Options = Mapping[str, Any]  # keyword arguments of an env or an agent
type Columns = dict[str, NDArray[Any]]  # [runs]; [runs, curve rounds] if the name ends in `_curve`
type AgentSource = str | os.PathLike[str] | Predictor  # what `make_agent` takes


class Measure(NamedTuple):
    """A column of the results, and how reports present it."""

    name: str
    title: str
    is_binary: bool = False  # each run gives 0 or 1, so the mean is a proportion
    better: Literal["lower", "higher"] | None = "lower"  # None: reports mark no agent as the best

    @property
    def loss_sign(self) -> int:
        """The factor that makes lower values better."""
        return -1 if self.better == "higher" else 1


@dataclass(frozen=True)
class RunBatch:
    """One agent on a range of runs. A run's game depends only on `purpose`, `seed` and the run's index."""

    options: Options  # of the env
    agent: AgentSource
    runs: range
    seed: int
    agent_options: Options = field(default_factory=dict)
    purpose: str = "evaluation"
    score_only: bool = False  # only the first measure and the inputs of the score are required
    metrics: Mapping[str, str] = field(default_factory=dict)  # `module:function` by column name

    @property
    def is_factory(self) -> bool:
        return isinstance(self.agent, str) and checks.is_reference(self.agent)

    @property
    def env_seeds(self) -> list[int]:
        return [derive_seed(self.purpose, self.seed, run) for run in self.runs]

    @property
    def agent_seeds(self) -> list[int]:
        return [derive_agent_seed(self.seed, run, self.purpose) for run in self.runs]

    @property
    def first_agent_seed(self) -> int:
        return derive_agent_seed(self.seed, self.runs.start, self.purpose)


def derive_agent_seed(seed: int, run: int, purpose: str = "evaluation") -> int:
    """A 32-bit seed, which every library accepts."""
    return derive_seed(f"{purpose} agent", seed, run) >> 31


def get_curve_rounds(horizon: int) -> Ints:
    """The 1-based rounds after which curves are recorded: at most `MAX_CURVE_POINTS`, evenly spaced."""
    return np.linspace(1, horizon, min(horizon, MAX_CURVE_POINTS)).round().astype(np.int64)


def validate_wrappers(names: object) -> list[str]:
    """`names` as a list in which each is the name of one of our wrappers, or `module:Class`."""
    if not isinstance(names, list | tuple):
        raise ValueError(
            f"wrappers must be a list, such as ['ScaledObservation', 'lab:Noisy'], got {names!r}"
        )
    validate_wrapper_names([name for name in names if not checks.is_reference(str(name))])
    return list(names)


def read_user_wrappers(checkpoint_path: str | os.PathLike[str]) -> list[str]:
    """The wrappers that `rscg train` was given, if any of them is a `module:Class`."""
    names = load_checkpoint(checkpoint_path).training.get("wrappers", [])
    return list(names) if any(map(checks.is_reference, names)) else []


class Task(ABC):
    """A kind of experiment: how to play it, and what it measures."""

    name: ClassVar[str]
    measures: ClassVar[tuple[Measure, ...]]  # agents are ranked by the first
    curves: ClassVar[tuple[Measure, ...]] = ()
    score_description: ClassVar[str] = ""  # a sentence that defines scores of 0 and 1
    privileged_agents: ClassVar[
        Mapping[str, str]
    ] = {}  # a note on each agent that gets more than observations

    @abstractmethod
    def resolve_options(self, options: Options) -> dict[str, Any]:
        """`options` with the defaults filled in. Raises ValueError if they are invalid."""

    @abstractmethod
    def validate_agent(self, batch: RunBatch) -> None:
        """Build the agent, so that an error is raised before any episode is played."""

    @abstractmethod
    def play_batch(self, batch: RunBatch) -> Columns:
        """The measures, the curves and the `seconds` per decision of one episode per run."""

    def get_max_batch_size(self, options: Options) -> int:
        """The maximum number of runs that fit in memory together."""
        return MAX_RUNS

    def estimate_cost(self, resolved_options: Options) -> float:
        """The approximate duration of a run, in an arbitrary unit."""
        return float(resolved_options["horizon"] * resolved_options["n_players"])

    def compute_gaps(self, columns: Columns) -> tuple[Floats, Floats] | None:
        """Each run's gap to optimal play, for the agent and for random play. None if there is no score."""
        return None

    def compute_score(self, columns: Columns) -> Interval | None:
        """The normalized score: 0 for random play, and 1 for optimal play."""
        if (gaps := self.compute_gaps(columns)) is None:
            return None
        ratio = compute_ratio_interval(*gaps)
        return Interval(1 - ratio.mean, 1 - ratio.high, 1 - ratio.low)


class EnvTask(Task):
    """A task on one of our envs, or on a registered id that wraps it. `name` is its key in `ENV_IDS`."""

    agents: ClassVar[tuple[str, ...]]  # the default of `rscg compare --agents`
    baselines: ClassVar[tuple[str, ...]]  # drawn beside a learning curve
    row_attributes: ClassVar[tuple[str, ...]] = ("games", "seeds")  # see `EnvList`

    def __init__(self, env_id: str | None = None) -> None:
        self.env_id = env_id or ENV_IDS[self.name]

    @abstractmethod
    def play_episodes(
        self, env: AnyVectorEnv, driver: AgentDriver, observations: ObservationBatch, score_only: bool
    ) -> Columns:
        """Step `env`, which was just reset to `observations`, until each copy's episode has ended.

        `env` is a native vector env or an `EnvList`. A user's wrappers may change observations, actions
        and rewards, so take measurements from the info and from `env.unwrapped` only.
        """

    def get_training_options(self, options: Options) -> dict[str, Any]:
        """The env's options for training, given the user's `options`."""
        return dict(options)

    def get_validation_options(self, options: Options) -> dict[str, Any]:
        """The env's options for a learning curve, given those of the training."""
        return {name: value for name, value in options.items() if name != "split"}

    def count_rows_per_env(self, options: Options) -> int:
        """The number of rows that each env adds to a vector env."""
        return 1

    def get_baselines(self, options: Options) -> tuple[str, ...]:
        """`baselines`, or none if the env id changes a space that they depend on."""
        return () if find_changed_spaces(self.make_env(options)) else self.baselines

    @property
    def spec(self) -> EnvSpec:
        return gym.spec(self.env_id.rpartition(":")[2])

    @property
    def is_native(self) -> bool:
        """Whether the id only changes our env's default options, so that the native vector env plays it."""
        spec, base_spec = self.spec, self._base_spec
        is_wrapped = spec.additional_wrappers or spec.max_episode_steps is not None
        entry_points = spec.entry_point, spec.vector_entry_point
        return not is_wrapped and entry_points == (base_spec.entry_point, base_spec.vector_entry_point)

    @property
    def defaults(self) -> dict[str, Any]:
        """Each option of our env, with its default under this id."""
        parameters = inspect.signature(load_env_creator(str(self._base_spec.entry_point))).parameters
        return {name: parameter.default for name, parameter in parameters.items()} | self.spec.kwargs

    @property
    def _base_spec(self) -> EnvSpec:
        return gym.spec(ENV_IDS[self.name].rpartition(":")[2])

    def make_env(self, options: Options) -> SingleEnv:
        return make_single_env(self.env_id, options)

    def resolve_options(self, options: Options) -> dict[str, Any]:
        # A user's entry point may pass another game, which cannot be read back from the env.
        game = {"game": self.defaults["game"]} if self.spec.entry_point == self._base_spec.entry_point else {}
        settings = self.make_env(options).unwrapped.get_wrapper_attr("settings")
        return {**game, **self.spec.kwargs, **settings, **options}

    def get_max_batch_size(self, options: Options) -> int:
        return int(self.make_env(options).get_wrapper_attr("max_copies"))

    def validate_agent(self, batch: RunBatch) -> None:
        # A checkpoint never imports code, so only the caller can supply a user's wrappers.
        agent = batch.agent
        if (
            isinstance(agent, str | os.PathLike)
            and agent not in tuple(AGENTS[self.name])
            and "wrappers" not in batch.agent_options
            and expand_user_path(agent).exists()
            and (names := read_user_wrappers(agent))
        ):
            raise ValueError(
                f"{agent} was trained under the wrappers {names}: pass them as wrappers (--wrappers)"
            )
        self._build_agent(batch, batch.first_agent_seed)

    def play_batch(self, batch: RunBatch) -> Columns:
        env_wrappers, _ = _split_wrappers(batch)
        env: AnyVectorEnv
        metric_totals: Columns = {}
        if self.is_native and not env_wrappers and not batch.metrics:
            env = gym.make_vec(self.env_id, len(batch.runs), **batch.options)
        else:
            metrics = {name: checks.import_callable(reference) for name, reference in batch.metrics.items()}
            envs = [wrap_env(self.make_env(batch.options), env_wrappers) for _ in batch.runs]
            env = EnvList(envs, self.row_attributes, metrics)
            metric_totals = env.metric_totals
        observations, _ = env.reset(seed=batch.env_seeds)  # type: ignore[arg-type]
        build_agent = partial(self._build_agent, batch)
        driver = AgentDriver(build_agent, batch.agent_seeds, env, observations, batch.is_factory)
        columns = self.play_episodes(env, driver, observations, batch.score_only)
        if isinstance(env, EnvList) and not env.has_ended.all():
            raise ValueError(
                f"a wrapper made an episode longer than the horizon, which {self.name} does not allow"
            )
        if names := columns.keys() & metric_totals:
            raise ValueError(f"cannot name a metric {names.pop()!r}: the results have a column of that name")
        return columns | metric_totals | {"seconds": np.full(len(batch.runs), driver.seconds_per_decision)}

    def _build_agent(self, batch: RunBatch, seed: int) -> Predictor:
        """The agent gets a separate env, so it has no access to the games on which it is evaluated."""
        env_wrappers, agent_wrappers = _split_wrappers(batch)
        env = wrap_env(self.make_env(batch.options), env_wrappers)
        env.action_space.seed(seed)
        options = {name: value for name, value in batch.agent_options.items() if name != "wrappers"}
        if batch.agent in tuple(AGENTS[self.name]):
            if agent_wrappers:
                raise ValueError(f"{batch.agent} takes no wrappers: they are for a model or a module:factory")
            if kinds := find_changed_spaces(env):
                raise ValueError(
                    f"{batch.agent} requires the spaces of {self._base_spec.id}, but {env} changes the "
                    f"{' and '.join(kinds)} space: use `wrappers` to apply that wrapper to your agents only"
                )
        # A checkpoint records which of our wrappers it needs.
        if agent_wrappers and (batch.is_factory or hasattr(batch.agent, "predict")):
            model = make_agent(batch.agent, apply_wrappers(env, agent_wrappers), seed, **options)
            return wrap_model(model, env, seed, agent_wrappers)
        return make_agent(batch.agent, env, seed, **options)


def make_single_env(env_id: str, options: Options) -> SingleEnv:
    """`gym.make`, with a ValueError for an unknown id, module or option."""
    try:
        return gym.make(env_id, **options)
    except (TypeError, ImportError, SyntaxError, gym.error.Error) as error:
        # `gym.make` appends the spec and all the options to a TypeError of the entry point.
        reason = str(error).partition(" was raised from the environment creator")[0]
        raise ValueError(f"cannot make {env_id}: {reason}") from error


def _split_wrappers(batch: RunBatch) -> tuple[list[str], list[str]]:
    """The wrappers to put around each single env, and those that the agent applies to whole batches.

    Only our own wrappers can be applied to batches, so one `module:Class` moves all of them to the env.
    """
    names = validate_wrappers(batch.agent_options.get("wrappers") or [])
    return (names, []) if any(map(checks.is_reference, names)) else ([], names)


def wrap_env(env: SingleEnv, names: Sequence[str]) -> SingleEnv:
    for name in names:
        env = checks.import_callable(name)(env) if checks.is_reference(name) else apply_wrappers(env, [name])
        if not isinstance(env, gym.Env):
            raise ValueError(f"the wrapper {name} must return a Gymnasium env, got {env!r}")
    return env


def find_changed_spaces(env: SingleEnv) -> list[str]:
    kinds = "observation", "action"
    return [
        kind for kind in kinds if getattr(env, f"{kind}_space") != getattr(env.unwrapped, f"{kind}_space")
    ]
