"""Exact voting power, beside power_bdd's decision diagrams where they finish."""

from functools import partial

import numpy as np
from power_bdd.bdd import BDD, WeightedGame

import rscg_env as rs
from benchmarks.speed.timing import Row, measure_seconds


def _compute_peer_power(game):
    """The peer requires ascending weights, which these games have, and a diagram for each rule."""
    (_, thresholds), *_ = game.terms
    first, *others = (
        BDD(WeightedGame(int(threshold), row.tolist()))
        for row, threshold in zip(game.rows, thresholds, strict=True)
    )
    for other in others:
        first &= other
    return first.calc_shapley()


def _measure_bodies(n, with_peer):
    weights = np.sort(np.random.default_rng(n).lognormal(15, 1, n).astype(np.int64))
    for rule, game in (
        ("a majority", rs.VotingGame(weights, "majority")),
        ("65% and 55% of members", rs.VotingGame([weights, [1] * n], ["65%", "55%"])),
    ):
        row = Row(
            f"exact power, {n} voters, weights in the millions, {rule}",
            measure_seconds(partial(rs.shapley, game), 3),
        )
        if with_peer:
            np.testing.assert_allclose(_compute_peer_power(game), rs.shapley(game), atol=1e-12)
            row.peer_name, row.peer = (
                "power_bdd",
                measure_seconds(partial(_compute_peer_power, game), 1, warm_up=False),
            )
        yield row


def _measure_fund():
    """Like the IMF: 190 members, 5 million votes, basic votes for all and 17% for the largest."""
    shares = (np.arange(190) + 2.5) ** -1.43
    weights = 1_460 + (4_720_000 * shares / shares.sum()).astype(np.int64)
    rs.shapley(rs.VotingGame(weights // 100, "majority"))  # compiles
    for quota in ("85%", "majority"):
        job = partial(rs.shapley, rs.VotingGame(weights, quota))
        yield Row(
            f"exact power, 190 voters, 5 million votes, {quota}", measure_seconds(job, 1, warm_up=False)
        )


def measure():
    yield from _measure_bodies(26, with_peer=True)
    yield from _measure_bodies(36, with_peer=False)
    yield from _measure_fund()
