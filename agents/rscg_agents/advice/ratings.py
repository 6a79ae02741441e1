"""Players' ratings from a log of matches, and the predictions that follow from them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from rscg_agents.advice.matches import compute_row_weights, extract_matches, extract_scores
from rscg_agents.models.ratings.design import Group, encode_pairs
from rscg_agents.models.ratings.inference import RatingSamples, sample_ratings
from rscg_agents.models.ratings.likelihood import NOISE_STD, compute_win_probability, is_ordinal
from rscg_agents.models.teams.regression import GameSamples
from rscg_env import checks
from rscg_env.arrays import Bools, Floats, Ints
from rscg_env.games.pairs import build_pair_matrix, get_pair_indices
from rscg_env.io.log import Log
from rscg_env.seeding import Stream, make_generator
from rscg_env.threads import limit_to_one_thread

# Later matches are more even than past skills suggest: form passes, and similar players are drawn together.
# Tuned on tennis and beach volleyball of 2010 to 2013, and on football of 2000 to 2009.
_FORECAST_SHRINKAGE = 0.88


class Estimate(NamedTuple):
    """A posterior mean and standard deviation, of any shape."""

    mean: Floats
    deviation: Floats

    @classmethod
    def from_samples(cls, samples: Floats, axis: int = 0) -> Self:
        return cls(samples.mean(axis=axis), samples.std(axis=axis))


class Ratings:
    """The result of `fit_ratings`.

    Attributes:
        names: the players, in the order of the log.
        skills: each player's latest skill over that of the average player, [players]. A skill of 1 raises
            the side's score by 1 and lowers the opponent's by 1; if `in_log_odds`, it adds 1 to the log-odds.
        in_log_odds: whether the log has only wins, draws and losses, or margins of at most 3, such as sets.
        home_advantage: what the first side gains, in the unit of `skills`. It is 0 if the log lists the
            winner first.
    """

    def __init__(
        self, names: tuple[str, ...], samples: RatingSamples, unit: float, intercept: Floats
    ) -> None:
        """A team's mean score is `intercept` [samples] + `unit` · its strength in log-odds."""
        self._samples, self._unit, self._intercept = samples, unit, intercept
        self._indices = {name: index for index, name in enumerate(names)}
        self.names, self.in_log_odds = names, samples.margin_unit is None
        self.skills = Estimate.from_samples(unit * samples.skills, axis=1)
        self.home_advantage = unit * float(samples.home_advantage.mean())

    def predict_win_probability(
        self,
        first: Sequence[str],
        second: Sequence[str],
        *,
        home: bool = False,
        newcomers: Collection[str] = (),
    ) -> float:
        """The probability that the side `first` beats the side `second`, given that they do not draw.

        Args:
            first: the names on one side.
            second: the names on the other side.
            home: whether `first` has the advantage of the log's first side.
            newcomers: names that are accepted although they are not in the log.
        """
        win, loss = self._predict_win_and_loss(first, second, home, newcomers)
        return win / (win + loss)

    def predict_draw_probability(
        self,
        first: Sequence[str],
        second: Sequence[str],
        *,
        home: bool = False,
        newcomers: Collection[str] = (),
    ) -> float:
        """The probability of a draw. The arguments are those of `predict_win_probability`."""
        return max(1 - sum(self._predict_win_and_loss(first, second, home, newcomers)), 0.0)

    def sample_games(self, players: Ints, rng: np.random.Generator) -> GameSamples:
        """Posterior samples of the scores of teams of `players`, against opponents of average skill.

        An index of `len(names)` or more is a newcomer.
        """
        samples, count = self._samples, len(players)
        (skills, is_new), (synergies, is_unseen) = self._get_skills(players), self._get_synergies(players)
        for values, has_prior, group in (
            (skills, is_new, Group.SKILL),
            (synergies, is_unseen, Group.SYNERGY),
        ):
            noise = rng.normal(0, samples.scales[group], (has_prior.sum(), values.shape[1] // 2))
            values[has_prior] += np.hstack([noise, -noise])
        size_terms = np.outer(self._unit * samples.extra_player_advantage, np.arange(count + 1))
        size_terms[:, 1:] += self._intercept[:, None]
        # A margin has the noise of two scores, and `unit` is then half of `margin_unit`.
        noise_std = NOISE_STD * np.sqrt(self._unit * (samples.margin_unit or 0.5))
        return GameSamples(
            self._unit * skills.T,
            build_pair_matrix(self._unit * synergies.T, count),
            size_terms,
            np.full(len(size_terms), noise_std),
        )

    def _predict_win_and_loss(
        self, first: Sequence[str], second: Sequence[str], home: bool, newcomers: Collection[str]
    ) -> tuple[float, float]:
        for parameter, side in (("first", first), ("second", second)):
            if isinstance(side, str) or not len(side):
                raise ValueError(f"{parameter} must be a non-empty list of names, got {side!r}")
        names = [*first, *second]
        if len(set(names)) < len(names):
            raise ValueError(f"{max(names, key=names.count)!r} appears more than once in first and second")
        for name in names:
            if name not in self._indices and name not in newcomers:
                checks.validate_choice("player", name, self.names, ", or a name in newcomers")

        samples, signs = self._samples, np.repeat([1, -1], [len(first), len(second)])
        players = np.array([self._indices.get(name, len(self.names)) for name in names])
        skills, is_new = self._get_skills(players)
        leads = signs @ skills + home * samples.home_advantage + signs.sum() * samples.extra_player_advantage
        variance = is_new.sum() * samples.scales[Group.SKILL] ** 2
        for sign in (1, -1):
            synergies, is_unseen = self._get_synergies(players[signs == sign])
            leads += sign * synergies.sum(axis=0)
            variance += is_unseen.sum() * samples.scales[Group.SYNERGY] ** 2
        lead, variance = _FORECAST_SHRINKAGE * leads.mean(), variance + leads.var()
        return (
            compute_win_probability(lead, variance, samples.draw_threshold),
            compute_win_probability(-lead, variance, samples.draw_threshold),
        )

    def _get_skills(self, players: Ints) -> tuple[Floats, Bools]:
        """Samples [players, samples], and which players are newcomers to the communities of the others."""
        is_new = players >= len(self.names)
        skills = self._samples.skills[np.where(is_new, 0, players)]
        peers = np.arange(len(self.names)) if is_new.all() else players[~is_new]
        skills[is_new] = self._samples.newcomer_skills[peers].mean(axis=0)
        return skills, is_new

    def _get_synergies(self, players: Ints) -> tuple[Floats, Bools]:
        """Samples [pairs, samples], and which pairs the model lacks, whose samples are 0."""
        (first, second), pair_keys = get_pair_indices(len(players)), self._samples.pair_keys
        keys = encode_pairs(players[first], players[second])
        indices = np.searchsorted(pair_keys, keys)
        is_unseen = indices == np.searchsorted(pair_keys, keys, side="right")
        synergies = np.zeros((len(keys), self._samples.skills.shape[1]))
        synergies[~is_unseen] = self._samples.synergies[indices[~is_unseen]]
        return synergies, is_unseen


def fit_ratings(log: Log, *, half_life: float | None = None, seed: int | None = 0) -> Ratings:
    """Rate the players of a log of matches, allowing for their teammates and opponents.

    Margins and draws count, and skills may drift over time. Rows that have no opponent are not used.

    Args:
        log: from `read_log`. If it has no dates, its rows are taken to be in chronological order.
        half_life: a match that is this many days older than the latest counts half.
        seed: fixes the posterior samples.
    """
    if not isinstance(log, Log):
        raise ValueError(f"log must be the result of read_log, got {type(log).__name__}")
    rng = make_generator(seed, Stream.AGENT)
    matches = extract_matches(log, compute_row_weights(log, half_life), rng)
    with limit_to_one_thread():
        samples = sample_ratings(matches, rng, ordinal=is_ordinal(matches.margins))
    unit, mean_score = (
        (1.0, 0.0) if samples.margin_unit is None else (samples.margin_unit / 2, log.scores.mean())
    )
    intercept = mean_score - unit * log.team_sizes.mean() * samples.extra_player_advantage
    return Ratings(log.names, samples, unit, intercept)


def fit_score_ratings(log: Log, row_weights: Floats, rng: np.random.Generator) -> Ratings:
    """The same model for a log of scores without opponents, for rosters that are too large for the others."""
    samples = sample_ratings(extract_scores(log, row_weights), rng, ordinal=False)
    unit = samples.margin_unit or 1.0
    return Ratings(log.names, samples, unit, log.scores.mean() + unit * samples.home_advantage)
