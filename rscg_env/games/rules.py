"""Rules that restrict which coalitions may form. They store no table, so they suit any player count."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rscg_env import checks
from rscg_env.games.coalitions import validate_name, validate_names

# Sets of players, each given by number or by name. After `Rules.resolve`, all by number.
Groups = Sequence[Sequence[Any]]


@dataclasses.dataclass(frozen=True, init=False)
class Rules:
    """What every group of a structure must satisfy. A player is a number from 0, or a name in the game.

    Args:
        sizes: one size, or (min, max). The maximum may be None.
        apart: sets of players, such as [(0, 1)]. No two of a set may share a group.
        together: sets of players. All of a set must be in one group.
        graph: edges, such as [(0, 1), (1, 2)]. A group must be connected by edges between its own members.
    """

    sizes: tuple[int, int | None] | None
    apart: Groups
    together: Groups
    graph: Groups | None

    def __init__(
        self,
        sizes: int | Sequence[int | None] | None = None,
        apart: Iterable[Iterable[int | str]] = (),
        together: Iterable[Iterable[int | str]] = (),
        graph: Iterable[Iterable[int | str]] | None = None,
    ) -> None:
        validated = {
            "sizes": None if sizes is None else _validate_sizes(sizes),
            "apart": _validate_groups("apart", apart),
            "together": _validate_groups("together", together),
            "graph": None if graph is None else _validate_groups("graph", graph),
        }
        for name, value in validated.items():
            object.__setattr__(self, name, value)  # the dataclass is frozen

    def __repr__(self) -> str:
        return f"Rules({', '.join(f'{name}={value}' for name, value in self.to_dict().items())})"

    def to_dict(self) -> dict[str, Any]:
        """The rules that are set, serializable as JSON or TOML. `Rules(**result)` restores them."""
        serializable: dict[str, Any] = {}
        if self.sizes is not None:
            min_size, max_size = self.sizes
            serializable["sizes"] = min_size if min_size == max_size else [min_size, max_size]
        groups_by_rule = {"apart": self.apart or None, "together": self.together or None, "graph": self.graph}
        for name, groups in groups_by_rule.items():
            if groups is not None:
                serializable[name] = [list(group) for group in groups]
        return serializable

    def resolve(self, n_players: int, names: Sequence[str] | None = None) -> Rules:
        """These rules for a game of `n_players`, with numbers in place of its `names`.

        Raises ValueError for an unknown player, and for rules that directly contradict each other.
        """
        names = validate_names(names, n_players)

        def resolve_groups(groups: Groups) -> list[list[int]]:
            return [[_resolve_player(player, names) for player in group] for group in groups]

        graph = None if self.graph is None else resolve_groups(self.graph)
        rules = Rules(self.sizes, resolve_groups(self.apart), resolve_groups(self.together), graph)
        rules._check_consistency(names)
        return rules

    def get_size_range(self, n_players: int) -> tuple[int, int]:
        """The minimum and maximum group size."""
        min_size, max_size = self.sizes or (1, None)
        return min_size, min(max_size or n_players, n_players)

    def list_units(self, n_players: int) -> list[list[int]]:
        """The players, split into the sets that must stay together, by lowest member. For resolved rules."""
        return _find_components(range(n_players), self.together)

    def _check_consistency(self, names: Sequence[str]) -> None:
        n_players = len(names)
        min_size, max_size = self.get_size_range(n_players)
        if n_players // min_size * max_size < n_players:
            requested = self.to_dict()["sizes"]
            sizes = (
                requested if isinstance(requested, int) else f"{min_size} to {requested[1] or 'any number'}"
            )
            raise make_infeasibility_error(f"{n_players} players cannot be split into groups of {sizes}")
        for unit in self.list_units(n_players):
            if len(unit) > max_size:
                raise make_infeasibility_error(
                    f"{_format_players(unit, names)} must be together, but a group holds at most {max_size}"
                )
            for players in self.apart:
                if len(conflicting := sorted(set(unit).intersection(players))) > 1:
                    raise make_infeasibility_error(
                        f"{_format_players(conflicting, names)} must be both together and apart"
                    )
        for players in self.apart:
            if len(players) > n_players // min_size:
                raise make_infeasibility_error(
                    f"{_format_players(players, names)} must be apart, but there is room for only "
                    f"{n_players // min_size} group(s) of {min_size} or more"
                )


type RulesLike = Rules | Mapping[str, Any] | None


def convert_to_rules(rules: RulesLike) -> Rules:
    """A `rules` argument as `Rules`. None allows everything."""
    if isinstance(rules, Rules):
        return rules
    if rules is None:
        return NO_RULES
    if not isinstance(rules, Mapping):
        raise ValueError(f"rules must be Rules, or a dict such as {{'sizes': 2}}, got {rules!r}")
    for name in rules:
        checks.validate_choice("rule", name, (field.name for field in dataclasses.fields(Rules)))
    return Rules(**rules)


def make_infeasibility_error(reason: str) -> ValueError:
    return ValueError(f"the rules allow no structure: {reason}")


def _validate_sizes(sizes: object) -> tuple[int, int | None]:
    if not isinstance(sizes, Iterable) or isinstance(sizes, str):
        size = checks.validate_integer("sizes, unless it is (min, max),", sizes, 1)
        return size, size
    # A set or a range would not denote a minimum and a maximum.
    if not isinstance(sizes, tuple | list) or len(sizes) != 2:
        raise ValueError(f"sizes must be one size or (min, max), got {sizes!r}")
    min_size = checks.validate_integer("the minimum size", sizes[0], 1)
    return min_size, None if sizes[1] is None else checks.validate_integer(
        "the maximum size", sizes[1], min_size
    )


def _validate_groups(rule: str, groups: object) -> Groups:
    validated = []
    for group in _validate_iterable(rule, groups):
        players = tuple(
            validate_name(player)
            if isinstance(player, str)
            else checks.validate_integer(f"a player in {rule}", player, 0)
            for player in _validate_iterable(rule, group)
        )
        if len(players) < 2 or len(set(players)) < len(players) or (rule == "graph" and len(players) > 2):
            expected = "two" if rule == "graph" else "two or more"
            raise ValueError(f"each entry of {rule} must hold {expected} different players, got {group!r}")
        validated.append(players)
    return tuple(validated)


def _validate_iterable(rule: str, items: object) -> Iterable[object]:
    if not isinstance(items, Iterable) or isinstance(items, str | dict):
        raise ValueError(f"{rule} must be a list of pairs of players, such as [(0, 1)]; it has {items!r}")
    return items


def _resolve_player(player: int | str, names: Sequence[str]) -> int:
    # The command line gives indices as text. If any player's name is numeric, text is always a name.
    if isinstance(player, str) and not (player.isdecimal() and not any(map(str.isdecimal, names))):
        return names.index(checks.validate_choice("player", player, names))
    return checks.validate_integer("a player in the rules", int(player), 0, len(names) - 1)


def _find_components(players: Iterable[int], links: Iterable[Sequence[int]]) -> list[list[int]]:
    """`players`, split into the sets that `links` connect."""
    component = {player: [player] for player in players}
    for link in links:
        merged = sorted({player for end in link for player in component[end]})
        component.update(dict.fromkeys(merged, merged))
    return [members for player, members in component.items() if player == members[0]]


def _format_players(players: Sequence[int], names: Sequence[str]) -> str:
    return f"players {', '.join(names[player] for player in players[:-1])} and {names[players[-1]]}"


NO_RULES = Rules()
