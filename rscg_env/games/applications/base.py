"""The interface of the applications."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from rscg_env.games.scenario import ScenarioGame

SPLITS = ("test", "train")


class ApplicationGame(ScenarioGame):
    """A random instance of an application. It retains the data that its values were computed from."""

    max_players: ClassVar[int] = 16  # each scenario evaluates all 2**n coalitions
    max_group_size: ClassVar[int | None] = None  # applies in an env whose rules set no sizes

    @abstractmethod
    def __init__(self, rng: np.random.Generator, n_players: int, split: str) -> None:
        """Sample an instance from the data of `split`, one of `SPLITS`."""
