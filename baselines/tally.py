"""Sufficient statistics of a history in a finite MDP."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.compiling import njit

# The count of a terminal state's pairs. It is so large that it outweighs any prior or bonus.
CERTAIN = 1e9
# A discounted count below this is zero.
FORGOTTEN = 1e-9


class Tally(NamedTuple):
    """Totals per state and action. Its size does not grow with experience."""

    counts: Float[np.ndarray, "task state action"]
    reward_sums: Float[np.ndarray, "task state action"]
    reward_squares: Float[np.ndarray, "task state action"]
    next_counts: Float[np.ndarray, "task state action next_state"]

    @classmethod
    def empty(cls, tasks: int, states: int, actions: int) -> Self:
        shape = (tasks, states, actions)
        return cls(
            np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros((*shape, states))
        )

    def add(
        self,
        state: Int[np.ndarray, " task *step"],
        action: Int[np.ndarray, " task *step"],
        reward: Float[np.ndarray, " task *step"],
        next_state: Int[np.ndarray, " task *step"],
        where: Bool[np.ndarray, " task *step"],
    ) -> None:
        """Count one transition per task, or a sequence of them."""
        _add(*self, state, action, reward, next_state, where)

    def mark_terminal(
        self, state: Int[np.ndarray, " task"], where: Bool[np.ndarray, " task"]
    ) -> None:
        """Make it certain that every action stays in these states, and pays nothing.

        Otherwise a planner would take a state in which nobody can act for an unexplored one.
        """
        task = np.flatnonzero(where)
        state = state[where]
        self.counts[task, state] = CERTAIN
        self.next_counts[task, state, :, state] = CERTAIN

    def scaled(self, factor: float) -> Self:
        """Count every observation `factor` times."""
        return self if factor == 1 else type(self)(*(factor * totals for totals in self))

    def of_tasks(self, tasks: Bool[np.ndarray, " task"] | Int[np.ndarray, " row"]) -> Self:
        return type(self)(*(totals[tasks] for totals in self))

    def in_units(self, origin: float, unit: float) -> Self:
        """Return the totals of (reward − origin)/unit."""
        if (origin, unit) == (0, 1):
            return self
        sums = self.reward_sums - origin * self.counts
        squares = self.reward_squares - origin * (self.reward_sums + sums)
        return self._replace(reward_sums=sums / unit, reward_squares=squares / unit**2)

    def divisors(self) -> Float[np.ndarray, "task state action"]:
        """Return the counts, with one for untried pairs. Discounted ones may be below one."""
        return np.where(self.counts == 0, 1, self.counts)

    def mean_rewards(self) -> Float[np.ndarray, "task state action"]:
        """Return the empirical mean rewards, with zero for untried pairs."""
        return self.reward_sums / self.divisors()

    def frequencies(self) -> Float[np.ndarray, "task state action next_state"]:
        """Return the empirical transition rows, all zero for untried pairs."""
        return self.next_counts / np.maximum(self.counts, 1)[..., None]


@njit()
def _add(
    counts: Float[np.ndarray, "task state action"],
    reward_sums: Float[np.ndarray, "task state action"],
    reward_squares: Float[np.ndarray, "task state action"],
    next_counts: Float[np.ndarray, "task state action next_state"],
    state: Int[np.ndarray, " task *step"],
    action: Int[np.ndarray, " task *step"],
    reward: Float[np.ndarray, " task *step"],
    next_state: Int[np.ndarray, " task *step"],
    where: Bool[np.ndarray, " task *step"],
) -> None:
    tasks, states, actions = counts.shape
    # Reshaping costs next to nothing here, and in Python more than the counting.
    sources = np.atleast_2d(state.T)
    choices = np.atleast_2d(action.T)
    paid = np.atleast_2d(reward.T)
    arrivals = np.atleast_2d(next_state.T)
    counted = np.atleast_2d(where.T)
    for task in range(tasks):
        for step in range(len(counted)):
            if not counted[step, task]:
                continue
            s = sources[step, task]
            a = choices[step, task]
            s_next = arrivals[step, task]
            # Compiled code would write outside the arrays without complaint.
            if not (0 <= s < states and 0 <= a < actions and 0 <= s_next < states):
                raise IndexError("a state or action lies outside the spaces")
            counts[task, s, a] += 1
            reward_sums[task, s, a] += paid[step, task]
            reward_squares[task, s, a] += paid[step, task] ** 2
            next_counts[task, s, a, s_next] += 1
