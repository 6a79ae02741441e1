"""Weighted voting games."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.base import MarginalRanges, PooledGame, make_read_only
from rscg_env.games.coalitions import build_additive_table, validate_names
from rscg_env.limits import MAX_PLAYERS

ExactNumber = int | Fraction
MAX_RULES = 16
_MAX_TOTAL = 1 << 62


class VotingRule(NamedTuple):
    """One condition for winning, exactly as it was given."""

    name: str
    weights: tuple[ExactNumber, ...]
    quota: ExactNumber


class VotingGame(PooledGame):
    """A coalition wins, and is worth 1, when it meets every quota and holds every voter with a veto.

    Args:
        weights: a weight per voter, [n]; or for several rules a row of them per rule, [rules, n].
            Decimals are exact: 0.7 + 0.1 meets a quota of 0.8.
        quota: the least weight that wins, or a list of one per rule. Each is a number, a percentage of the
            total such as "60%", or "majority" (strictly over half).
        names: the voters' names, by default "0", "1", ...
        vetoes: the voters, by name or number, without whom no coalition wins.
        blockers: the fewest voters who can block, vetoes aside. If fewer stay out, a coalition wins whatever
            its weight. It is 4 in the Council of the EU.
        rule_names: what each rule counts, such as "population".

    In integers, vetoes included, the game is a sum of `terms`: each is a sign, and the thresholds
    [n_rules] that the sums of `rows` [n_rules, n] must all reach. Without `blockers` there is one term.
    """

    def __init__(
        self,
        weights: Iterable[object],
        quota: object,
        names: Iterable[str] | None = None,
        *,
        vetoes: Iterable[str | int] = (),
        blockers: int = 1,
        rule_names: Iterable[str] | None = None,
    ) -> None:
        weight_rows = _parse_weight_rows(weights)
        quotas = [quota] if isinstance(quota, str) or not np.iterable(quota) else list(quota)
        if len(quotas) != len(weight_rows):
            raise ValueError(f"each row of weights needs one quota, got {len(quotas)} for {len(weight_rows)}")
        super().__init__(
            checks.validate_integer("the number of voters", len(weight_rows[0]), 1, MAX_PLAYERS), names
        )
        validated_rule_names = (
            validate_names(rule_names, len(weight_rows))
            if rule_names is not None
            else _get_default_rule_names(len(weight_rows))
        )
        self.rules = tuple(map(_parse_rule, validated_rule_names, weight_rows, quotas, strict=True))
        self.vetoes = tuple(sorted(set(resolve_player_indices(vetoes, self.names))))
        self.blockers = checks.validate_integer("blockers", blockers, 1, self.n_players)
        rules = [_scale_to_integers(rule) for rule in self.rules]
        if self.blockers > 1:
            rules.append(([1] * self.n_players, self.n_players - self.blockers + 1))
        rows, thresholds = zip(
            *(_round_to_int64(*rule) for rule in _add_vetoes(rules, self.vetoes)), strict=True
        )
        self.rows: Ints = make_read_only(np.array(rows, np.int64))
        self.n_rules, self.threshold = len(rows), thresholds[0]
        self.amounts: Ints = self.rows[0] if self.n_rules == 1 else self.rows.T
        all_thresholds = np.array(thresholds, np.int64)
        self.terms = [(1, all_thresholds)]
        # Inclusion–exclusion: a coalition wins by the quotas, or because too few voters remain to block.
        if self.blockers > 1:
            index, n_quotas = np.arange(self.n_rules), len(self.rules)
            self.terms = [
                (1, all_thresholds * (index != n_quotas)),
                (1, all_thresholds * (index >= n_quotas)),
                (-1, all_thresholds),
            ]

    @property
    def weights(self) -> Floats:
        """[n], or [rules, n] for several rules."""
        weights = np.array([rule.weights for rule in self.rules], np.float64)
        return np.asarray(weights if len(weights) > 1 else weights[0])

    @property
    def quota(self) -> float | Floats:
        """A number, or [rules] for several rules."""
        quotas = [float(rule.quota) for rule in self.rules]
        return np.array(quotas) if len(quotas) > 1 else quotas[0]

    def _evaluate_totals(self, totals: Ints) -> Floats:
        if self.n_rules == 1:
            return np.asarray(totals >= self.threshold, np.float64)
        return np.asarray(
            sum(sign * (totals >= thresholds).all(axis=-1) for sign, thresholds in self.terms), np.float64
        )

    def _build_table(self) -> Floats:
        """A rule at a time, since the totals of all rules at once would take gigabytes."""
        table = np.zeros(1 << self.n_players)
        for sign, thresholds in self.terms:
            is_met = reduce(
                np.logical_and,
                (
                    build_additive_table(row) >= threshold
                    for row, threshold in zip(self.rows, thresholds, strict=True)
                ),
            )
            table += np.int8(sign) * is_met
        return table

    def compute_marginals(self, coalitions: Bools, players: Ints) -> Floats:
        if self.n_rules == 1:
            return super().compute_marginals(coalitions, players)
        player_amounts = self.amounts[players]
        totals_without = (coalitions @ self.amounts)[:, None] - coalitions[:, players, None] * player_amounts
        return self._evaluate_totals(totals_without + player_amounts) - self._evaluate_totals(totals_without)

    def compute_marginal_ranges(self) -> MarginalRanges:
        return _get_binary_ranges(self.n_players)


def resolve_player_indices(players: Iterable[str | int], names: Sequence[str]) -> list[int]:
    """The indices of players who are given by name or by number."""
    return [
        names.index(checks.validate_choice("player", player, names))
        if isinstance(player, str)
        else checks.validate_integer("a player's number", player, 0, len(names) - 1)
        for player in ([players] if isinstance(players, str) or not np.iterable(players) else players)
    ]


@lru_cache(maxsize=8)
def _get_binary_ranges(n: int) -> MarginalRanges:
    return MarginalRanges(
        make_read_only(np.zeros(n)), make_read_only(np.ones(n)), make_read_only(np.ones(n, np.bool_))
    )


def parse_exact_number(name: str, value: object) -> ExactNumber:
    """The number as it was written: 0.1 is one tenth, not the nearest binary fraction."""
    if type(value) is int:
        return value
    try:
        # Fraction would spend minutes expanding an exponent such as 1e999999999.
        if abs(int(str(value).lower().partition("e")[2] or 0)) > 300:
            raise ValueError
        number = Fraction(str(value))
    except ValueError, ZeroDivisionError:
        raise ValueError(f"{name} must be a finite number, got {value!r}") from None
    return number.numerator if number.denominator == 1 else number


def _get_default_rule_names(count: int) -> list[str]:
    return [f"votes {index + 1}" for index in range(count)] if count > 1 else ["votes"]


def _parse_weight_rows(weights: object) -> list[list[ExactNumber]]:
    if isinstance(weights, np.ndarray) and weights.dtype.kind in "iu" and weights.ndim == 1:
        return [weights.tolist()]
    if isinstance(weights, str | Mapping) or not np.iterable(weights):
        raise ValueError(f"weights must be a list of one weight per voter, got {type(weights).__name__}")
    entries = list(weights)
    has_rows = entries and all(np.iterable(row) and not isinstance(row, str | Mapping) for row in entries)
    checks.validate_integer("the number of rules", len(entries) if has_rows else 1, 1, MAX_RULES)
    rows = [
        [parse_exact_number("a weight", weight) for weight in row]
        for row in (entries if has_rows else [entries])
    ]
    if len(set(map(len, rows))) > 1:
        raise ValueError(f"every rule needs one weight per voter, got rows of {list(map(len, rows))}")
    return rows


def _parse_rule(name: str, weights: list[ExactNumber], quota: object) -> VotingRule:
    if min(weights) < 0:
        raise ValueError(f"weights must not be negative, got {float(min(weights)):g}")
    text, total = quota.strip().lower() if isinstance(quota, str) else "", sum(weights)
    if text == "majority":
        denominator = _compute_common_denominator(weights)
        min_majority = total * denominator // 2 + 1
        exact_quota = min_majority if denominator == 1 else Fraction(min_majority, denominator)
    elif text.endswith("%"):
        exact_quota = Fraction(parse_exact_number("the quota's percentage", text[:-1]) * total, 100)
    else:
        exact_quota = parse_exact_number("the quota, unless it is a percentage or 'majority',", quota)
        if is_ambiguous_quota(exact_quota, weights):
            raise ValueError(
                f"a quota of {quota} is less than one vote; "
                f"for a share of the total, write {float(100 * exact_quota):g}%"
            )
    if not 0 < exact_quota <= total:
        raise ValueError(
            f"the quota must be above 0 and at most the total of the {name}, {total}, got {quota}"
        )
    return VotingRule(name, tuple(weights), exact_quota)


def is_ambiguous_quota(quota: ExactNumber, weights: Sequence[ExactNumber]) -> bool:
    """Whether a quota such as 0.5 stands beside weights that are not themselves shares."""
    return 0 < quota < 1 and (max(weights) > 1 or _compute_common_denominator(weights) == 1)


def _compute_common_denominator(weights: Sequence[ExactNumber]) -> int:
    return 1 if type(sum(weights)) is int else math.lcm(*(weight.denominator for weight in weights))


def _scale_to_integers(rule: VotingRule) -> tuple[list[int], int]:
    denominator = _compute_common_denominator(rule.weights)
    return [int(weight * denominator) for weight in rule.weights], math.ceil(rule.quota * denominator)


def _add_vetoes(rules: list[tuple[list[int], int]], vetoes: Sequence[int]) -> list[tuple[list[int], int]]:
    """A single rule stays single: a veto is a weight that all the other votes cannot make up for."""
    if not vetoes:
        return rules
    (weights, threshold), holders = rules[0], set(vetoes)
    has_veto, total = [int(voter in holders) for voter in range(len(weights))], sum(weights)
    if len(rules) > 1 or total * (len(vetoes) + 1) > _MAX_TOTAL:
        return [*rules, (has_veto, len(vetoes))]
    adjusted_weights = [weight + total * veto for weight, veto in zip(weights, has_veto, strict=True)]
    return [(adjusted_weights, threshold + total * len(vetoes))]


def _round_to_int64(weights: list[int], threshold: int) -> tuple[list[int], int]:
    """Coarsen weights that are arbitrary floats, rounding so that every winning coalition still wins."""
    if sum(weights) <= _MAX_TOTAL:
        return weights, threshold
    step = sum(weights) // _MAX_TOTAL + 1
    if min(weight for weight in weights if weight) < step << 20:
        raise ValueError("the weights differ too much in size to be added exactly: round them to 12 digits")
    return [-(-weight // step) for weight in weights], max(threshold // step, 1)
