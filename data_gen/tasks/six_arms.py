"""SixArms (Strehl and Littman 2008)."""

import numpy as np
from pydantic import PositiveInt

from baselines.options import options
from baselines.planning import MDPs
from data_gen.tasks.instance import FixedInstance
from data_gen.tasks.tabular import TabularTasks

HUB = 0
# For each room: the chance of getting in, the actions that pay, and their reward.
ROOMS = (
    (1.0, [0, 1, 2, 3, 5], 50),
    (0.15, [1], 133),
    (0.10, [2], 300),
    (0.05, [3], 800),
    (0.03, [4], 1660),
    (0.01, [5], 6000),
)


@options
class SixArms(FixedInstance):
    """A hub and six rooms; the harder a room is to enter, the more it pays."""

    horizon: PositiveInt | None = None

    def published_steps(self) -> int:
        return 5_000

    def instance(self) -> TabularTasks:
        transitions = np.zeros((7, 6, 7))
        rewards = np.zeros((7, 6))
        for door, (entry, paying, reward) in enumerate(ROOMS):
            room = door + 1
            transitions[HUB, door, room] = entry
            transitions[room, paying, room] = 1
            rewards[room, paying] = reward
        transitions[..., HUB] = 1 - transitions.sum(axis=-1)
        return TabularTasks(MDPs(transitions[None], rewards[None]), self.horizon, 0.0)
