"""The Chain of Strens (2000), and the Double-loop as Guez, Silver and Dayan (2012) ran it."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from baselines.options import options
from baselines.planning import MDPs
from data_gen.tasks.instance import FixedInstance
from data_gen.tasks.tabular import TabularTasks

# Where each of the Double-loop's states leads under each action, and what leaving it pays.
LOOPS = np.array([[1, 5], [2, 2], [3, 3], [4, 4], [0, 0], [0, 6], [0, 7], [0, 8], [0, 0]])
LOOP_REWARDS = np.array([0, 0, 0, 0, 1.0, 0, 0, 0, 2.0])


@options
class Chain(FixedInstance):
    """Strens' five states: going back pays 2, the far end 10, and one move in five slips."""

    defaults: ClassVar[str] = "instance"

    horizon: PositiveInt | None = None

    def published_steps(self) -> int:
        return 1000

    def instance(self) -> TabularTasks:
        effects = np.eye(5)[[[1, 0], [2, 0], [3, 0], [4, 0], [4, 0]]]
        transitions = 0.8 * effects + 0.2 * effects[:, ::-1]
        paid = np.zeros((5, 2, 5))
        paid[..., 0] = 2
        paid[4, :, 4] = 10
        rewards = (transitions * paid).sum(axis=-1)
        mdps = MDPs(transitions[None], rewards[None])
        return TabularTasks(mdps, self.horizon, 0.0, payout=paid / rewards[..., None])


@options
class DoubleLoop(FixedInstance):
    """Two loops of five steps: any actions earn 1 on one, and the right ones 2 on the other."""

    defaults: ClassVar[str] = "instance"
    deterministic: ClassVar[bool] = True

    horizon: PositiveInt | None = None

    def published_steps(self) -> int:
        return 1000

    def instance(self) -> TabularTasks:
        rewards = np.repeat(LOOP_REWARDS[:, None], 2, axis=1)
        return TabularTasks(MDPs(np.eye(9)[LOOPS][None], rewards[None]), self.horizon, 0.0)
