"""DREAM's bus tasks (Liu et al. 2021). The first episode shows no goal, and pays nothing."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import PositiveInt

from baselines.options import options
from baselines.priors import buses
from baselines.priors.buses import ACTIONS, END, GOALS, MAP_AT, ORDERS, BusPrior, town
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.base import Family, Outcome, Split, Tasks

STEP_COST = 0.1
# The goal that the first episode shows.
HIDDEN = len(GOALS)


@dataclass
class BusTasks(Tasks):
    distracting: bool
    horizon: int
    # The layout.
    identity: Int[np.ndarray, " task"]

    def __post_init__(self) -> None:
        self.town = town(self.distracting)
        self.episodes = 0

    def __len__(self) -> int:
        return len(self.identity)

    def reset(self, rng: np.random.Generator) -> None:
        self.is_scored = self.episodes > 0
        self.episodes += 1
        self.time = 0
        # The first episode's goal is hidden, and serves only to give it labels.
        self.goal = rng.integers(len(GOALS), size=len(self))
        self.cell = np.full(len(self), buses.START)
        self.live = np.ones(len(self), bool)

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self._shown(), step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        self.cell = self.town.successor[self.identity, self.cell, action]
        arrived = self.is_scored & (self.cell == GOALS[self.goal])
        gave_up = action == END
        # Giving up costs every step that is left.
        steps_charged = np.where(gave_up, self.horizon - self.time, 1)
        reward = np.where(arrived, 1.0, -STEP_COST * steps_charged)
        reward *= self.live & self.is_scored
        arrival = self._shown()
        ended = self.live & (arrived | gave_up)
        self.live = self.live & ~ended
        self.time += 1
        return arrival, reward, ended

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        """Q* = 1 − 0.1·d if the action ends d < left steps from the goal, or else −0.1·left."""
        if not self.is_scored:
            return np.zeros((len(self), ACTIONS))
        cell = buses.cell_of(situation.observation)
        left = self.horizon - situation.step
        distance = self.town.distance_after(self.identity, cell, self.goal)
        distance[:, END] = left
        q = np.where(distance < left, 1 - STEP_COST * distance, -STEP_COST * left)
        return q.max(axis=-1, keepdims=True) - q

    def optimal_at(self, situation: Situation) -> Bool[np.ndarray, "task action"]:
        best = self.town.toward(self.identity, buses.cell_of(situation.observation), self.goal)
        return best | ~situation.active[:, None]

    def _shown(self) -> Float[np.ndarray, "task feature"]:
        goal = self.goal if self.is_scored else HIDDEN
        seen = sights(self.distracting)[goal, self.cell]
        if not self.distracting:
            seen[np.arange(len(self)), MAP_AT + self.identity] = self.cell == buses.MAP
        return seen * self.live[:, None]


@cache
def sights(distracting: bool) -> Float[np.ndarray, "goal+1 cell feature"]:
    """Return every observation, with its map left blank."""
    cells = np.arange(buses.SIZE**2)
    x, y = np.divmod(cells, buses.SIZE)
    features = MAP_AT if distracting else MAP_AT + len(ORDERS)
    seen = np.zeros((HIDDEN + 1, len(cells), features), np.float32)
    seen[:, cells, x] = 1
    seen[:, cells, buses.SIZE + y] = 1
    seen[..., buses.STOP_AT] = town(distracting).is_stop
    seen[:HIDDEN, :, buses.GOAL_AT : MAP_AT] = np.eye(len(GOALS))[:, None]
    return seen


class BusFamily(Family):
    distracting: ClassVar[bool]

    horizon: int

    def layouts(self, split: Split) -> Int[np.ndarray, " layout"]:
        return np.arange(self.identities)

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces(sights(self.distracting).shape[-1:], ACTIONS, self.horizon, "vector")
        steps = self.horizon * (episodes or 2)
        return Problem(spaces, steps, BusPrior(self.distracting), ends_early=True)

    def sample(self, count: int, rng: np.random.Generator) -> BusTasks:
        return self.sample_split("train", count, rng)

    def sample_split(self, split: Split, count: int, rng: np.random.Generator) -> BusTasks:
        layouts = self.layouts(split)
        tasks = BusTasks(self.distracting, self.horizon, rng.choice(layouts, count))
        tasks.cluster = tasks.identity if len(layouts) < self.identities else None
        return tasks


@options
class BusMap(BusFamily):
    """Buses lead near the corners. A map, off every shortest way, shows which leads where."""

    distracting: ClassVar[bool] = False
    identities: ClassVar[int] = len(ORDERS)

    horizon: PositiveInt = 20


@options
class DistractingBus(BusFamily):
    """Four buses lead near the corners, and four are useless. Test layouts are unseen."""

    distracting: ClassVar[bool] = True
    identities: ClassVar[int] = len(ORDERS) ** 2

    horizon: PositiveInt = 20

    def layouts(self, split: Split) -> Int[np.ndarray, " layout"]:
        remainders = {"train": [0], "validation": [5], "test": [1, 2, 3, 4, 6, 7, 8, 9, 10]}
        return np.flatnonzero(np.isin(np.arange(self.identities) % 11, remainders[split]))
