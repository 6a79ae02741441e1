"""A voting body from a table with a row for each voter."""

import re
from collections.abc import Mapping
from fractions import Fraction
from itertools import compress

from rscg_env.games.voting import ExactNumber, VotingGame, parse_exact_number
from rscg_env.io import roles, vocabulary
from rscg_env.io.options import split_items
from rscg_env.io.players import find_typos, register_names
from rscg_env.io.table import Column, Table, filter_by_words
from rscg_env.io.text import casefold_text, normalize_text, prefix_errors, quote_value
from rscg_env.io.totals import compute_rounding_error, drop_voter_total
from rscg_env.limits import MAX_PAYOFF, MAX_PLAYERS

MEMBERS = "members"  # the rule that counts voters, and needs no weights


def parse_quotas(quota: object) -> dict[str | None, object]:
    """Key a quota, a list such as ["population=65%"] or a dict by rule. None is the unnamed rule."""
    if isinstance(quota, Mapping):
        return {str(rule): value for rule, value in quota.items()}
    quotas: dict[str | None, object] = {}
    for item in quota if isinstance(quota, list | tuple) else [] if quota is None else [quota]:
        rule, equals, value = item.rpartition("=") if isinstance(item, str) else ("", "", item)
        if (key := rule.strip() if equals else None) in quotas:
            raise ValueError("one rule has two quotas: name each one's column, as in --quota population=65%")
        quotas[key] = value
    return quotas


def validate_quota[T](quota: T | None) -> T:
    if quota is None:
        raise ValueError("a voting body needs a quota (--quota, or quota= in Python): 12, 60% or majority")
    if isinstance(quota, str) and "/" in quota and "%" not in quota:
        raise ValueError(f"the quota {quote_value(quota)} could be a weight or a share: two thirds is 200/3%")
    return quota


def read_voting_table(table: Table) -> VotingGame:
    options, veto = table.options, _find_veto_column(table)
    names, quotas = roles.find_name_column(table), parse_quotas(options.quota) or {None: None}
    rules = _find_rule_columns(table, list(quotas), bool(veto))
    columns = table.assign_role("weights", list(filter(None, rules)))
    drop_voter_total(table, names, columns)
    voters = register_names(zip(map(normalize_text, names.cells), table.lines, strict=True), MAX_PLAYERS)
    table.notes += find_typos(voters, dict.fromkeys(voters, ()), min_length=5)  # Iran is no typo for Iraq
    numerals = dict(zip(columns, table.parse_numerals(columns), strict=True))
    weights = [
        _parse_weights(column, numerals[column], quota, table.is_workbook) if column else [1] * len(voters)
        for column, quota in zip(rules, quotas.values(), strict=True)
    ]
    vetoes = list(compress(voters, veto[0].parse_booleans())) if veto else split_items(options.veto, voters)
    rule_names = [(column.heading or "votes") if column else MEMBERS for column in rules]
    return VotingGame(
        weights,
        list(map(validate_quota, quotas.values())),
        voters,
        vetoes=vetoes,
        blockers=1 if options.blockers is None else options.blockers,
        rule_names=rule_names if len(rules) > 1 else None,
    )


def _find_veto_column(table: Table) -> list[Column]:
    """Assign the column that --veto names, unless it names voters; by default the one headed `veto`."""
    columns = [*table.find_column(name) for name in split_items(table.options.veto)]
    for column in [] if table.options.veto else filter_by_words(table.columns, {"veto", "vetoes"}):
        if set(column.words) <= vocabulary.VETO:
            columns.append(column)
        elif column.is_boolean:
            hint = f"If it does, pass {table.format_option('--veto', [column])}; if not, --veto NAME[,NAME…]"
            raise ValueError(f"it is not clear whether yes under {column} gives a veto. {hint}")
    if len(columns) > 1:
        raise ValueError(f"both {columns[0]} and {columns[1]} could hold the vetoes: choose one with --veto")
    return table.assign_role("vetoes", columns)


def _find_rule_columns(table: Table, rules: list[str | None], has_vetoes: bool) -> list[Column | None]:
    """Return each rule's column of weights, or None where every member has one vote."""
    columns: dict[str | None, Column | None] = dict.fromkeys(rules)
    for rule in rules:
        if rule is not None and (casefold_text(rule) != MEMBERS or table.find_column(rule)):
            columns[rule] = table.assign_role("weights", table.select_columns([rule]))[0]
    others = [column for column in table.get_unassigned("text", "numbers") if not column.is_label]
    has_digits = any(re.search(r"\d", "".join(column.cells)) for column in others)
    if None in rules and (table.options.value or has_digits or not has_vetoes):
        columns[None] = roles.find_value_column(table, "weight")
    elif table.options.value:
        raise ValueError("the column of --value has no quota: add a --quota that names no column")
    return list(columns.values())


def _parse_weights(column: Column, texts: list[str], quota: object, is_workbook: bool) -> list[ExactNumber]:
    """Return exact weights. If they are percentages of a larger whole, a `quota` in % is ambiguous."""
    weights = []
    for line, text in zip(column.lines, texts, strict=True):
        with prefix_errors(f"line {line}"):
            weights.append(parse_exact_number("the weight", text))
            if not 0 <= weights[-1] <= MAX_PAYOFF:
                raise ValueError(f"the weight must be from 0 to {MAX_PAYOFF:g}, got {quote_value(text)}")
    total = Fraction(sum(weights))
    is_percent = bool(re.search(r"%|percent|\bpct\b", f"{column.unit} {column.heading}".lower()))
    is_fraction = total < 1.02 and not column.unit and (is_percent or is_workbook)  # which stores 45% as 0.45
    whole = 1 if is_fraction else 100
    is_partial = abs(float(total) - whole) > min(compute_rounding_error(texts), 0.02 * whole)
    if (is_percent or is_fraction) and is_partial and str(quota).strip().endswith("%"):
        share = parse_exact_number("the quota's percentage", str(quota).strip()[:-1])
        raise ValueError(
            f"the shares under {column} sum to {float(100 * total / whole):g}%, so the quota {quota} is "
            f"ambiguous. For that part of all shares, pass --quota {float(share * whole / 100):.12g}; "
            f"of those listed, --quota {float(share * total / 100):.12g}"
        )
    return weights
