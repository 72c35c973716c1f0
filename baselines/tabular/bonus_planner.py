"""Planning with bonuses in MDPs that are too large to solve afresh at every step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.choice import argmax
from baselines.compiling import njit
from baselines.protocol import Problem, Situation, Transition
from baselines.tabular import sparse
from baselines.tabular.planner import describe_updates, planning_discount
from baselines.tabular.sparse import SparseLearner, SparseMDP, backup, noticeable, solve
from baselines.tally import Tally


class BonusModel(NamedTuple):
    """The mean MDP under a Dirichlet prior, or else the optimistic one of R-max."""

    # Gives each pair's reward plus bonus from its totals. It may not rely on the order of
    # `next_counts`, whose last axis lists only the successors that were seen.
    rewards: Callable[[Tally], np.ndarray]
    # The Dirichlet prior's total.
    weight: float = 0.0
    # Without a prior, a pair pays `max_reward` for ever until it has `known_after` visits.
    max_reward: float | None = None
    known_after: int = 0


class BonusPlanner(SparseLearner):
    """`ModelPlanner` on sparse tables.

    To learn at every step, it looks one step ahead in the latest model, and replans as an
    episode starts, when the last step raised its state's value noticeably, or when the values
    of this state or of those that it is heading for have noticeably gone stale.
    """

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        model: BonusModel,
        discount: float | None = None,
        every_step: bool = False,
        max_samples: int | None = None,
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.model = model
        self.max_samples = max_samples
        self.discount = planning_discount(problem, discount)
        self.every_step = every_step or problem.spaces.horizon is None
        self.updates = describe_updates(problem, self.every_step)
        self.values, _ = sparse.blank_plan(problem, tasks, self.discount)
        self.rewards = model.rewards(self.tally)
        self.rest = np.ones(self.sizes.shape)
        self.chances = np.zeros(self.successors.shape)
        self.last_state = np.zeros(tasks, np.int64)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        is_start = situation.step == 0
        state = situation.observation
        if self.every_step or is_start:
            self.mdps = SparseMDP(
                self.rewards,
                self.rest,
                self.sizes,
                self.successors,
                self.chances,
                self.terminal,
            )
            if not self.every_step:
                # The whole episode follows the model as it was at the start.
                self.mdps = SparseMDP(*(table.copy() for table in self.mdps))
        left = self.problem.spaces.period - situation.step if self.discount == 1 else 0
        q = _action_values(
            self.mdps,
            self.values,
            state,
            self.last_state,
            situation.active,
            left,
            self.discount,
            self.model.max_reward,
            is_start,
            self.every_step,
        )
        self.last_state[:] = state
        return argmax(q, self.rng)

    def observe(self, transition: Transition) -> None:
        state = transition.situation.observation
        action = transition.action
        kept = transition.situation.active
        if self.max_samples is not None:
            kept = kept & (self.tally.counts[self.rows, state, action] < self.max_samples)
        if not transition.situation.active.any():
            return
        self.count(transition, kept)
        _, states, actions = self.tally.counts.shape
        pairs = ((self.rows * states + state) * actions + action)[kept]
        model = self.model
        totals = _update_rows(
            *self.tally, self.rest, self.chances, pairs, model.weight, model.known_after
        )
        self.rewards.put(pairs, model.rewards(Tally(*totals)))

    def widen(self) -> None:
        super().widen()
        self.chances = sparse.widened(self.chances)


@njit()
def _update_rows(
    counts: Float[np.ndarray, "task state action"],
    reward_sums: Float[np.ndarray, "task state action"],
    reward_squares: Float[np.ndarray, "task state action"],
    next_counts: Float[np.ndarray, "task state action slot"],
    rest: Float[np.ndarray, "task state action"],
    chances: Float[np.ndarray, "task state action slot"],
    pairs: Int[np.ndarray, " pair"],
    weight: float,
    known_after: int,
) -> tuple[np.ndarray, ...]:
    """Bring these pairs' transitions up to date, and return their totals."""
    width = chances.shape[-1]
    n = counts.ravel()[pairs]
    hits = next_counts.reshape(-1, width)[pairs]
    rests = rest.ravel()
    rows = chances.reshape(-1, width)
    for index, pair in enumerate(pairs):
        if n[index] >= known_after:
            rests[pair] = weight / (n[index] + weight)
            for slot in range(width):
                rows[pair, slot] = hits[index, slot] / (n[index] + weight)
    return n, reward_sums.ravel()[pairs], reward_squares.ravel()[pairs], hits


@njit()
def _action_values(
    mdps: SparseMDP,
    values: Float[np.ndarray, "task steps_left state"],
    state: Int[np.ndarray, " task"],
    last: Int[np.ndarray, " task"],
    active: Bool[np.ndarray, " task"],
    left: int,
    discount: float,
    outside: float | None,
    is_start: bool,
    every_step: bool,
) -> Float[np.ndarray, "task action"]:
    """Replan where that is due, and back the plan up into each task's current state."""
    rewards, rest, sizes, successors, chances, terminal = mdps
    tasks, states, actions = rewards.shape
    q = np.zeros((tasks, actions))
    policy = np.empty((left + 1, states), np.int32)
    for t in range(tasks):
        if not active[t]:
            continue
        if not 0 <= state[t] < states:
            raise IndexError("a state lies outside the spaces")
        mdp = SparseMDP(rewards[t], rest[t], sizes[t], successors[t], chances[t], terminal[t])
        plan = values[t, : left + 1]
        if is_start or (every_step and _is_stale(mdp, plan, state[t], last[t], discount)):
            # Within an episode, the states out of reach keep their values from its start.
            order = _by_distance(mdp, state[t], is_start or discount < 1)
            solve(mdp, order, plan, policy, discount, outside)
        for a in range(actions):
            q[t, a] = backup(mdp, state[t], a, plan[max(left - 1, 0)], discount)
    return q


@njit()
def _is_stale(
    mdp: SparseMDP,
    plan: Float[np.ndarray, "steps_left state"],
    state: int,
    last: int,
    discount: float,
) -> bool:
    """Whether the plan has a noticeable Bellman error here, a step back or a step ahead."""
    left = len(plan) - 1
    now = plan[left]
    after_one = plan[max(left - 1, 0)]
    after_two = plan[max(left - 2, 0)]
    tolerance = noticeable(mdp, now)
    best = _best(mdp, state, after_one, discount)
    if abs(best - now[state]) > tolerance:
        return True
    if _best(mdp, last, after_one, discount) > now[last] + tolerance:
        return True
    if left == 1:
        return False
    for a in range(mdp.rewards.shape[1]):
        if backup(mdp, state, a, after_one, discount) >= best - tolerance:
            for slot in range(mdp.sizes[state, a]):
                s = mdp.successors[state, a, slot]
                error = abs(_best(mdp, s, after_two, discount) - after_one[s])
                if mdp.chances[state, a, slot] * error > tolerance:
                    return True
    return False


@njit(inline="always")
def _best(mdp: SparseMDP, s: int, later: sparse.Values, discount: float) -> float:
    best = -np.inf
    for a in range(mdp.rewards.shape[1]):
        best = max(best, backup(mdp, s, a, later, discount))
    return 0.0 if mdp.terminal[s] else best


@njit()
def _by_distance(mdp: SparseMDP, start: int, whole: bool) -> Int[np.ndarray, " some"]:
    """Return the states within reach, or all of them if `whole`.

    The farthest come first, since value iteration carries values back toward the start.
    """
    order = np.empty(len(mdp.terminal), np.uint32)
    is_listed = np.zeros_like(mdp.terminal)
    order[0] = start
    is_listed[start] = True
    done = 0
    size = 1
    while done < size:
        for a in range(mdp.rewards.shape[1]):
            for slot in range(mdp.sizes[order[done], a]):
                s = mdp.successors[order[done], a, slot]
                if not is_listed[s]:
                    order[size] = s
                    is_listed[s] = True
                    size += 1
        done += 1
    if whole:
        order[size:] = np.flatnonzero(~is_listed)
        size = len(order)
    return order[:size][::-1].copy()
