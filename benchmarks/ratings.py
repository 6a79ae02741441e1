"""How well do ratings predict? Run as `python -m benchmarks.ratings [LOG ...]`.

Without arguments, it simulates leagues whose divisions rarely meet, and compares with the true skills.

With logs of two-sided matches, it needs `pip install openskill trueskill`. Every method rates the earliest
three quarters of a log, and then predicts the decisive matches of the rest without further updates. For the
two libraries, a split of the same kind within the earlier rows tunes beta, tau, OpenSkill's model and margin,
and a slope and a home advantage on the log-odds. `fit_ratings` runs with its defaults.
"""

import dataclasses
import itertools
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, log_expit, logit, ndtr
lazy import trueskill
lazy from openskill import models as openskill

import rscg_env as rs
from rscg_agents.advice import fit_ratings
from rscg_env.io.log import Log

# Players, divisions, the size of a side, and matches.
LEAGUES = [(12, 2, 2, 200), (40, 2, 1, 800), (60, 3, 2, 1500), (120, 4, 5, 4000)]
CROSS_DIVISION_SHARE = 0.05
PROBABILITY_EDGES = [0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
SIGMA = 25 / 3  # both libraries' default; only the ratios of beta and tau to it matter


def build_log(sides, scores, n_players):
    """The log of matches between `sides` [matches, 2, size] that ended in `scores` [matches, 2]."""
    starts = np.arange(0, sides.size + 1, sides.shape[2])
    membership = sparse.csr_array(
        (np.ones(sides.size, bool), sides.ravel(), starts), (scores.size, n_players)
    )
    names = tuple(f"p{player}" for player in range(n_players))
    return Log(names, membership, scores.ravel().astype(float), np.arange(scores.size) // 2)


def simulate_league(n_players, division_count, size, match_count, outcome, rng):
    """True skills [players], sides [matches, 2, size], scores [matches, 2] and the true win probabilities.

    Divisions are 2 stds of skill apart. `outcome` is "scores" for normal scores, or "wins" for logistic wins.
    """
    division_size = n_players // division_count
    skills = (rng.normal(size=n_players) + 2 * (np.arange(n_players) // division_size)) * 0.8 / np.sqrt(size)
    is_mixed = rng.random(match_count) < CROSS_DIVISION_SHARE
    # A mixed match draws its players from two adjacent divisions.
    offsets = division_size * rng.integers(division_count - is_mixed)
    keys = rng.random((match_count, 2 * division_size))
    keys[~is_mixed, division_size:] = np.inf
    sides = (keys.argsort(axis=1)[:, : 2 * size] + offsets[:, None]).reshape(match_count, 2, size)
    leads = skills[sides].sum(axis=2) @ [1, -1]
    if outcome == "wins":
        wins = rng.random(match_count) < expit(leads)
        return skills, sides, np.c_[wins, ~wins], expit(leads)
    scores = rng.normal(15 + np.c_[leads, -leads], 2.5)
    return skills, sides, scores, ndtr(2 * leads / (2.5 * np.sqrt(2)))


def evaluate_league(league, outcome, seed):
    """The coverage of 95% intervals, and the expected log loss on 300 new matches over the truth's."""
    n_players, match_count = league[0], league[-1]
    skills, sides, scores, truth = simulate_league(
        *league[:-1], match_count + 300, outcome, np.random.default_rng(seed)
    )
    ratings = fit_ratings(build_log(sides[:match_count], scores[:match_count], n_players))
    errors = (ratings.skills.mean - skills + skills.mean()) / ratings.skills.deviation
    predicted = np.array(
        [ratings.predict_win_probability(*match) for match in np.array(ratings.names)[sides[match_count:]]]
    )
    truth = truth[match_count:]
    loss, true_loss = (np.mean(truth * np.log(p) + (1 - truth) * np.log1p(-p)) for p in (predicted, truth))
    return np.mean(np.abs(errors) < 1.96), loss / true_loss


def report_simulations():
    print("| players | divisions | side | matches | outcome | coverage | log loss over the truth's |")
    for league, outcome in itertools.product(LEAGUES, ["scores", "wins"]):
        seeds = range(max(480 // league[0], 10))
        coverage, ratio = np.mean([evaluate_league(league, outcome, seed) for seed in seeds], axis=0)
        print("|", " | ".join(map(str, league)), f"| {outcome} | {coverage:.1%} | {ratio:.3f} |", flush=True)


def predict_with_trueskill(teams, scores, train_count, beta, tau):
    """The first side's win probability in each match after the first `train_count`."""
    draw_share = np.mean(scores[:train_count, 0] == scores[:train_count, 1])
    model = trueskill.TrueSkill(sigma=SIGMA, beta=beta, tau=tau, draw_probability=draw_share)
    ratings = rate_matches(
        teams,
        scores[:train_count],
        model.create_rating,
        lambda sides, score: model.rate(sides, ranks=[-value for value in score]),
    )
    probabilities = []
    for first, second in teams[train_count:]:
        lead = sum(ratings[player].mu for player in first) - sum(ratings[player].mu for player in second)
        variance = sum(ratings[player].sigma ** 2 + beta**2 for player in first + second)
        probabilities.append(ndtr(lead / np.sqrt(variance)))
    return np.array(probabilities)


def predict_with_openskill(model_class, margin, teams, scores, train_count, beta, tau):
    model = model_class(sigma=SIGMA, beta=beta, tau=tau, margin=margin)
    ratings = rate_matches(
        teams, scores[:train_count], model.rating, lambda sides, score: model.rate(sides, scores=score)
    )
    matches = ([[ratings[player] for player in side] for side in match] for match in teams[train_count:])
    return np.array([model.predict_win(match)[0] for match in matches])


def rate_matches(teams, scores, create_rating, rate_match):
    """Each player's rating after the first `len(scores)` matches."""
    ratings = {player: create_rating() for first, second in teams for player in first + second}
    for match, score in zip(teams, scores.tolist(), strict=False):
        updated = rate_match([[ratings[player] for player in side] for side in match], score)
        ratings.update(zip(itertools.chain(*match), itertools.chain(*updated), strict=True))
    return ratings


def compute_log_loss(log_odds, scores):
    signs = np.sign(scores @ [1, -1])
    return -log_expit(signs * log_odds)[signs != 0].mean()


def predict_with_tuning(predictors, teams, scores, train_count, has_home):
    """The log-odds of the held-out matches, from the predictor and parameters that validate best."""
    split = train_count * 3 // 4

    def predict_features(predict, log_parameters, start, end):
        probabilities = predict(teams[:end], scores, start, *SIGMA * np.exp(log_parameters))
        return np.c_[logit(np.clip(probabilities, 1e-9, 1 - 1e-9)), np.full(end - start, has_home)]

    def fit_calibration(predict, log_parameters):
        features = predict_features(predict, log_parameters, split, train_count)
        return optimize.minimize(
            lambda weights: compute_log_loss(features @ weights, scores[split:train_count]), [1, 0]
        )

    candidates = []
    for predict in predictors:
        options = {"maxfev": 24, "initial_simplex": np.log([[0.5, 0.01], [1.2, 0.01], [0.7, 0.06]])}
        result = optimize.minimize(
            lambda values, predict=predict: fit_calibration(predict, values).fun,
            [0, 0],
            method="Nelder-Mead",
            options=options,
        )
        candidates.append((result.fun, predict, result.x))
    _, predict, log_parameters = min(candidates, key=lambda candidate: candidate[0])
    return (
        predict_features(predict, log_parameters, train_count, len(teams))
        @ fit_calibration(predict, log_parameters).x
    )


def predict_with_ratings(log, rows, teams, train_count):
    """The log-odds of the held-out matches. `rows` [matches, 2] are indices into `log`."""
    train_rows = rows[:train_count].ravel()
    players = np.flatnonzero(log.membership[train_rows].sum(axis=0))
    train_log = Log(
        tuple(log.names[player] for player in players),
        log.membership[train_rows][:, players],
        log.scores[train_rows],
        np.arange(len(train_rows)) // 2,
        lambda: log.days()[train_rows],
    )
    predict = partial(fit_ratings(train_log).predict_win_probability, home=True, newcomers=set(log.names))
    return logit([predict(*match) for match in teams[train_count:]])


def evaluate_log(path):
    """Print the log losses. Returns the log-odds that `fit_ratings` gave each held-out winner."""
    log = rs.read_log(path, separator="+")
    rows = np.argsort(log.matches, kind="stable").reshape(-1, 2)  # the log is in chronological order
    members = np.split(np.array(log.names)[log.membership.indices], log.membership.indptr[1:-1])
    teams = [(members[first].tolist(), members[second].tolist()) for first, second in rows]
    scores, train_count = log.scores[rows], len(rows) * 3 // 4
    has_home = np.any(scores[:, 0] < scores[:, 1])  # otherwise the winner is listed first
    wins_only = dataclasses.replace(log, scores=(np.sign(log.scores - log.scores[log.opponents]) + 1) / 2)
    variants = [
        (openskill.PlackettLuce, 0),
        (openskill.PlackettLuce, 1),
        (openskill.ThurstoneMostellerFull, 0),
    ]
    predictions = [
        predict_with_ratings(log, rows, teams, train_count),
        predict_with_ratings(wins_only, rows, teams, train_count),
        predict_with_tuning(
            [partial(predict_with_openskill, *variant) for variant in variants],
            teams,
            scores,
            train_count,
            has_home,
        ),
        predict_with_tuning([predict_with_trueskill], teams, scores, train_count, has_home),
    ]
    rated = {player for first, second in teams[:train_count] for player in first + second}
    is_rated = np.array([rated.issuperset(first + second) for first, second in teams[train_count:]])
    for label, mask in (("all", slice(None)), ("no newcomer", is_rated)):
        losses = [
            f"{compute_log_loss(log_odds[mask], scores[train_count:][mask]):.4f}" for log_odds in predictions
        ]
        print(f"| {Path(path).stem} | {len(rows):,} | {label} | {' | '.join(losses)} |", flush=True)
    signs = np.sign(scores[train_count:] @ [1, -1])
    return (signs * predictions[0])[signs != 0]


def report_logs(paths):
    print("| log | matches | held out | fit_ratings | without margins | OpenSkill | TrueSkill |")
    log_odds = np.concatenate([evaluate_log(path) for path in paths])
    stated = expit(np.abs(log_odds))
    print("\n| the favourite's probability | matches | stated | won |")
    for lower, upper in itertools.pairwise(PROBABILITY_EDGES):
        in_bin = (lower < stated) & (stated <= upper)
        won = np.mean(log_odds[in_bin] > 0)
        print(f"| {lower:.0%} to {upper:.0%} | {in_bin.sum():,} | {stated[in_bin].mean():.1%} | {won:.1%} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        report_logs(sys.argv[1:])
    else:
        report_simulations()
