"""What a family and a batch of its tasks must offer."""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from baselines.protocol import Problem
from data_gen.tasks.tabular import TabularTasks


class Environment(Protocol):
    """A batch of tasks that are stepped together."""

    def reset(self, rng: np.random.Generator) -> Shaped[np.ndarray, " task *observation"]: ...

    def step(
        self, action: Int[np.ndarray, " task"], rng: np.random.Generator
    ) -> tuple[
        Shaped[np.ndarray, " task *observation"],
        Float[np.ndarray, " task"],
        Bool[np.ndarray, " task"],
    ]:
        """Return the next observation, the reward and whether the episode terminated."""


class Family(ABC):
    """A distribution over tasks. Its fields are a recipe's `task` settings."""

    # Whether relabelling any state's actions leaves the distribution unchanged.
    exchangeable_actions: ClassVar[bool] = True

    @abstractmethod
    def problem(self, episodes: int | None = None) -> Problem:
        """Return what agents are told about a run of this length, or the usual one.

        Without resets, the length is in steps.
        """

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks: ...
