"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

lazy from rscg_bench.cli.rules import parse_rules
lazy from rscg_bench.tasks import find_env_task
lazy from rscg_env.paths import expand_user_path

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON for scripts.")]
Workers = Annotated[int, typer.Option(help="Worker processes. The numbers do not depend on it.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Device = Annotated[str | None, typer.Option(help="Where networks run: cpu, cuda or auto.")]

_GAME, _RULES, _MARKOV = "The env and its game", "Rules on who may group with whom", "For markov-shapley"
_BARGAINING = "For bargaining"


def _declare_flag(kind: type, panel: str, help_text: str, metavar: str | None = None) -> object:
    return Annotated[kind | None, typer.Option(help=help_text, rich_help_panel=panel, metavar=metavar)]


Sizes = Annotated[
    str | None, typer.Option(help="The size of every group: 4, 3-5 or any.", rich_help_panel=_RULES)
]
Apart = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Players who never share a group. Repeatable.", rich_help_panel=_RULES),
]
Together = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Players who always share a group. Repeatable.", rich_help_panel=_RULES),
]

# Each flag sets the env's option of the same name, except for those in `_OPTION_NAMES` and the three rules.
_ENV_FLAGS = {
    "env": _declare_flag(
        str,
        _GAME,
        "rscg (the default), markov-shapley, teams, bargaining, or an id: RSCGRouting-v0, module:Id-v0.",
    ),
    "game": _declare_flag(
        str, _GAME, "A family or application, several separated by commas, a game file, or module:name."
    ),
    "players": _declare_flag(int, _GAME, "The number of players."),
    "noise": _declare_flag(float, _GAME, "Scales the noise of the payoffs."),
    "quota": _declare_flag(str, _GAME, "For a voting file: a number, 60% or majority."),
    "horizon": _declare_flag(int, _GAME, "Rounds in an episode."),
    "observe_features": _declare_flag(bool, _GAME, "Add the players' features to the observation."),
    "reward": _declare_flag(str, _GAME, "regret or payoff; for markov-shapley, narrowing or regret."),
    "sizes": Sizes,
    "apart": Apart,
    "together": Together,
    "states": _declare_flag(int, _MARKOV, "States of the chain."),
    "chain": _declare_flag(str, _MARKOV, "dense, ring, sticky or one-way; several separated by commas."),
    "discount": _declare_flag(float, _MARKOV, "Without it, the average criterion."),
    "player": _declare_flag(int, _MARKOV, "Whose value to estimate, from 0."),
    "queries": _declare_flag(int, _MARKOV, "The budget of an episode."),
    "max_queries": _declare_flag(int, _MARKOV, "The most in one step."),
    "confidence": _declare_flag(float, _MARKOV, "Such as 0.95."),
    "interval": _declare_flag(str, _MARKOV, "dci1, dci2, kl or anytime."),
    "opponents": _declare_flag(str, _BARGAINING, "An agent, a checkpoint, module:factory, or self."),
    "proposals": _declare_flag(int, _BARGAINING, "Proposals in a round."),
    "complete_information": _declare_flag(bool, _BARGAINING, "Players observe the true means."),
}
_OPTION_NAMES = {"players": "n_players", "states": "n_states"}


def add_env_options(command: Command) -> Command:
    """Give a command `--env` and the flags for an env's options.

    The command's first two parameters get `--env`, or None, and a dict of the options that were given.
    """

    @functools.wraps(command)
    def run_with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _ENV_FLAGS}
        env = flags.pop("env")
        command(env, _convert_flags(env, flags), **arguments)

    return declare_parameters(
        run_with_flags, list(inspect.signature(command).parameters.values())[2:], _ENV_FLAGS
    )


def declare_parameters(
    command: Command, parameters: list[inspect.Parameter], flags: Mapping[str, object]
) -> Command:
    """Set the signature that Typer reads: `parameters`, then `flags` as keywords that default to None."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in flags.items()]
    command.__signature__ = inspect.Signature([*parameters, *added])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*parameters, *added)}
    return command


def _convert_flags(env: str | None, flags: dict[str, Any]) -> dict[str, Any]:
    rules = {name: flags.pop(name) for name in ("sizes", "apart", "together")}
    options = {_OPTION_NAMES.get(name, name): value for name, value in flags.items() if value is not None}
    if "," in options.get("game", "") and not expand_user_path(options["game"]).exists():
        options["game"] = [name.strip() for name in options["game"].split(",")]
    if "," in options.get("chain", ""):
        options["chain"] = [name.strip() for name in options["chain"].split(",")]
    if any(rule is not None for rule in rules.values()):
        # `--apart` alone must not reset an env's default team size.
        default = find_env_task(env, options).defaults.get("rules") if env else None
        options["rules"] = parse_rules(**rules, default=default).to_dict()
    return options
