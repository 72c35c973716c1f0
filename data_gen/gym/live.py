"""Environments without a table, which are stepped one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, flatten
from jaxtyping import Bool, Float, Int
from scipy.cluster.vq import kmeans, vq

from baselines.protocol import Situation
from data_gen.tasks.base import Outcome, Tasks


@dataclass(frozen=True)
class Cells:
    """Numbers the observations: a discrete one as it is, and others by the nearest centre."""

    space: gymnasium.Space
    centres: Float[np.ndarray, "cell feature"] | None = None
    scale: Float[np.ndarray, " feature"] | float = 1.0

    @classmethod
    def fit(cls, space: gymnasium.Space, seen: Sequence[Any], most: int) -> Self:
        if isinstance(space, Discrete):
            return cls(space)
        points = np.array([flatten(space, observation) for observation in seen], float)
        scale = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1)
        centres = np.unique(points / scale, axis=0)
        if len(centres) > most:
            first = np.random.default_rng(0).choice(centres, most, replace=False)
            centres = kmeans(points / scale, first)[0]
        return cls(space, centres, scale)

    def __len__(self) -> int:
        space: Any = self.space
        return int(space.n) if self.centres is None else len(self.centres)

    def index(self, observations: Sequence[Any]) -> Int[np.ndarray, " observation"]:
        space: Any = self.space
        if self.centres is None:
            return np.array(observations) - space.start
        points = np.array([flatten(space, observation) for observation in observations], float)
        return vq(points / self.scale, self.centres)[0]


@dataclass
class LiveTasks(Tasks):
    """One more state than the cells stands for an episode that has ended.

    An ended environment is never stepped, and only `reset` resets one.
    """

    envs: list[Any]
    cells: Cells

    def __len__(self) -> int:
        return len(self.envs)

    def reset(self, rng: np.random.Generator) -> None:
        seeds = rng.integers(2**63, size=len(self)).tolist()
        seen = [env.reset(seed=seed)[0] for env, seed in zip(self.envs, seeds, strict=True)]
        self.state = self.cells.index(seen)

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self.state, step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        ended, first = len(self.cells), self.envs[0].action_space.start
        arrival, reward = np.full(len(self), ended), np.zeros(len(self))
        terminated, self.truncated = np.zeros((2, len(self)), bool)
        if len(live := np.flatnonzero(self.state != ended)):
            steps = [self.envs[task].step(int(first + action[task])) for task in live]
            seen, reward[live], terminated[live], self.truncated[live], _ = zip(
                *steps, strict=True
            )
            arrival[live] = np.where(terminated[live], ended, self.cells.index(seen))
        self.state = np.where(self.truncated, ended, arrival)
        return arrival, reward, terminated

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return np.full((len(self), self.envs[0].action_space.n), np.nan)
