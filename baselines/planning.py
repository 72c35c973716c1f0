"""Exact planning in batches of known MDPs."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.choice import ROUNDING
from baselines.compiling import njit

# Near enough to one that the optimal policy also maximises the average reward
# (Blackwell 1962), yet far enough that double precision tells the actions apart.
BLACKWELL_DISCOUNT = 1 - 1e-8
# Backward induction solves this many tasks side by side.
LANES = 64


class MDPs(NamedTuple):
    transitions: Float[np.ndarray, "task state action next_state"]
    rewards: Float[np.ndarray, "task state action"]


class Tables(NamedTuple):
    """MDPs with their rewards' noise. A terminal state leads to itself and pays nothing."""

    transitions: Float[np.ndarray, "task state action next_state"]
    rewards: Float[np.ndarray, "task state action"]
    # Of one reward about its pair's mean.
    variances: Float[np.ndarray, "task state action"]


def finite_horizon(mdps: MDPs, horizon: int) -> Float[np.ndarray, "task step state action"]:
    """Return Q* at every step, by backward induction from a value of zero after the last.

    Qₕ(s, a) = r(s, a) + Σ P(s′ | s, a)·max Qₕ₊₁(s′, ·)
    """
    return _backward_induction(mdps.transitions, mdps.rewards, horizon).transpose(3, 0, 1, 2)


def discounted(
    mdps: MDPs, discount: float, guess: Int[np.ndarray, "task state"] | None = None
) -> Float[np.ndarray, "task state action"]:
    """Return Q*, by policy iteration.

    Q(s, a) = r(s, a) + γ·Σ P(s′ | s, a)·max Q(s′, ·)

    A good `guess` at the policy saves time. It is overwritten with an optimal one.
    """
    policy = mdps.rewards.argmax(axis=-1) if guess is None else guess
    return _policy_iteration(mdps.transitions, mdps.rewards, discount, policy)


def average_reward(
    mdps: MDPs,
) -> tuple[Float[np.ndarray, " task"], Float[np.ndarray, "task state action"]]:
    """Return the optimal gain g and the relative values Q = r − g + P·max Q.

    The optimal policy must have one recurrent class.
    """
    tasks, states, _ = mdps.rewards.shape
    policy = discounted(mdps, BLACKWELL_DISCOUNT).argmax(axis=-1)
    followed = (np.arange(tasks)[:, None], np.arange(states), policy)
    # Solve g + h = r + P·h. Fixing h(0) = 0 frees its column for g.
    system = np.eye(states) - mdps.transitions[followed]
    system[..., 0] = 1
    bias = np.linalg.solve(system, mdps.rewards[followed][..., None])[..., 0]
    gain = bias[:, 0].copy()
    bias[:, 0] = 0
    future = np.einsum("tsan,tn->tsa", mdps.transitions, bias)
    return gain, mdps.rewards - gain[:, None, None] + future


@njit()
def _backward_induction(
    transitions: Float[np.ndarray, "task state action next_state"],
    rewards: Float[np.ndarray, "task state action"],
    horizon: int,
) -> Float[np.ndarray, "step state action task"]:
    """Tasks are the innermost loop, a few at a time, so that it runs as vector code."""
    tasks, states, actions = rewards.shape
    q = np.empty((horizon, states, actions, tasks))
    for start in range(0, tasks, LANES):
        p = np.ascontiguousarray(transitions[start : start + LANES].transpose(1, 2, 3, 0))
        r = np.ascontiguousarray(rewards[start : start + LANES].transpose(1, 2, 0))
        lanes = r.shape[-1]
        values = np.zeros((states, lanes))
        best = np.empty((states, lanes))
        for step in range(horizon - 1, -1, -1):
            best[:] = -np.inf
            for s in range(states):
                for a in range(actions):
                    backup = q[step, s, a, start : start + lanes]
                    for lane in range(lanes):
                        backup[lane] = r[s, a, lane]
                    for s_next in range(states):
                        for lane in range(lanes):
                            backup[lane] += p[s, a, s_next, lane] * values[s_next, lane]
                    for lane in range(lanes):
                        best[s, lane] = max(best[s, lane], backup[lane])
            values, best = best, values
    return q


@njit()
def _policy_iteration(
    transitions: Float[np.ndarray, "task state action next_state"],
    rewards: Float[np.ndarray, "task state action"],
    discount: float,
    policy: Int[np.ndarray, "task state"],
) -> Float[np.ndarray, "task state action"]:
    tasks, states, actions = rewards.shape
    q = np.empty((tasks, states, actions))
    system = np.empty((states, states))
    values = np.empty(states)
    for task in range(tasks):
        # The bound only stops rounding from alternating between equal policies.
        for _ in range(100 + states * actions):
            for s in range(states):
                a = policy[task, s]
                values[s] = rewards[task, s, a]
                for s_next in range(states):
                    system[s, s_next] = -discount * transitions[task, s, a, s_next]
                system[s, s] += 1
            _solve_in_place(system, values)
            improved = False
            for s in range(states):
                for a in range(actions):
                    future = 0.0
                    for s_next in range(states):
                        future += transitions[task, s, a, s_next] * values[s_next]
                    q[task, s, a] = rewards[task, s, a] + discount * future
                for a in range(actions):
                    current = q[task, s, policy[task, s]]
                    if q[task, s, a] > current + ROUNDING * abs(current):
                        policy[task, s] = a
                        improved = True
            if not improved:
                break
    return q


@njit(inline="always")
def _solve_in_place(
    system: Float[np.ndarray, "state state"], values: Float[np.ndarray, " state"]
) -> None:
    """Gaussian elimination: at these sizes, calling LAPACK costs more than solving.

    I − γP is diagonally dominant, so it needs no pivoting.
    """
    size = len(values)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = system[row, pivot] / system[pivot, pivot]
            for column in range(pivot + 1, size):
                system[row, column] -= factor * system[pivot, column]
            values[row] -= factor * values[pivot]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            values[row] -= system[row, column] * values[column]
        values[row] /= system[row, row]
