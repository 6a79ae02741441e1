"""The problem that the methods for several rules solve."""

from typing import NamedTuple

from rscg_env.arrays import Bools, Floats, Ints


class SwingProblem(NamedTuple):
    """For each of the first `n_queried` voters, the total probability of the coalitions that they swing.

    A coalition wins if its sums of `rows` [rules, n] reach `thresholds` [rules]. Its size is its sum of
    `steps` [n], and its probability is `probabilities[size]`. The queried voters have a step of 1.
    """

    rows: Ints
    thresholds: Ints
    steps: Ints
    probabilities: Floats
    n_queried: int

    @property
    def is_size_rule(self) -> Bools:
        """Whether each rule constrains only the size, [rules]."""
        return (self.rows == self.steps).all(axis=1)  # type: ignore[no-any-return]
