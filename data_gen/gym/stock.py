"""One finite task, stepped from a stock of outcomes.

The task's own `step` draws many outcomes of a state and action at once, and each visit uses
one up. They are independent, so the distribution is the same.
"""

import copy
from collections import Counter
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from baselines.protocol import Spaces
from data_gen.gym.single import Single, Step
from data_gen.gym.table import TableTasks
from data_gen.tasks.base import Tasks
from data_gen.tasks.chains import ConcurrentTasks
from data_gen.tasks.deep_sea import SeaTasks
from data_gen.tasks.listed import ListedMDPs
from data_gen.tasks.mixed_mdp import MixedTasks
from data_gen.tasks.rooms import RoomTasks
from data_gen.tasks.tabular import TabularTasks

# The attribute that picks each task's tables, and then those that decide a step's outcome, the
# observation first. A subclass may have more.
PLACES: dict[type[Tasks], tuple[str, ...]] = {
    **dict.fromkeys((TabularTasks, ListedMDPs, MixedTasks, SeaTasks), ("rows", "state")),
    TableTasks: ("which", "state"),
    RoomTasks: ("rows", "cell", "collected"),
}
# A place's first draws are shared among its actions. Later ones grow with the visits, so that
# few are wasted.
FIRST_DRAWS = 48
FEWEST_DRAWS = 32
MOST_DRAWS = 512
Place = tuple[int, ...]
Outcomes = list[tuple[Place, float, bool]]


class Stock(Single):
    def __init__(self, task: Any, spaces: Spaces) -> None:
        self.task = copy.copy(task)
        self.index, *self.names = PLACES[type(task)]
        self.states = spaces.states
        self.actions = spaces.actions
        self.counts_steps = (spaces.horizon or 1) > 1
        self.first_draws = np.tile(np.arange(self.actions), FIRST_DRAWS // self.actions + 2)
        self.beside = self.task.action_features[0] if spaces.action_features else None
        self.outcomes: dict[Place, list[Outcomes]] = {}
        self.starts: list[Place] = []
        self.drawn: Counter[tuple[Place, int] | str] = Counter()
        self.gaps: dict[tuple[int, Place], Float[np.ndarray, "state action"]] = {}

    def reset(self, rng: np.random.Generator) -> int:
        if not self.starts:
            setattr(self.task, self.index, np.zeros(self._more("starts"), int))
            self.task.reset(rng)
            self.starts = self._places()
        self.rng, self.place = rng, self.starts.pop()
        return self.place[0]

    def step(self, time: int, action: int) -> Step:
        place = self.place
        step = time * self.counts_steps
        if (gaps := self.gaps.get(key := (step, place[1:]))) is None:
            gaps = self.gaps[key] = self._gaps(step)
        if (by_action := self.outcomes.get(place)) is None:
            drawn = self._draw(step, self.first_draws)
            by_action = [drawn[each :: self.actions] for each in range(self.actions)]
            self.outcomes[place] = by_action
        if not (outcomes := by_action[action]):
            outcomes += self._draw(step, np.full(self._more((place, action)), action))
        self.place, reward, terminated = outcomes.pop()
        return self.place[0], reward, terminated, gaps.item(place[0], action)

    def _more(self, what: tuple[Place, int] | str) -> int:
        count = min(FEWEST_DRAWS + 3 * self.drawn[what], MOST_DRAWS)
        self.drawn[what] += count
        return count

    def _gaps(self, step: int) -> Float[np.ndarray, "state action"]:
        copies = self._copies(self.states)
        everywhere = np.arange(self.states)
        setattr(copies, self.names[0], everywhere)
        return copies.gaps_at(copies.situation(step, everywhere >= 0))

    def _draw(self, step: int, actions: Int[np.ndarray, " draw"]) -> Outcomes:
        copies = self._copies(len(actions))
        copies.situation(step, actions >= 0)
        _, rewards, ends = copies.step(actions, self.rng)
        return list(zip(self._places(), rewards.tolist(), ends.tolist(), strict=True))

    def _places(self) -> list[Place]:
        return list(zip(*(getattr(self.task, n).tolist() for n in self.names), strict=True))

    def _copies(self, count: int) -> Any:
        """Make it a batch of so many tasks that share its tables, all in the present place."""
        setattr(self.task, self.index, np.zeros(count, int))
        for name, value in zip(self.names, self.place, strict=True):
            setattr(self.task, name, np.full(count, value))
        return self.task


class Turns(Stock):
    """Concurrent actors, who share the stock of their one MDP."""

    def __init__(self, task: ConcurrentTasks, spaces: Spaces) -> None:
        super().__init__(TabularTasks(task.mdps, task.horizon, task.noise), spaces)
        self.together = task
        self.horizon = spaces.horizon or 1

    def reset(self, rng: np.random.Generator) -> int:
        self.together.reset(rng)
        self.rng, self.turns = rng, self.together.turns[0].tolist()
        self.places: list[Place] = [(state,) for state in self.together.positions[0].tolist()]
        return self._turn(0)

    def step(self, time: int, action: int) -> Step:
        _, reward, terminated, gap = super().step(self.own_time, action)
        self.places[self.beside] = self.place
        return self._turn(min(time + 1, len(self.turns) - 1)), reward, terminated, gap

    def _turn(self, time: int) -> int:
        self.beside, self.own_time = divmod(self.turns[time], self.horizon)
        self.place = self.places[self.beside]
        return self.place[0]
