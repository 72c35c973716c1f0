"""DREAM's bus tasks (Liu et al. 2021). The first episode shows no goal, and pays nothing."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import PositiveInt

from baselines.options import options
from baselines.priors import buses
from baselines.priors.buses import ACTIONS, END, GOALS, ORDERS, BusPrior, town
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.base import Family, Outcome, Split, Tasks

STEP_COST = 0.1


@dataclass
class BusTasks(Tasks):
    distracting: bool
    horizon: int
    # The layout.
    identity: Int[np.ndarray, " task"]

    def __post_init__(self) -> None:
        self.town, self.episodes = town(self.distracting), 0

    def __len__(self) -> int:
        return len(self.identity)

    def reset(self, rng: np.random.Generator) -> None:
        self.is_scored, self.episodes, self.time = self.episodes > 0, self.episodes + 1, 0
        # The first episode's goal is hidden, and serves only to give it labels.
        self.goal = rng.integers(len(GOALS), size=len(self))
        self.cell, self.live = np.full(len(self), buses.START), np.ones(len(self), bool)

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self._shown(), step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        self.cell = self.town.successor[self.identity, self.cell, action]
        arrived, gave_up = self.is_scored & (self.cell == GOALS[self.goal]), action == END
        cost = STEP_COST * np.where(gave_up, self.horizon - self.time, 1)
        reward = np.where(arrived, 1, -cost) * (self.live & self.is_scored)
        arrival, ended = self._shown(), self.live & (arrived | gave_up)
        self.live, self.time = self.live & ~ended, self.time + 1
        return arrival, reward, ended

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        cell, left = buses.cell_of(situation.observation), self.horizon - situation.step
        after = self.town.distance_after(self.identity, cell, self.goal)
        arrives = (after < left) & (np.arange(ACTIONS) != END)
        q = np.where(arrives, 1 - STEP_COST * after, -STEP_COST * left)
        return (q.max(axis=-1, keepdims=True) - q) * self.is_scored

    def optimal_at(self, situation: Situation) -> Bool[np.ndarray, "task action"]:
        best = self.town.toward(self.identity, buses.cell_of(situation.observation), self.goal)
        return best | ~situation.active[:, None]

    def _shown(self) -> Float[np.ndarray, "task feature"]:
        x, y = np.divmod(self.cell[:, None], buses.SIZE)
        parts = [x == np.arange(buses.SIZE), y == np.arange(buses.SIZE)]
        parts.append(self.town.is_stop[self.cell, None])
        parts.append(self.is_scored & (self.goal[:, None] == np.arange(len(GOALS))))
        if not self.distracting:
            drawn = self.identity[:, None] == np.arange(len(ORDERS))
            parts.append(drawn & (self.cell == buses.MAP)[:, None])
        return (np.concatenate(parts, axis=-1) & self.live[:, None]).astype(np.float32)


class BusFamily(Family):
    distracting: ClassVar[bool]

    horizon: int

    def layouts(self, split: Split) -> Int[np.ndarray, " layout"]:
        return np.arange(self.identities)

    def problem(self, episodes: int | None = None) -> Problem:
        size = buses.MAP_AT + len(ORDERS) * (not self.distracting)
        spaces = Spaces((size,), ACTIONS, self.horizon, "vector")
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
