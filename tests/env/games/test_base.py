"""The interface that every game class shares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rscg_env as rs

MEMBERS = np.arange(32)[:, None] >> np.arange(5) & 1 == 1
GAMES = {
    "table": rs.TableGame(np.append(0, np.random.default_rng(0).normal(size=31))),
    "voting": rs.VotingGame([5, 3, 2, 2, 1], 7),
    "several rules": rs.VotingGame([[5, 3, 2, 2, 1], [1, 4, 1, 2, 2]], [9, 5], vetoes=[3], blockers=2),
    "channel": rs.MultipleAccessGame([0.5, 3, 10, 0, 40]),
    "function": rs.FunctionGame(lambda members: 7 + np.sin(members @ np.arange(1.0, 6)), 5, (-2, 2)),
}
TWO_STAGES = [[0, 1, 1, 3], [0, 0, 2, 2]]


@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_game_queries_match_table(game):
    table, masks, bits = game.table(), np.arange(32)[:, None], 1 << np.arange(5)
    marginals = table[masks | bits] - table[masks & ~bits]
    orders = np.random.default_rng(0).random((20, 5)).argsort(axis=1)
    assert_allclose(game.evaluate(MEMBERS), table, atol=1e-12)
    assert_allclose(game.compute_marginals(MEMBERS, np.array([1, 4])), marginals[:, [1, 4]], atol=1e-12)
    assert_allclose(
        game.compute_arrival_marginals(orders).cumsum(axis=1), table[bits[orders].cumsum(axis=1)], atol=1e-12
    )
    low, high, _ = game.compute_marginal_ranges()
    assert (low - 1e-12 <= marginals).all() and (marginals <= high + 1e-12).all()
    if isinstance(game, rs.TableGame | rs.MultipleAccessGame):
        assert_allclose([low, high], [marginals.min(axis=0), marginals.max(axis=0)], atol=1e-12)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: rs.VotingGame([1, -1], 1), "negative"),
        (lambda: rs.VotingGame([1, np.nan], 1), "finite"),
        (lambda: rs.VotingGame([1, 1], 3), "at most the total"),
        (lambda: rs.VotingGame([], 1), "number of voters"),
        (lambda: rs.VotingGame(5, 1), "one weight per voter"),
        (lambda: rs.VotingGame([[1, 2], [1, 1]], 2), "each row of weights needs one quota"),
        (lambda: rs.VotingGame([[1, 2], [1]], [2, 1]), "one weight per voter"),
        (lambda: rs.VotingGame([1, 2], 2, ["Ana", "Bo"], vetoes=["Anna"]), "Did you mean 'Ana'"),
        (lambda: rs.MarkovGame(TWO_STAGES, [[0.33, 0.33], [0, 1]]), "sum to 0.66"),
        (lambda: rs.MarkovGame(TWO_STAGES, [[0.5, 0.5], [1, 1]]), "state '1' sum to 2"),
        (
            lambda: rs.MarkovGame.from_log({"a": TWO_STAGES[0], "b": TWO_STAGES[1]}, "aab"),
            "'b' has no outgoing",
        ),
        (lambda: rs.MultipleAccessGame([1, -1]), "at least 0"),
        (lambda: rs.FunctionGame(len, 3, (1, 0)), "low ≤ high"),
        (lambda: rs.MarkovGame(TWO_STAGES, [[0.5, 0.4], [0, 1]]), "state '0' sum to 0.9"),
        (lambda: rs.MarkovGame(TWO_STAGES, [[1.5, -0.5], [0, 1]]), "negative"),
        (lambda: rs.MarkovGame(TWO_STAGES, np.eye(3)), "shape"),
        (lambda: rs.MarkovGame([TWO_STAGES[0], [0, 1]], np.eye(2)), "same number of players"),
        (lambda: rs.MarkovGame(TWO_STAGES, np.eye(2), discount=1), "discount"),
        (lambda: rs.MarkovGame(TWO_STAGES, np.eye(2), discount=-0.1), "discount"),
        (lambda: rs.MarkovGame(TWO_STAGES, np.eye(2), start=2), "start"),
        (lambda: rs.MarkovGame(GAMES["voting"], [[1]]), "one game per state"),
        (lambda: rs.random_markov_game("votng"), "Did you mean 'voting'"),
    ],
)
def test_game_constructors_reject_invalid_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()
