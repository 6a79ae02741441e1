"""A spec that is ready to run: validated, with its files and modules read, and split into shards."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rscg_agents.registry import AGENTS, get_option_names
from rscg_bench.experiments.settings import AgentConfig, Setting
from rscg_bench.experiments.shards import AgentError, Shard, wrap_errors
from rscg_bench.experiments.snapshot import Snapshot, SnapshotPaths, map_strings
from rscg_bench.experiments.spec import Spec, describe_as_json, expand_settings
from rscg_bench.experiments.store import FORMAT_VERSION, Manifest, get_shard_name
from rscg_bench.experiments.training_seeds import (
    find_training_seeds,
    get_seed_directory,
    read_learning_curves,
)
from rscg_bench.experiments.versions import get_versions
from rscg_bench.tasks import find_task
from rscg_bench.tasks.base import EnvTask, read_user_wrappers
from rscg_env import checks
from rscg_env.seeding import seed_global_generators


@dataclass(frozen=True)
class Plan:
    """`settings` hold the options that the spec gives; those of `manifest` also hold the defaults."""

    settings: list[Setting]
    snapshot: Snapshot
    manifest: Manifest

    @property
    def episode_count(self) -> int:
        return sum(setting.episode_count for setting in self.settings)

    def iter_shards(self) -> Iterator[Shard]:
        """Ordered by batch and then by setting, so that early progress predicts the remaining time."""
        for batch_index in range(max(-(-setting.runs // setting.batch) for setting in self.settings)):
            for index, setting in enumerate(self.settings):
                yield from _iter_batch_shards(index, setting, batch_index, self.manifest.spec)


def make_plan(spec: Spec, directory: Path) -> Plan:
    """Raises ValueError for any error in `spec` that building its envs and agents reveals."""
    settings, snapshot = expand_settings(spec), Snapshot(directory)
    for setting in settings:
        snapshot.add_env(setting.env)
        snapshot.add_options([setting.options, setting.metrics, *(agent.options for agent in setting.agents)])
        snapshot.add_options(setting.wrappers)
    with seed_global_generators(0):
        with snapshot.activate() as paths:
            resolved = [_resolve_setting(setting, snapshot, paths) for setting in settings]
        snapshot.add_options([setting.options for setting in resolved])  # an id's defaults may name files too
        settings = [
            replace(resolved_setting, options=setting.options, agents=_add_agents(resolved_setting, snapshot))
            for setting, resolved_setting in zip(settings, resolved, strict=True)
        ]
        if "__main__" in snapshot.module_names:
            raise ValueError("code in __main__ has no source of its own to hash: move it to a module")
        with snapshot.activate() as paths:
            if "device" in spec:
                settings = [_assign_device(setting, spec["device"], snapshot) for setting in settings]
            for index, setting in enumerate(settings):
                for shard in _iter_batch_shards(index, setting, 0, spec):
                    _validate_shard(shard, snapshot, paths)
    snapshot.seal()
    resolved = [
        replace(setting, options=other.options) for setting, other in zip(settings, resolved, strict=True)
    ]
    names = {agent.agent for setting in settings for agent in setting.agents if agent.training_seeds}
    curves = {
        name: read_learning_curves(path) for name in sorted(names) if (path := snapshot.find_path(name))
    }
    python = platform.python_version()
    return Plan(
        settings,
        snapshot,
        Manifest(FORMAT_VERSION, spec, snapshot.hashes, get_versions(), python, resolved, curves),
    )


def _resolve_setting(setting: Setting, snapshot: Snapshot, paths: SnapshotPaths) -> Setting:
    """`setting` with its task, its default options, and a batch size that fits in memory."""
    options = map_strings(setting.options, lambda text: paths.options.get(text, text))
    with wrap_errors(setting.label, snapshot, paths, ValueError):
        task = find_task(setting.env, options)
        resolved_options = describe_as_json(task.resolve_options(options) | setting.options)
        for name, reference in setting.metrics.items():
            if not isinstance(task, EnvTask):
                raise ValueError(f"metrics require a Gymnasium env, and env is {setting.env!r}")
            if name in resolved_options:
                raise ValueError(f"cannot name a metric {name!r}: the env has an option of that name")
            checks.import_callable(reference)
        batch_size = min(setting.batch, task.get_max_batch_size(options))
    return replace(setting, task=task.name, options=resolved_options, batch=batch_size)


def _add_agents(setting: Setting, snapshot: Snapshot) -> tuple[AgentConfig, ...]:
    """Add the user's agents to `snapshot`. Returns the agents, with their training seeds and wrappers."""

    def add_agent(config: AgentConfig) -> AgentConfig:
        if setting.task not in AGENTS or config.agent in AGENTS[setting.task]:
            return config
        path = snapshot.find_path(config.agent)
        seeds = find_training_seeds(path) if path else []
        names = [str(get_seed_directory(config.agent, seed)) for seed in seeds] or [config.agent]
        for name in names:
            snapshot.add_agent(name)
        if has_user_wrappers and (path := snapshot.find_path(names[0])) and read_user_wrappers(path):
            config = replace(config, options={"wrappers": setting.wrappers} | config.options)
        return replace(config, training_seeds=seeds or config.training_seeds)

    has_user_wrappers = any(map(checks.is_reference, setting.wrappers))
    agents = tuple(map(add_agent, setting.agents))
    if has_user_wrappers and not any("wrappers" in agent.options for agent in agents):
        raise ValueError(
            "wrappers applies to module:factory agents and to checkpoints trained under a module:Class, and "
            f"there is none: for every agent, use agent_options = {{ wrappers = {setting.wrappers} }}"
        )
    return agents


def _assign_device(setting: Setting, device: str, snapshot: Snapshot) -> Setting:
    """Pass `device` to checkpoints, and to every other agent that has a `device` option."""

    def has_device_option(agent: str) -> bool:
        reference = AGENTS.get(setting.task, {}).get(agent, agent)
        if snapshot.find_path(reference):
            return True
        return checks.is_reference(reference) and "device" in get_option_names(
            checks.import_callable(reference)
        )

    agents = [
        replace(config, options={"device": device} | config.options)
        if has_device_option(config.agent)
        else config
        for config in setting.agents
    ]
    return replace(setting, agents=tuple(agents))


def _validate_shard(shard: Shard, snapshot: Snapshot, paths: SnapshotPaths) -> None:
    """Build the agent. With user code, also play one round, which runs its dynamic imports."""
    batch = shard.make_batch(paths)
    prefix = f"{shard.describe_agent()} cannot be built ({shard.setting.label}; seed {shard.seed})"
    with wrap_errors(prefix, snapshot, paths):
        task = find_task(shard.setting.env, batch.options)
        task.validate_agent(batch)
    if snapshot.module_names:
        # An error here recurs in the shard, and is reported with its runs.
        with suppress(AgentError), wrap_errors(prefix, snapshot, paths):
            task.play_batch(replace(batch, options={**batch.options, "horizon": 1}, runs=batch.runs[:1]))


def _iter_batch_shards(setting_index: int, setting: Setting, batch_index: int, spec: Spec) -> Iterator[Shard]:
    if runs := range(setting.runs)[batch_index * setting.batch :][: setting.batch]:
        for agent_index, agent in enumerate(setting.agents):
            for training_seed in agent.replicates:
                name = get_shard_name(setting_index, agent_index, training_seed, runs.start)
                yield Shard(name, setting, agent, training_seed, runs, spec.get("seed", 0))
