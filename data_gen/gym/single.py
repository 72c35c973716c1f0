"""One task, stepped with plain numbers, since a few NumPy calls take longer than FrozenLake."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines.priors.buses import END, GOALS, MAP, MAP_AT, START
from baselines.protocol import Spaces
from data_gen.tasks.base import Pulls, Tasks
from data_gen.tasks.buses import HIDDEN, BusTasks, paid, sights, worth

ACTIVE = np.ones(1, bool)
# The most pulls that are drawn at once, and the most numbers in them.
BLOCK_PULLS = 512
BLOCK_VALUES = 2**16
# The observation, the reward, whether the episode terminated, and the gap.
Step = tuple[Any, float, bool, float]


class Single(ABC):
    # The actions' features or the actor, to be shown beside the latest observation.
    beside: Any = None

    @abstractmethod
    def reset(self, rng: np.random.Generator) -> Any:
        """Return the first observation. The episode's steps draw from this generator too."""

    @abstractmethod
    def step(self, time: int, action: int) -> Step: ...


class BatchOfOne(Single):
    """It serves any task, and costs little where a simulator takes most of the time."""

    def __init__(self, task: Tasks, steps: int) -> None:
        self.task = task
        self.steps = steps

    def reset(self, rng: np.random.Generator) -> Any:
        self.rng = rng
        self.task.reset(rng)
        return self._look(0)

    def step(self, time: int, action: int) -> Step:
        gap = self.task.gaps_at(self.situation).item(0, action)
        seen, reward, terminated = self.task.step(np.array([action]), self.rng)
        is_over = (ended := terminated.item()) or time + 1 == self.steps
        return seen[0] if is_over else self._look(time + 1), reward.item(), ended, gap

    def _look(self, time: int) -> Any:
        self.situation = situation = self.task.situation(time, ACTIVE)
        beside = situation.action_features if situation.actor is None else situation.actor
        self.beside = None if beside is None else beside[0]
        return situation.observation[0]


class ResetEachStep(Single):
    """A horizon of one makes an MDP a bandit, whose contexts are its starts."""

    def __init__(self, single: Single) -> None:
        self.single = single

    def reset(self, rng: np.random.Generator) -> Any:
        self.rng = rng
        return self.single.reset(rng)

    def step(self, time: int, action: int) -> Step:
        _, reward, _, gap = self.single.step(0, action)
        return self.single.reset(self.rng), reward, False, gap


class PullStock(Single):
    """A bandit with contexts or drift, whose pulls are drawn in blocks."""

    def __init__(
        self,
        block: Callable[[int, int, np.random.Generator], Pulls],
        spaces: Spaces,
        steps: int,
    ) -> None:
        values = spaces.actions * max(spaces.action_features, 1) + spaces.observation_shape[0]
        # The last step shows one more context.
        self.block = block
        self.size = min(steps + 1, BLOCK_PULLS, BLOCK_VALUES // values + 1)

    def reset(self, rng: np.random.Generator) -> Any:
        self.rng = rng
        self.pulls = 0
        return self._show()

    def step(self, time: int, action: int) -> Step:
        row = self.pulls % self.size
        mean = self.means.item(row, action)
        luck = self.luck[row]
        if self.noise is None:
            reward = float(luck < mean)
        else:
            reward = mean + self.noise.item(row, action) * luck
        gap = self.best[row] - mean
        self.pulls += 1
        return self._show(), reward, False, gap

    def _show(self) -> Any:
        if (row := self.pulls % self.size) == 0:
            rng = self.rng
            self.contexts, means, noise, self.features = self.block(self.pulls, self.size, rng)
            self.means = means
            self.best = means.max(axis=-1).tolist()
            self.noise = None if noise is None else np.broadcast_to(noise, means.shape)
            self.luck = (rng.random if noise is None else rng.standard_normal)(
                self.size
            ).tolist()
        if self.features is not None:
            self.beside = self.features[row % len(self.features)]
        return self.contexts[row]


class BusRide(Single):
    """A bus task is often replaced after two episodes, too soon for a stock to repay itself."""

    def __init__(self, task: BusTasks) -> None:
        layout = task.identity.item()
        self.horizon = task.horizon
        self.episodes = 0
        self.successor = task.town.successor[layout]
        self.distance = task.town.distance[layout]
        # From each cell, the distance to each goal after the best action.
        self.nearest = self.distance[self.successor].min(axis=1)
        self.sights = sights(task.distracting).copy()
        if not task.distracting:
            self.sights[:, MAP, MAP_AT + layout] = 1

    def reset(self, rng: np.random.Generator) -> Any:
        self.goal = int(rng.random() * len(GOALS)) if self.episodes else HIDDEN
        self.cell, self.episodes = int(START), self.episodes + 1
        return self.sights[self.goal, self.cell]

    def step(self, time: int, action: int) -> Step:
        before = self.cell
        goal = self.goal
        left = self.horizon - time
        gave_up = action == END
        self.cell = self.successor.item(before, action)
        seen = self.sights[goal, self.cell]
        if goal == HIDDEN:
            return seen, 0.0, gave_up, 0.0
        distance = self.distance.item(self.cell, goal)
        best = worth(self.nearest.item(before, goal), left)
        gap = best - worth(left if gave_up else distance, left)
        return seen, paid(distance == 0, gave_up, left), distance == 0 or gave_up, gap
