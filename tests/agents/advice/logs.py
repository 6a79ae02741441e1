"""Logs for the advice's tests."""

import numpy as np
import pandas as pd

import rscg_env as rs
from rscg_env.io.log import Log


def build_score_log(members, scores):
    return Log(tuple(f"p{player}" for player in range(members.shape[1])), members, scores)


def simulate_score_log(n_players, size, row_count, noise, seed=0):
    """A game of skills and synergies, and a log of random teams in it."""
    rng = np.random.default_rng(seed)
    synergies = np.triu(rng.normal(0, 1, (n_players, n_players)), 1)
    game = rs.PairGame(rng.normal(10, 2, n_players), synergies + synergies.T)
    members = rng.random((row_count, n_players)).argsort(axis=1) < size
    return game, build_score_log(members, rng.normal(game.evaluate(members), noise))


def read_matches(rows):
    """The log of `rows` of two teams and two scores."""
    return rs.read_log(pd.DataFrame(rows, columns=["red", "blue", "red score", "blue score"]))


def sample_sides(n_players, size, match_count, rng):
    """Random players [matches, 2, size]."""
    return rng.random((match_count, n_players)).argsort(axis=1)[:, : 2 * size].reshape(-1, 2, size)
