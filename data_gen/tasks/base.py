"""What a family and a batch of its tasks must offer."""

from abc import ABC, abstractmethod
from typing import Annotated, ClassVar, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from pydantic import Field

from baselines.protocol import Problem, Situation

# A standard deviation.
Noise = Annotated[float, Field(ge=0, le=1e6)]

# The next observation, the reward, and whether the episode terminated.
Outcome = tuple[
    Shaped[np.ndarray, " task *observation"],
    Float[np.ndarray, " task"],
    Bool[np.ndarray, " task"],
]


class Tasks(Protocol):
    """A batch of tasks that are stepped together."""

    def __len__(self) -> int: ...

    def reset(self, rng: np.random.Generator) -> None: ...

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        """Return what the agent sees now, `step` steps after the reset."""

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome: ...

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        """Return V* − Q* in the latest situation. Only scores and labels may read this."""


class Family(ABC):
    """A distribution over tasks. Its fields are a recipe's `task` settings."""

    # Whether relabelling any state's actions leaves the distribution unchanged.
    exchangeable_actions: ClassVar[bool] = True
    # Whether a task is one small finite MDP with one actor, as the model requires.
    plain_tabular: ClassVar[bool] = True

    @abstractmethod
    def problem(self, episodes: int | None = None) -> Problem:
        """Return what agents are told about a run of this length, or the usual one.

        Without resets, the length is in steps.
        """

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Tasks: ...
