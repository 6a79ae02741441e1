"""One task per env. A new env needs one module here, and one entry in `TASKS`."""

import gymnasium as gym

from rscg_bench.tasks.bargaining import BargainingTask
from rscg_bench.tasks.base import EnvTask, Options, Task, make_single_env
from rscg_bench.tasks.intervals import IntervalsTask
from rscg_bench.tasks.markov import MarkovTask
from rscg_bench.tasks.repeated import RepeatedTask
from rscg_bench.tasks.teams import TeamsTask
from rscg_env import checks

TASKS: dict[str, Task] = {
    "rscg": RepeatedTask(),
    "markov-shapley": MarkovTask(),
    "teams": TeamsTask(),
    "bargaining": BargainingTask(),
    "intervals": IntervalsTask(),
}
DEFAULT_ENV = "rscg"
ENV_TASKS = {name: task for name, task in TASKS.items() if isinstance(task, EnvTask)}


def find_task(env: str, options: Options = frozendict()) -> Task:
    """The task for a key of `TASKS`, or for a registered id such as "RSCGHard-v0" or "lab:Lab-v0"."""
    return TASKS[env] if env in TASKS else find_env_task(env, options)


def find_env_task(env: str, options: Options = frozendict()) -> EnvTask:
    """As `find_task`, for Gymnasium envs only. A user's id is made with `options`, to find the env inside."""
    task_classes = {task.spec.entry_point: type(task) for task in ENV_TASKS.values()}
    known_tasks = ENV_TASKS | {
        env_id: task_classes[spec.entry_point](env_id)
        for env_id, spec in gym.registry.items()
        if spec.entry_point in task_classes
    }
    if env in known_tasks or (":" not in env and env not in gym.registry):
        return known_tasks[checks.validate_choice("env", env, known_tasks, ", or module:Id-v0")]
    inner_env = make_single_env(env, options).unwrapped
    if (name := getattr(inner_env, "task", None)) not in tuple(ENV_TASKS):
        raise ValueError(
            f"{env} must wrap or subclass an env of rscg_env, but its unwrapped env is {inner_env}"
        )
    return type(ENV_TASKS[str(name)])(env)
