"""Evaluating one agent in this process, on the games that an experiment would give it."""

import numpy as np

from rscg_bench.tasks import find_task
from rscg_bench.tasks.base import DEFAULT_BATCH_SIZE, AgentSource, Columns, Options, RunBatch, Task
from rscg_env import checks
from rscg_env.arrays import Floats
from rscg_env.seeding import seed_global_generators


def final_scores(
    env_name: str,
    options: Options,
    agent: AgentSource,
    runs: int,
    seed: int,
    purpose: str = "evaluation",
    **agent_options: object,
) -> Floats:
    """Each run's value of the measure that agents are ranked by, such as cumulative regret, [runs].

    `env_name` and `options` are as in a spec, and `agent` is anything that `make_agent` takes. Run k has the
    game that it has in an experiment with this `seed`; another `purpose` gives other games. `seed` also
    seeds the global generators, which are restored afterwards. Our wrappers are inferred from a model's
    spaces; pass any others, and those of a `module:factory`, as `wrappers=[...]`.
    """
    task = find_task(env_name, options)
    return evaluate_agent(task, options, agent, runs, seed, purpose, agent_options)[task.measures[0].name]


def evaluate_agent(
    task: Task,
    options: Options,
    agent: AgentSource,
    runs: int,
    seed: int,
    purpose: str = "evaluation",
    agent_options: Options | None = None,
) -> Columns:
    """Arrays [runs] of the task's first measure, and of the inputs of `task.compute_score`."""
    batch_size = min(DEFAULT_BATCH_SIZE, task.get_max_batch_size(options))
    all_runs = range(checks.validate_integer("runs", runs, 1))
    batches = [
        RunBatch(
            options, agent, all_runs[start:][:batch_size], seed, agent_options or {}, purpose, score_only=True
        )
        for start in all_runs[::batch_size]
    ]
    load_agent(task, batches[0])
    results = []
    for batch in batches:
        with seed_global_generators(batch.first_agent_seed):
            results.append(task.play_batch(batch))
    return {name: np.concatenate([columns[name] for columns in results]) for name in results[0]}


def load_agent(task: Task, batch: RunBatch) -> None:
    """Build the agent once. A library must be imported before its global generator can be seeded."""
    with seed_global_generators(batch.first_agent_seed):
        task.validate_agent(batch)
