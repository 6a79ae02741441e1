"""A training run in a directory."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, cast

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from rscg_agents.devices import limit_torch_threads
from rscg_agents.sb3.checkpoint import CHECKPOINT_NAME, Checkpoint, load_checkpoint_for_env
from rscg_agents.sb3.training_config import TrainingConfig, get_training_module
from rscg_bench.evaluation import evaluate_agent
from rscg_bench.experiments.training_seeds import find_training_seeds
from rscg_bench.interrupts import unwrap_interrupts
from rscg_bench.locks import lock_directory
from rscg_bench.statistics import compute_ratio_interval, mean_interval
from rscg_bench.tasks import find_env_task
from rscg_bench.tasks.base import (
    AgentSource,
    Columns,
    Options,
    RunBatch,
    find_changed_spaces,
    validate_wrappers,
    wrap_env,
)
from rscg_bench.training.curve import CURVE_NAME, draw_learning_curve
from rscg_bench.training.learner import Learner
from rscg_bench.training.record import (
    SNAPSHOT_DIRECTORY,
    CurvePoint,
    Evaluation,
    Record,
    RunSettings,
    Stage,
    create_record,
    hash_inputs,
    list_checkpoints,
    load_saved_run,
    require_same_inputs,
    require_same_settings,
)
from rscg_env import checks
from rscg_env.paths import expand_user_path
from rscg_env.seeding import seed_global_generators

ALGORITHMS = ("ppo", "a2c")
# The fractions of each stage after which the policy is evaluated. A belief improves fastest at the start.
_BELIEF_FRACTIONS = (0.01, 0.04, 0.12, 0.3, 0.6, 1.0)
_POLICY_FRACTIONS = tuple(tenth / 10 for tenth in range(1, 11))
_POLICY_FRACTIONS_AFTER_BELIEF = (0.25, 0.5, 0.75, 1.0)

type ProgressCallback = Callable[[str, Record], None]


def train(
    out: str | os.PathLike[str],
    env: str | None = None,
    options: Options | None = None,
    *,
    wrappers: Sequence[str] | None = None,
    policy: str | None = None,
    algorithm: str | None = None,
    settings: Mapping[str, Any] | None = None,
    belief_steps: int | None = None,
    steps: int | None = None,
    variations: Sequence[Options] | None = None,
    start_from: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    eval_runs: int | None = None,
    resume: bool = False,
    tensorboard: bool = False,
    device: str = "cpu",
    threads: int = 1,
    on_progress: ProgressCallback = lambda activity, record: None,
) -> Record:
    """Train a policy as `rscg train` does, saving `out/policy.safetensors` after every update.

    Args:
        out: the directory for the policy, its snapshots and its learning curve.
        env: "rscg" (the default), "markov-shapley", "teams", "bargaining", or an id that wraps one of ours.
        options: the env's, as for `gym.make`. A `game` may be your own function.
        wrappers: our wrappers' names or `module:Class`, innermost first. The policy's own go outside them.
        policy: "structured", or "mlp" for Stable-Baselines3's own. The default is "structured", unless the
            id or the wrappers change a space.
        algorithm: "ppo" (the default) or "a2c".
        settings: keyword arguments of the algorithm, such as `{"learning_rate": 0.03}`.
        belief_steps: gradient steps of the first stage, which fits the belief.
        steps: env steps of the second stage, rounded up to whole rollouts.
        variations: changes to `options`, such as `[{"n_players": 5}, {"n_players": 9}]`. The first stage
            samples among them.
        start_from: a checkpoint, or "ppo". By default training starts from random weights.
        seed: fixes the training games, the initial weights and all sampling, but not the evaluation games.
        eval_runs: the number of held-out games that the curve is measured on.
        resume: continue the run in `out`. Arguments default to that run's; only `steps` may differ.
        tensorboard: also log to `out/tensorboard`.
        device: where torch runs.
        threads: the maximum number of threads for torch.
        on_progress: called before each update with the current activity and the record.

    Returns:
        The record: the settings, and evaluations in `curve` and `baselines`. An evaluation holds the
        `measure` and the `score`, each as a mean and its 95% bounds. On the curve it also holds the `lead`
        in score over the best baseline, paired by game.
    """
    arguments: dict[str, object] = {
        "env": env,
        "options": options,
        "wrappers": wrappers,
        "policy": policy,
        "algorithm": algorithm,
        "settings": settings,
        "belief_steps": belief_steps,
        "variations": variations,
        "start_from": start_from,
        "seed": seed,
        "eval_runs": eval_runs,
    }
    threads = checks.validate_integer("threads", threads, 1)
    run = TrainingRun(expand_user_path(out), arguments, steps, resume, device)
    run.finish_training(tensorboard, threads, on_progress)
    return run.record


class TrainingRun:
    """Validates the arguments of `train` and builds the model. The constructor writes nothing.

    `arguments` has the keys of `RunSettings`; None selects the default, or on `resume` the recorded value.
    """

    def __init__(
        self, directory: Path, arguments: Mapping[str, Any], steps: int | None, resume: bool, device: str
    ) -> None:
        requested = cast(RunSettings, {name: value for name, value in arguments.items() if value is not None})
        if find_training_seeds(directory):
            raise ValueError(
                f"{directory} holds several training seeds: continue them with --seeds and --resume"
            )
        if resume:
            start: Checkpoint | None = load_saved_run(directory)
            self.record = cast(Record, start and start.training)
            require_same_settings(self.record, requested, directory)
        elif list_checkpoints(directory):
            raise ValueError(f"{directory} already holds a training run: use --resume, or another directory")
        else:
            self.record, start = _create_first_record(requested)
        # The record holds only the names of Python objects, so the objects in `requested` replace those.
        record, self._directory = self.record, directory
        self.live_record = live_record = record.copy()
        live_record["options"] = options = {**record["options"], **requested.get("options", {})}
        live_record["settings"] = {**record["settings"], **requested.get("settings", {})}
        live_record["variations"] = list(requested.get("variations", record["variations"]))
        with seed_global_generators(record["seed"]):
            self._task = task = find_env_task(record["env"], options)
            env = task.make_env(options)
            hashes = hash_inputs(live_record, env)
            require_same_inputs(record, hashes, directory)
            record["input_hashes"] = hashes
            config = get_training_module(task.name).get_training_config(record["policy"], env)
            record["steps"] = live_record["steps"] = _resolve_steps(record, config, steps)
            self._learner = Learner(task, config, live_record, device, start, resume)
        has_belief = self._learner.supervisor is not None
        record.setdefault("belief_steps", config.belief_steps if has_belief else 0)
        if checks.validate_integer("belief_steps", record["belief_steps"], 0) and not has_belief:
            raise ValueError("this policy has no belief network to train: omit --belief-steps")
        self._eval_options = task.get_validation_options(options)
        self._evaluate_baseline = cache(self._evaluate_agent)

    def save_checkpoint(self, name: str = CHECKPOINT_NAME) -> None:
        (self._directory / SNAPSHOT_DIRECTORY).mkdir(parents=True, exist_ok=True)
        self._learner.create_checkpoint(self.record).save(self._directory / name)

    def finish_training(self, tensorboard: bool, threads: int, on_progress: ProgressCallback) -> None:
        """Evaluate the baselines, run what remains of both stages, and draw the learning curve."""
        record, model = self.record, self._learner.model
        if tensorboard:
            model.set_logger(_create_tensorboard_logger(self._directory / "tensorboard"))
        with (
            closing(model.logger),
            lock_directory(self._directory),
            limit_torch_threads(threads),
            seed_global_generators(record["seed"]),
            unwrap_interrupts(),
        ):
            self.save_checkpoint()
            for name in self._list_baselines():
                if name not in record["baselines"]:
                    on_progress(f"evaluating {name}", record)
                    record["baselines"][name] = self._summarize_runs(self._evaluate_baseline(name))
            if not record["curve"]:
                self._add_curve_point("belief" if record["belief_steps"] else "policy", 0)
                model.logger.dump(0)
            self._run_stage("belief", record["belief_steps"], _BELIEF_FRACTIONS, on_progress)
            fractions = _POLICY_FRACTIONS_AFTER_BELIEF if record["belief_steps"] else _POLICY_FRACTIONS
            self._run_stage("policy", record["steps"], fractions, on_progress)
            self.save_checkpoint()
            draw_learning_curve([record], self._task.measures[0], self._directory / CURVE_NAME)

    def _run_stage(
        self, stage: Stage, total_steps: int, fractions: Sequence[float], on_progress: ProgressCallback
    ) -> None:
        record, learner = self.record, self._learner
        counter: Literal["belief_done", "done"] = "belief_done" if stage == "belief" else "done"
        update = learner.update_belief if stage == "belief" else learner.update_policy
        while (completed_steps := record[counter]) < total_steps:
            on_progress(f"training the {stage}", record)
            record[counter] = steps = completed_steps + update(completed_steps, total_steps)
            if any(completed_steps < fraction * total_steps <= steps for fraction in fractions):
                self._add_curve_point(stage, steps)
                prefix = f"{0:09d}-" if stage == "belief" else ""  # the names sort in the order of training
                self.save_checkpoint(f"{SNAPSHOT_DIRECTORY}/{prefix}{steps:09d}.safetensors")
            self.save_checkpoint()
            learner.model.logger.dump(record["belief_done"] + record["done"])

    def _list_baselines(self) -> list[str]:
        """The task's baselines, except those that reject the env's size."""
        names = []
        for name in self._task.get_baselines(self._eval_options):
            with suppress(ValueError):
                self._task.validate_agent(RunBatch(self._eval_options, name, range(1), 0))
                names.append(name)
        return names

    def _add_curve_point(self, stage: Stage, steps: int) -> None:
        task, baselines, measure = self._task, self.record["baselines"], self._task.measures[0]
        runs = self._evaluate_agent(self._learner.model, tuple(self.record["wrappers"]))
        point = cast(CurvePoint, {"stage": stage, "steps": steps, **self._summarize_runs(runs)})
        if baselines and (gaps := task.compute_gaps(runs)):
            best = min(baselines, key=lambda name: measure.loss_sign * baselines[name]["measure"][0])
            if baseline_gaps := task.compute_gaps(self._evaluate_baseline(best)):
                point["lead"] = list(compute_ratio_interval(baseline_gaps[0] - gaps[0], gaps[1]))
        self.record["curve"].append(point)
        self._learner.model.logger.record(f"eval/{measure.name}", point["measure"][0])

    def _evaluate_agent(self, agent: AgentSource, wrappers: tuple[str, ...] = ()) -> Columns:
        runs, seed = self.record["eval_runs"], self.record["eval_seed"]
        return evaluate_agent(
            self._task, self._eval_options, agent, runs, seed, "validation", {"wrappers": wrappers}
        )

    def _summarize_runs(self, runs: Columns) -> Evaluation:
        evaluation = Evaluation(measure=list(mean_interval(runs[self._task.measures[0].name])))
        if (score := self._task.compute_score(runs)) is not None:
            evaluation["score"] = list(score)
        return evaluation


def _create_first_record(requested: RunSettings) -> tuple[Record, Checkpoint | None]:
    """The validated record of a new run, and the checkpoint of `start_from`."""
    task = find_env_task(requested.get("env", "rscg"), requested.get("options", {}))
    options = task.get_training_options(requested.get("options", {}))
    env, policies = task.make_env(options), get_training_module(task.name).POLICIES
    start = load_checkpoint_for_env(source, env) if (source := requested.get("start_from")) else None
    wrapped_env = wrap_env(env, validate_wrappers(requested.get("wrappers", [])))
    policy = start.policy if start else "mlp" if find_changed_spaces(wrapped_env) else policies[0]
    record = create_record({"policy": policy, **requested, "options": options})
    checks.validate_choice("policy", record["policy"], policies)
    checks.validate_choice("algorithm", record["algorithm"], ALGORITHMS)
    checks.validate_integer("seed", record["seed"], 0)
    checks.validate_integer("eval_runs", record["eval_runs"], 2)
    if start and (start.policy != record["policy"] or start.algorithm not in ALGORITHMS or start.moments):
        raise ValueError(
            f"start_from must be a {record['policy']} policy of PPO or A2C without normalized observations: "
            f"train {source} further with load_policy"
        )
    return record, start


def _resolve_steps(record: Record, config: TrainingConfig, steps: int | None) -> int:
    steps = record.get("steps", config.steps) if steps is None else checks.validate_integer("steps", steps, 0)
    if config.max_steps is not None and steps > config.max_steps:
        raise ValueError(
            f"steps must be at most {config.max_steps} on this env, got {steps}: Stable-Baselines3 stores "
            "actions as float32, which corrupts indices above 2**24"
        )
    return steps


def _create_tensorboard_logger(directory: Path) -> Logger:
    try:
        return Logger(str(directory), [TensorBoardOutputFormat(str(directory))])
    except AssertionError:
        raise ValueError("--tensorboard needs TensorBoard: pip install tensorboard") from None
