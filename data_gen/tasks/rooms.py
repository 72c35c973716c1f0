"""A batch of rooms. Their values are distances, so they need no planning."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.planning import Tables
from baselines.priors.rooms import Room
from baselines.protocol import Situation
from data_gen.tasks.base import Outcome, Tasks


@dataclass
class RoomTasks(Tasks):
    room: Room
    horizon: int
    # One target pays at every visit. Two pay once each per episode, in order.
    targets: Int[np.ndarray, "task target"]
    # The move that each action makes.
    moves: Int[np.ndarray, "task action"]
    # None starts every episode in a uniformly random cell.
    start: Int[np.ndarray, " task"] | None
    # Where a* is labelled, if not everywhere.
    labelled: Bool[np.ndarray, "task cell"] | None = None

    def __post_init__(self) -> None:
        self.rows = np.arange(len(self.targets))
        self.pays_once = self.targets.shape[1] > 1

    def __len__(self) -> int:
        return len(self.rows)

    def reset(self, rng: np.random.Generator) -> None:
        self.collected = np.zeros(len(self), int)
        if self.start is None:
            self.scatter(rng)
        else:
            self.cell = self.start.copy()

    def scatter(self, rng: np.random.Generator) -> None:
        self.cell = rng.integers(self.room.size**2, size=len(self))

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        self.collected_before = self.collected
        return Situation(self.cell, step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        self.cell = self.room.successor[self.cell, self.moves[self.rows, action]]
        sought, remaining = self._sought(self.collected)
        paid = (self.cell == sought) & (remaining > 0)
        if self.pays_once:
            self.collected = self.collected + paid
        return self.cell, paid.astype(float), np.zeros(len(self), bool)

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        sought, remaining = self._sought(self.collected_before)
        reached = self.room.successor[situation.observation[:, None], self.moves]
        # Steps that will be left when the sought target first pays.
        spare = self.horizon - situation.step - 1 - self.room.distance[sought[:, None], reached]
        if self.pays_once:
            # A door in the key's own cell still takes a step.
            onward = np.maximum(self.room.distance[*self.targets.T], 1)
            gets_first = (remaining[:, None] > 0) & (spare >= 0)
            gets_second = (remaining[:, None] > 1) & (spare >= onward[:, None])
            q = gets_first.astype(float) + gets_second
        else:
            q = np.maximum(spare + 1.0, 0)
        return q.max(axis=-1, keepdims=True) - q

    def optimal_at(self, situation: Situation) -> Bool[np.ndarray, "task action"]:
        """The shortest ways. With time to spare, dawdling has no gap, but teaches nothing."""
        sought, remaining = self._sought(self.collected_before)
        moves = self.room.toward[sought, situation.observation]
        return np.take_along_axis(moves, self.moves, axis=-1) | (remaining[:, None] == 0)

    def optimal_table(self) -> Bool[np.ndarray, "task 1 cell action"] | None:
        if self.pays_once:
            return None
        moves = self.room.toward[self.targets[:, 0]]
        table = np.take_along_axis(moves, self.moves[:, None], axis=-1)
        return (table if self.labelled is None else table & self.labelled[..., None])[:, None]

    def tables(self) -> Tables | None:
        if self.pays_once:
            return None
        reached = self.room.successor[:, self.moves].transpose(1, 0, 2)
        rewards = (reached == self.targets[..., None]).astype(float)
        return Tables(np.eye(self.room.size**2)[reached], rewards, np.zeros_like(rewards))

    def _sought(
        self, collected: Int[np.ndarray, " task"]
    ) -> tuple[Int[np.ndarray, " task"], Int[np.ndarray, " task"]]:
        """Return the cell that pays next, and how many targets can still pay."""
        count = self.targets.shape[1]
        return self.targets[self.rows, np.minimum(collected, count - 1)], count - collected
