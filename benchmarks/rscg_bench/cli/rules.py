"""Parsing of rules from command-line options."""

import re
from collections.abc import Sequence

from rscg_env.games.rules import Rules, RulesLike, convert_to_rules


def parse_rules(
    sizes: str | None = None,
    apart: Sequence[str] | None = None,
    together: Sequence[str] | None = None,
    default: RulesLike = None,
) -> Rules:
    """Rules from a command's options. What is not given comes from `default`.

    `sizes` is "4", "3-5" or "any". Each of `apart` and `together` is a text such as "Ana+Bo" or "0,1".
    """
    fields = convert_to_rules(default).to_dict()
    if sizes is not None:
        fields["sizes"] = _parse_sizes(sizes)
    for name, texts in (("apart", apart), ("together", together)):
        if texts:
            fields[name] = [_parse_players(name, text) for text in texts]
    return Rules(**fields)


def split_players(text: str) -> list[str]:
    """The players in a command's text. They are joined by + or, if there is none, by commas."""
    return [player.strip() for player in text.split("+" if "+" in text else ",")]


def _parse_sizes(text: str) -> tuple[int, int] | None:
    if text.strip().lower() == "any":
        return None
    match = re.fullmatch(r"\s*([0-9]+)\s*(?:[-–]\s*([0-9]+)\s*)?", text)
    if not match:
        raise ValueError(f"--sizes takes a size such as 4, a range such as 3-5, or any; got {text!r}")
    return int(match[1]), int(match[2] or match[1])


def _parse_players(option: str, text: str) -> list[str]:
    players = split_players(text)
    if len(players) < 2 or not all(players):
        raise ValueError(f"--{option} takes two or more players, such as Ana+Bo or 0,1; got {text!r}")
    return players
