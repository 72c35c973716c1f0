"""Environments without a table, which are stepped one by one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.protocol import Situation
from data_gen.gym.views import Cells, View
from data_gen.tasks.base import Outcome, Tasks


@dataclass
class LiveTasks(Tasks):
    """An ended environment is never stepped, and only `reset` resets one."""

    envs: list[Any]
    view: View

    def __len__(self) -> int:
        return len(self.envs)

    def reset(self, rng: np.random.Generator) -> None:
        seeds = rng.integers(2**63, size=len(self)).tolist()
        seen = [env.reset(seed=seed)[0] for env, seed in zip(self.envs, seeds, strict=True)]
        self.state, self.live = self.view.show(seen), np.arange(len(self))

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self.state, step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        live, first = self.live, self.envs[0].action_space.start
        self.state, arrival = (self.view.ended(len(self)) for _ in range(2))
        reward, (terminated, self.truncated) = (
            np.zeros(len(self)),
            np.zeros((2, len(self)), bool),
        )
        if len(live):
            steps = [self.envs[task].step(int(first + action[task])) for task in live]
            seen, reward[live], terminated[live], self.truncated[live], _ = zip(
                *steps, strict=True
            )
            arrival[live] = self.view.show(seen)
            self.live = live[~(terminated | self.truncated)[live]]
            self.state[self.live] = arrival[self.live]
        if isinstance(self.view, Cells):
            # An episode can end in a cell in which others go on.
            arrival[terminated] = len(self.view)
        return arrival, reward, terminated

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return np.full((len(self), self.envs[0].action_space.n), np.nan)
