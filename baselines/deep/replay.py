"""One ring of transitions per task, in which every observation is stored once."""

from typing import NamedTuple

import numpy as np
from einops import rearrange
from jaxtyping import Bool, Float, Int, Shaped

from baselines.protocol import Spaces, Transition

Slots = Int[np.ndarray, "task batch"]
Observations = Shaped[np.ndarray, "task batch *observation"]
STORED_AS = {"index": np.int64, "vector": np.float32, "image": np.uint8}


class Sample(NamedTuple):
    seen: Observations
    action: Int[np.ndarray, "task batch"]
    reward: Float[np.ndarray, "task batch"]
    next_seen: Observations
    continues: Bool[np.ndarray, "task batch"]
    # Which members learn from each transition.
    mask: Bool[np.ndarray, "task batch member"]


class Replay:
    """A slot holds an observation and the step taken from it; the next holds where it led.

    What a network sees is the latest `frames` observations, joined along their last axis.
    """

    def __init__(
        self, spaces: Spaces, tasks: int, slots: int, frames: int, members: int
    ) -> None:
        self.slots = slots
        self.frames = frames
        self.rows = np.arange(tasks)
        kind = spaces.observation_kind
        shape = (tasks, slots)
        each = () if kind == "index" else spaces.observation_shape
        self.observation: np.ndarray = np.zeros(shape + each, STORED_AS[kind])
        self.action = np.zeros(shape, np.int64)
        self.reward = np.zeros(shape, np.float32)
        self.continues = np.zeros(shape, bool)
        self.mask = np.zeros((*shape, members), bool)
        # How many slots before this one belong to the same path.
        self.age = np.zeros(shape, np.int32)
        # Whether a whole transition starts here.
        self.usable = np.zeros(shape, bool)
        self.written = np.zeros(tasks, np.int64)

    def add(
        self,
        transition: Transition,
        reward: Float[np.ndarray, " task"],
        continues: Bool[np.ndarray, " task"],
        mask: Bool[np.ndarray, "task member"],
    ) -> None:
        situation = transition.situation
        fresh = situation.active & ~self._follows(situation.observation, situation.step)
        self._append(np.flatnonzero(fresh), situation.observation, follows=False)
        rows = np.flatnonzero(situation.active)
        start = rows, (self.written[rows] - 1) % self.slots
        self.action[start] = transition.action[rows]
        self.reward[start] = reward[rows]
        self.continues[start] = continues[rows]
        self.mask[start] = mask[rows]
        self._append(rows, transition.next_observation, follows=True)
        self.usable[start] = True

    def draw(self, size: int, rng: np.random.Generator) -> Slots:
        """Draw transitions uniformly. A task that has none gets blanks."""
        filled = np.clip(self.written, 1, self.slots)
        slots = rng.integers(filled[:, None], size=(len(filled), size))
        rows = self.rows[:, None]
        has_any = self.written[:, None] > 0
        while (again := has_any & ~self.usable[rows, slots]).any():
            slots[again] = rng.integers(filled[again.nonzero()[0]])
        return slots

    def read(self, slots: Slots) -> Sample:
        at = self.rows[:, None], slots
        seen = self._stacked(slots)
        next_seen = self._stacked((slots + 1) % self.slots)
        action = self.action[at]
        reward = self.reward[at]
        return Sample(seen, action, reward, next_seen, self.continues[at], self.mask[at])

    def arrivals(self, slots: Slots) -> Observations:
        return self.observation[self.rows[:, None], (slots + 1) % self.slots]

    def view(
        self, observation: Shaped[np.ndarray, " task *observation"], step: int
    ) -> Shaped[np.ndarray, "task 1 *observation"]:
        """Return what a network sees now. An episode's first frame fills the stack."""
        latest = observation.astype(self.observation.dtype)[:, None]
        if self.frames == 1:
            return latest
        stack = self._stacked((self.written[:, None] - 1) % self.slots)
        fresh = ~self._follows(observation, step)
        stack[fresh] = np.tile(latest[fresh], self.frames)
        return stack

    def _follows(
        self, observation: Shaped[np.ndarray, " task *observation"], step: int
    ) -> Bool[np.ndarray, " task"]:
        """A given history may jump between states within an episode."""
        last = self.observation[self.rows, (self.written - 1) % self.slots]
        same = (last == observation.astype(last.dtype)).reshape(len(last), -1).all(axis=-1)
        return same & (self.written > 0) & (step > 0)

    def _append(
        self,
        rows: Int[np.ndarray, " row"],
        observation: Shaped[np.ndarray, " task *observation"],
        follows: bool,
    ) -> None:
        slot = self.written[rows] % self.slots
        self.observation[rows, slot] = observation[rows]
        self.age[rows, slot] = follows * (self.age[rows, slot - 1] + 1)
        # The stacks of the next few slots reached back to the one that was overwritten.
        lost = (slot[:, None] + np.arange(self.frames)) % self.slots
        self.usable[rows[:, None], lost] = False
        self.written[rows] += 1

    def _stacked(self, slots: Slots) -> Observations:
        rows = self.rows[:, None]
        if self.frames == 1:
            return self.observation[rows, slots]
        back = np.minimum(np.arange(self.frames)[::-1], self.age[rows, slots][..., None])
        frames = self.observation[rows[..., None], (slots[..., None] - back) % self.slots]
        return rearrange(frames, "t b f ... c -> t b ... (f c)")
