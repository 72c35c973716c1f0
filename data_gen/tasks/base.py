"""What a family and a batch of its tasks must offer."""

from abc import ABC, abstractmethod
from typing import Annotated, ClassVar, Literal

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from pydantic import Field

from baselines.protocol import Problem, Situation

Split = Literal["train", "validation", "test"]

# A standard deviation.
Noise = Annotated[float, Field(ge=0, le=1e6)]

# The next observation, the reward, and whether the episode terminated.
Outcome = tuple[
    Shaped[np.ndarray, " task *observation"],
    Float[np.ndarray, " task"],
    Bool[np.ndarray, " task"],
]


class Tasks(ABC):
    """A batch of tasks that are stepped together."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def reset(self, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        """Return what the agent sees now, `step` steps after the reset."""

    @abstractmethod
    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome: ...

    @abstractmethod
    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        """Return V* − Q* in the latest situation, or NaN if no optimum is known.

        No agent may read this or the labels below.
        """

    def optimal_at(self, situation: Situation) -> Bool[np.ndarray, "task action"]:
        """Mark a* in the latest situation. Tied actions are all marked."""
        return self.gaps_at(situation) == 0

    def optimal_table(self) -> Bool[np.ndarray, "task step state action"] | None:
        """Mark a* everywhere, if the step and a finite state decide it."""
        return None

    def scatter(self, rng: np.random.Generator) -> None:
        """Move an MDP to a uniformly random state."""
        raise NotImplementedError


class Family(ABC):
    """A distribution over tasks. Its fields are a recipe's `task` settings."""

    # Whether relabelling any state's actions leaves the distribution unchanged.
    exchangeable_actions: ClassVar[bool] = True
    # Whether the actions' features are for the baselines only.
    hidden_features: ClassVar[bool] = False
    # Whether one policy is optimal at every step of an episode.
    stationary: ClassVar[bool] = False
    # Whether a state and an action always have the same outcome in a task.
    deterministic: ClassVar[bool] = False
    # Whether the optimal values are known, and so the gaps and the regret.
    has_gaps: ClassVar[bool] = True
    # Why no model can be pretrained on it, if none can.
    baselines_only: ClassVar[str] = ""

    @abstractmethod
    def problem(self, episodes: int | None = None) -> Problem:
        """Return what agents are told about a run of this length, or the usual one.

        Without resets, the length is in steps.
        """

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Tasks: ...

    def check_installed(self) -> None:  # noqa: B027
        """Raise `InputError` if it needs an optional package that is missing."""

    def sample_split(self, split: Split, count: int, rng: np.random.Generator) -> Tasks:
        """Override this to keep some tasks out of training."""
        return self.sample(count, rng)
