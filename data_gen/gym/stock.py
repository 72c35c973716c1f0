"""One finite task, stepped without the cost of a NumPy call per step.

The task's own `step` draws many outcomes of a state and action at once, and each visit uses
one up. They are independent, so the distribution is the same.
"""

from collections import Counter
from typing import Any, cast

import numpy as np
from jaxtyping import Float

from data_gen.gym.table import TableTasks
from data_gen.tasks.base import Tasks
from data_gen.tasks.deep_sea import SeaTasks
from data_gen.tasks.listed import ListedMDPs, ListedPulls
from data_gen.tasks.mixed_mdp import MixedTasks
from data_gen.tasks.rooms import RoomTasks
from data_gen.tasks.tabular import TabularTasks

# The attributes that decide a step's outcome, the observation first. A subclass may have more.
PLACES: dict[type[Tasks], tuple[str, ...]] = {
    **dict.fromkeys((TabularTasks, ListedMDPs, MixedTasks, TableTasks, SeaTasks), ("state",)),
    RoomTasks: ("cell", "collected"),
    ListedPulls: ("row",),
}
# A pair's draws grow with its visits, so that few are wasted.
FEWEST_DRAWS, MOST_DRAWS = 16, 512
Place = tuple[int, ...]


def can_stock(task: Tasks) -> bool:
    return type(task) in PLACES and getattr(task, "is_numbered", True)


class Stock:
    def __init__(self, task: Tasks, states: int) -> None:
        self.task, self.states, self.names = task, states, PLACES[type(task)]
        self.outcomes: dict[tuple[Place, int], list[tuple[Place, float, bool]]] = {}
        self.starts: list[Place] = []
        self.drawn: Counter[tuple[Place, int]] = Counter()
        self.gaps: dict[tuple[int, Place], Float[np.ndarray, "state action"]] = {}

    def reset(self, rng: np.random.Generator) -> int:
        self.task.reset(rng)
        self.place: Place = tuple([getattr(self.task, name).item() for name in self.names])
        return self.place[0]

    def redraw(self, rng: np.random.Generator) -> int:
        """Reset from a stock too, where every step begins an episode."""
        if not self.starts:
            self.task.reset(cast(Any, _ForEachCopy(rng, MOST_DRAWS)))
            self.starts = self._places()
        self.place = self.starts.pop()
        return self.place[0]

    def gap(self, step: int, action: int) -> float:
        if (gaps := self.gaps.get(key := (step, self.place[1:]))) is None:
            copies, everywhere = self._copies(self.states), np.arange(self.states)
            setattr(copies, self.names[0], everywhere)
            gaps = self.gaps[key] = copies.gaps_at(copies.situation(step, everywhere >= 0))
        return gaps.item(self.place[0], action)

    def step(self, step: int, action: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        if not (outcomes := self.outcomes.get(pair := (self.place, action))):
            count = min(FEWEST_DRAWS + 3 * self.drawn[pair], MOST_DRAWS)
            self.drawn[pair] += count
            outcomes = self.outcomes[pair] = self._draw(step, action, count, rng)
        self.place, reward, terminated = outcomes.pop()
        return self.place[0], reward, terminated

    def _draw(
        self, step: int, action: int, count: int, rng: np.random.Generator
    ) -> list[tuple[Place, float, bool]]:
        copies = self._copies(count)
        copies.situation(step, np.ones(count, bool))
        _, rewards, ends = copies.step(np.full(count, action), _ForEachCopy(rng, count))
        return list(
            zip(self._places(), rewards.tolist(), np.resize(ends, count).tolist(), strict=True)
        )

    def _places(self) -> list[Place]:
        return list(zip(*(getattr(self.task, n).tolist() for n in self.names), strict=True))

    def _copies(self, count: int) -> Any:
        """The one task's tables broadcast against so many copies of its place."""
        for name, value in zip(self.names, self.place, strict=True):
            setattr(self.task, name, np.full(count, value))
        return self.task


class _ForEachCopy:
    """A generator for a task that asks for one number, where each copy needs its own."""

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        self.random = lambda size: rng.random(count)
        self.integers = lambda high, size: rng.integers(high, size=count)
        self.standard_normal = lambda size: rng.standard_normal(count)
