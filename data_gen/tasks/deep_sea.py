"""bsuite's Deep Sea (Osband et al. 2020), where dithering needs 2ᴺ episodes."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import Field

from baselines.options import options
from baselines.planning import Tables
from baselines.priors.deep_sea import DeepSeaPrior, Sea, sea
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.base import Family, Outcome, Tasks


@dataclass
class SeaTasks(Tasks):
    sea: Sea
    # The action that goes right.
    right: Int[np.ndarray, "task state"]

    def __post_init__(self) -> None:
        self.rows = np.arange(len(self.right))

    def __len__(self) -> int:
        return len(self.rows)

    def reset(self, rng: np.random.Generator) -> None:
        self.state = np.zeros(len(self), int)

    def scatter(self, rng: np.random.Generator) -> None:
        self.state = rng.integers(self.sea.end, size=len(self))

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        self.is_last = step == self.sea.row[-1]
        return Situation(self.state, step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        move = self.state, (action == self.right[self.rows, self.state]).astype(int)
        self.state = self.sea.successor[move]
        # Scattered tasks reach the end at other times, and must not fall idle.
        return self.state, self.sea.reward[move], (self.state == self.sea.end) & self.is_last

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        gaps = self.sea.gaps[situation.observation]
        return np.where(self.right[self.rows, situation.observation, None], gaps, gaps[:, ::-1])

    def optimal_table(self) -> Bool[np.ndarray, "task 1 state action"]:
        best = self.sea.gaps == 0
        return np.where(self.right[..., None], best, best[:, ::-1])[:, None]

    def tables(self) -> Tables:
        states = np.arange(self.sea.end + 1)
        move = states[:, None], (np.arange(2) == self.right[..., None]).astype(int)
        rewards = self.sea.reward[move]
        return Tables(np.eye(len(states))[self.sea.successor[move]], rewards, 0 * rewards)

    def reward_range(self) -> list[float]:
        return [float(self.sea.reward.min()), 1.0]


@options
class DeepSea(Family):
    """Go right at every step of an N×N grid, with hidden action labels in each cell."""

    exchangeable_actions: ClassVar[bool] = True
    stationary: ClassVar[bool] = True
    deterministic: ClassVar[bool] = True

    # N.
    horizon: Annotated[int, Field(ge=2)] = 10

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((sea(self.horizon).end + 1,), 2, self.horizon)
        return Problem(spaces, self.horizon * (episodes or 200), DeepSeaPrior(self.horizon))

    def grid_cells(self) -> Int[np.ndarray, "state 2"]:
        return np.vstack([np.argwhere(np.tri(self.horizon)), [-1, -1]])

    def sample(self, count: int, rng: np.random.Generator) -> SeaTasks:
        world = sea(self.horizon)
        return SeaTasks(world, rng.integers(2, size=(count, world.end + 1)))
