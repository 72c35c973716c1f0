"""Whole histories, in order."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Shaped

from baselines.protocol import Spaces, Transition
from baselines.tally import Tally


class History(NamedTuple):
    state: Shaped[np.ndarray, "task step *observation"]
    action: Int[np.ndarray, "task step"]
    reward: Float[np.ndarray, "task step"]
    # Empty for images, which the paper also keeps only once.
    next_state: Shaped[np.ndarray, "task step *observation"]

    @classmethod
    def blank(cls, tasks: int, spaces: Spaces, steps: int) -> Self:
        """Return room for a run, in the smallest types that hold it."""
        shape = (tasks, steps)
        finite, image = (spaces.observation_kind == kind for kind in ("index", "image"))
        index = np.min_scalar_type(max(spaces.states if finite else 0, spaces.actions))
        state = (
            np.zeros(shape, index)
            if finite
            else np.zeros(shape + spaces.observation_shape, np.uint8 if image else np.float32)
        )
        next_state = np.zeros((*shape, 0) if image else state.shape, state.dtype)
        return cls(state, np.zeros(shape, index), np.zeros(shape, np.float32), next_state)

    def record(self, time: int, transition: Transition) -> None:
        """The `Recorder` that fills this history."""
        self.state[:, time] = transition.situation.observation
        self.action[:, time] = transition.action
        self.reward[:, time] = transition.reward
        if self.next_state.size:
            self.next_state[:, time] = transition.next_observation

    def take(self, rows: Int[np.ndarray, " row"] | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    def tally(self, lengths: Int[np.ndarray, " task"], spaces: Spaces) -> Tally:
        """Return the totals over each task's first `lengths` steps."""
        tally = Tally.empty(len(lengths), spaces.states, spaces.actions)
        tally.add(*self, where=np.arange(self.state.shape[1]) < lengths[:, None])
        return tally
