"""Whole histories, in order."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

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
        finite = spaces.observation_kind == "index"
        image = spaces.observation_kind == "image"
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

    def tally_with_ends(self, terminated: Bool[np.ndarray, " step"], spaces: Spaces) -> Tally:
        """Return the totals of one task's log, with the states that ended an episode marked."""
        tally = self.tally(np.array([len(terminated)]), spaces)
        if spaces.states > 1:
            for end in np.unique(self.next_state[0, terminated]):
                tally.mark_terminal(np.array([end]), np.ones(1, bool))
        return tally

    def with_idle_steps(self, terminated: Bool[np.ndarray, " step"], spaces: Spaces) -> Self:
        """Fill each terminated episode of one task's log to the horizon, as training does."""
        repeats = 1 + idle_steps(terminated, spaces)
        filled = type(self)(*(column.repeat(repeats, axis=1) for column in self))
        is_idle = np.ones(filled.action.shape, bool)
        is_idle[0, repeats.cumsum() - repeats] = False
        filled.state[is_idle] = filled.next_state[is_idle]
        filled.reward[is_idle] = 0
        filled.action[is_idle] = np.arange(is_idle.sum()) % spaces.actions
        return filled


def idle_steps(
    terminated: Bool[np.ndarray, " step"], spaces: Spaces
) -> Int[np.ndarray, " step"]:
    """Return how many idle steps follow each step of a log, which leaves them out."""
    ends = np.flatnonzero(terminated)
    idle = np.zeros(len(terminated), int)
    idle[ends] = -np.diff(ends, prepend=-1) % spaces.period
    return idle


def run_length(terminated: Bool[np.ndarray, " step"], spaces: Spaces) -> int:
    """Return the steps that a log stands for, its idle ones included."""
    return len(terminated) + int(idle_steps(terminated, spaces).sum())
